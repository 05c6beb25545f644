"""The laws that can be fitted to the rows, and sampled."""
