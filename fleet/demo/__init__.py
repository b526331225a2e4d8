"""The demo: simulated units, a broker and a hub in one process."""
