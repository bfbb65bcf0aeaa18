"""Compiles, caches and calls generated code."""
