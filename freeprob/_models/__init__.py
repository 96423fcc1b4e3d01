"""Predictions, in NumPy and mpmath."""
