"""Which inputs matter: Sobol indices."""
