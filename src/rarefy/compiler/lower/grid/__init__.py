"""Lowers a tree to the code that one thread of a GPU's grid runs."""
