"""Fitting models to dish photos."""
