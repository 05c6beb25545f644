"""The law in learned coordinates: inputs, a chain of regressions, and independent groups of what is left."""
