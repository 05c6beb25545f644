"""Gaussian-process regression, which serves the law and the predictions alike."""
