"""Constraints from tables, TOML and Python files."""
