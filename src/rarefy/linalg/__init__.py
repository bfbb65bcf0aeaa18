"""Linear algebra that takes loops in order. Each function builds a kernel."""

from rarefy.linalg._triangular import solve_triangular

__all__ = ["solve_triangular"]
