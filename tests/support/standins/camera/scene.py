"""What the stand-in cameras see, and what is wrong with them: files in the folder $SCENE."""

import os
import time
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ["SCENE"])


def has(quirk):
    return (FOLDER / quirk).exists()


def frame(width, height):
    """In BGR order: the scene's picture of that size, or else with its level as the blue."""
    if (picture := FOLDER / f"{width}x{height}.npy").exists():
        pixels = np.load(picture)
        (FOLDER / "exposed").write_text(str(time.monotonic()))
        return pixels
    level = int((FOLDER / "level").read_text())
    return np.full((height, width, 3), (level, 100, 200), np.uint8)


def delivers():
    """Act out an injected fault, once."""
    if not has("fault"):
        return True
    fault = (FOLDER / "fault").read_text()
    (FOLDER / "fault").unlink()
    if fault == "hang":
        time.sleep(600)
    if fault == "unplug":
        os._exit(1)
    if fault == "stray":
        os.write(1, b"a library's chatter\n")
    return fault != "silence"
