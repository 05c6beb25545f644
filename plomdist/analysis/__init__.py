"""What users ask of the samples: predictions, optima, and whether to trust them."""
