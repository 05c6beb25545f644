"""The examples that `plomdist example` runs."""
