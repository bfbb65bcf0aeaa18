"""Another name for `scipy.sparse.linalg`, so that it can be imported from here too."""

import sys

import scipy.sparse.linalg

sys.modules[__name__] = scipy.sparse.linalg
