"""The process that owns one camera. Its standard input is a socket to its parent.

It sends a report once the camera is open, then a report and the pixels for each trigger.
"""

import socket
import struct
import sys
from contextlib import closing, suppress

import msgspec
import numpy as np

from edge.instruments.camera_drivers import DRIVERS
from edge.instruments.config import CameraConfig

TRIGGER = b"!"
LENGTH = struct.Struct("<I")


class Report(msgspec.Struct):
    settings: dict[str, float] = {}
    fault: str | None = None


def serve(link: socket.socket, config: CameraConfig) -> None:
    def report(message: Report) -> None:
        text = msgspec.json.encode(message)
        link.sendall(LENGTH.pack(len(text)) + text)

    try:
        with closing(DRIVERS[config.driver](config)) as camera:
            report(Report())
            while link.recv(len(TRIGGER)):
                pixels, settings = camera.capture()
                if pixels.shape != (config.height, config.width, 3) or pixels.dtype != np.uint8:
                    raise OSError(
                        f"it gives frames of {pixels.shape[1]} x {pixels.shape[0]}, "
                        f"not {config.width} x {config.height} in 8-bit colour"
                    )
                report(Report(settings))
                link.sendall(np.ascontiguousarray(pixels).data)
    except Exception as error:  # a library built for another NumPy fails with anything at all
        with suppress(OSError):
            report(Report(fault=str(error).strip() or type(error).__name__))


if __name__ == "__main__":
    fields = msgspec.json.decode(sys.argv[1])
    fields.pop("pixel_um", None)
    serve(socket.socket(fileno=sys.stdin.fileno()), msgspec.convert(fields, CameraConfig))
