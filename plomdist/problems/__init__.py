"""The papers' problems."""
