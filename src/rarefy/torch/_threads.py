"""Has kernels share PyTorch's threads, with which their own would compete for the cores."""

import ctypes

from rarefy.runtime import pool
from rarefy.torch._operands import torch

torch.get_num_threads()  # the first call sets the size of the team
# A name is also looked for in the libraries that this one needs, and so in PyTorch's own OpenMP.
pool.borrow(ctypes.CDLL(torch._C.__file__))
