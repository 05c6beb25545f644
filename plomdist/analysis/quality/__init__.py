"""Whether to trust a set of samples."""
