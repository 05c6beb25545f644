"""Learned samples: their expansion, their record in a store, and whether to trust them."""
