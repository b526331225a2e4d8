"""A running unit: its configuration, loop, references and watchdog."""
