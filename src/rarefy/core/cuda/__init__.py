"""Tensors on an NVIDIA GPU, and other libraries' arrays there. It is loaded when one is met."""
