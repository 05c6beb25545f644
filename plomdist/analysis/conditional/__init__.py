"""The laws of some columns, where others are given."""
