"""Conditional statistics and optimization, from learned samples."""
