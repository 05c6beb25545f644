"""Constraints as features, and the steps that meet them."""
