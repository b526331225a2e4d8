"""The fleet's subcommands."""
