"""Kernels and layers that take and return PyTorch tensors, and take part in autograd."""

from rarefy.torch import _threads  # noqa: F401
from rarefy.torch._convolution import conv, conv_transpose
from rarefy.torch._kernels import compute, einsum, kernel
from rarefy.torch._layers import Conv, ConvTranspose
from rarefy.torch._points import Points
from rarefy.torch._pooling import avg_pool, max_pool, min_pool, softmax, sum_pool
from rarefy.torch._pruned import Linear
from rarefy.torch._pruned_conv import PrunedConv
from rarefy.torch._sparsify import sparsify

__all__ = [
    "Conv",
    "ConvTranspose",
    "Linear",
    "Points",
    "PrunedConv",
    "avg_pool",
    "compute",
    "conv",
    "conv_transpose",
    "einsum",
    "kernel",
    "max_pool",
    "min_pool",
    "softmax",
    "sparsify",
    "sum_pool",
]

# Pickles name these, and must open wherever a later release keeps them.
for _name in __all__:
    globals()[_name].__module__ = __name__
