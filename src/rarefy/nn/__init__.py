"""Convolution and pooling, with channels last, and softmax. Each builds an expression."""

from rarefy.nn._convolution import conv
from rarefy.nn._pooling import avg_pool, max_pool, min_pool, sum_pool
from rarefy.nn._softmax import softmax
from rarefy.nn._transposed import conv_transpose

__all__ = ["avg_pool", "conv", "conv_transpose", "max_pool", "min_pool", "softmax", "sum_pool"]
