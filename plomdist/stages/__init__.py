"""The loops that hand pure tasks to an engine: reduce, sample, solve, expand."""
