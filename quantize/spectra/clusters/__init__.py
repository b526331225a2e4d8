"""Grouping spectra that have no labels."""
