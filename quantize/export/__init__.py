"""Graphs, int8 and writing bundles."""
