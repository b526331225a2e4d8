"""Fitting networks to micrographs."""
