"""Drivers for spectrometers, cameras, scales and GPIO."""
