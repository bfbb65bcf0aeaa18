"""Expressions: their syntax, types, extents, fill values and support."""
