"""Finds what is hidden from the model."""
