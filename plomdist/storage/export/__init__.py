"""Expanding samples into files."""
