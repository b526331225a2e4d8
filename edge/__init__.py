"""The unit: reads instruments, runs bundles, judges milk and reports."""
