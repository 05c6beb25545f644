"""The model, and the studies that fit it again on parts of the data."""
