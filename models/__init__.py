"""The bundles that ship with lactoscreen. Each has a card beside it."""
