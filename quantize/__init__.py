"""The workstation toolchain: trains, validates, quantizes and exports bundles."""
