"""Data sets, splits and metrics."""
