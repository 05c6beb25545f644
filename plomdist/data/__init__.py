"""The user's data: reading them, and naming their columns."""
