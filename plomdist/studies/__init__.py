"""Studies that fit the model again on parts of the data."""
