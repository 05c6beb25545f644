"""Several files or arrays as one data set."""
