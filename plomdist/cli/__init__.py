"""The `plomdist` command."""
