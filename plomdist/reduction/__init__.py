"""From the user's columns to a few coordinates, and back."""
