"""Optimization under uncertainty."""
