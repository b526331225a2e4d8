"""Assays, rules and verdicts. Nothing here does input or output."""
