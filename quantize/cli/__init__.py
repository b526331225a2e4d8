"""The toolchain's subcommands."""
