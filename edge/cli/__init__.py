"""The lactoscreen command and the wiring behind it."""
