"""The papers' law: the reduced ISDE on principal components."""
