"""Fitting models to spectra."""
