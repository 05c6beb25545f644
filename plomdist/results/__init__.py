"""A fit and its samples: what they hold, and their record in a store."""
