"""Another name for `scipy.sparse.csgraph`, so that it can be imported from here too."""

import sys

import scipy.sparse.csgraph

sys.modules[__name__] = scipy.sparse.csgraph
