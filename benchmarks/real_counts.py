"""Measured counts through the NIRscan's emulator, its driver and the loop, beside `screen`.

Run: LACTOSCREEN_DATA=... python -m benchmarks.real_counts
"""

import os
import tempfile
from pathlib import Path

from tests.support.real_counts import largest_difference, loop_and_screen


def main():
    for week in (5, 6):
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = loop_and_screen(Path(os.environ["LACTOSCREEN_DATA"]), Path(folder), week)
        same = sum(
            record.verdict == row["verdict"] for record, row in zip(ours, theirs, strict=True)
        )
        print(
            f"Measured, week {week}: {same} of {len(ours)} verdicts are the same, and findings "
            f"differ by at most {largest_difference(ours, theirs):.4f}"
        )


if __name__ == "__main__":
    main()
