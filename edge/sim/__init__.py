"""Simulated milk and images, and emulators of the instruments' wire protocols."""
