"""Checking and correcting a bundle in service."""
