"""The lactoscreen command, run as a user runs it."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "edge"]


def lactoscreen(*args, status=0, timeout_s=240, **options):
    """Run the command, check its exit status and that it printed no traceback."""
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=timeout_s,
        check=False,
        **{"stdin": subprocess.DEVNULL, **options},
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def objects(*args, **options):
    """What the command prints with --format json."""
    lines = lactoscreen(*args, "--format", "json", **options).stdout.splitlines()
    return [json.loads(line) for line in lines]
