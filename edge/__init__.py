"""The unit: reads instruments, runs bundles, judges milk and reports."""

import os

# onnxruntime sends usage reports to its maker unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
