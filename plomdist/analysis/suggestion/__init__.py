"""What to simulate next."""
