"""Convolution and pooling, with channels last. Each builds an expression for the compiler."""

from rarefy.nn._convolution import conv
from rarefy.nn._pooling import avg_pool, max_pool, min_pool, sum_pool

__all__ = ["avg_pool", "conv", "max_pool", "min_pool", "sum_pool"]
