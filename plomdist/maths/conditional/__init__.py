"""Conditional laws from a set of rows, and the search for an optimum on them."""
