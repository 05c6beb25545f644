"""Result stores and checkpoints."""
