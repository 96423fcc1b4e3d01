"""Verdicts that compare a prediction with its simulation."""
