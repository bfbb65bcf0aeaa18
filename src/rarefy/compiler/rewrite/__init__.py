"""Rewrites from expression to expression that open up better loops. They price nothing."""
