"""Kernels that take and return PyTorch tensors, and take part in autograd."""

from rarefy.torch._kernels import compute, einsum, kernel

__all__ = ["compute", "einsum", "kernel"]

# Pickles name these, and must open wherever a later release keeps them.
kernel.__module__ = __name__
