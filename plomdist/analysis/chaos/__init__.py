"""Polynomial-chaos surrogates."""
