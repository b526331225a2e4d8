"""Real cameras. Their libraries can hang for ever, so each runs in a process that can be killed."""

import math
import socket
import subprocess
import sys
from contextlib import suppress

import msgspec
import numpy as np

from edge.core.reading import Micrograph, Photo
from edge.core.wording import _
from edge.instruments import camera_worker as worker
from edge.instruments.camera import Camera
from edge.instruments.config import CameraConfig, MicroscopeConfig
from edge.instruments.device import Deadline, Heartbeat, no_heartbeat

_START_S = 30.0
_STOP_S = 1.0


def open_camera(
    config: CameraConfig, heartbeat: Heartbeat = no_heartbeat, *, simulated: bool = False
) -> Camera:
    """A camera that gives micrographs for a `MicroscopeConfig`, and otherwise photos."""
    return _ChildCamera(config, heartbeat, simulated=simulated)


class _ChildCamera(Camera):
    def __init__(self, config: CameraConfig, heartbeat: Heartbeat, *, simulated: bool) -> None:
        super().__init__(f"Camera {config.device} ({config.driver})", heartbeat)
        self._config, self._simulated = config, simulated
        self._child: subprocess.Popen[bytes] | None = None
        self._link: socket.socket

    def capture(self) -> Photo | Micrograph:
        config = self._config
        shape = (config.height, config.width, 3)
        with self._talking():
            deadline = self._deadline(config.timeout_s)
            self._link.sendall(worker.TRIGGER)
            settings = self._settings(deadline)
            content = deadline.receive(self._link, math.prod(shape))
        pixels = np.frombuffer(content, np.uint8).reshape(shape)
        model, simulated = config.model, self._simulated
        if isinstance(config, MicroscopeConfig):
            return Micrograph(
                pixels, config.pixel_um, instrument=model, simulated=simulated, settings=settings
            )
        return Photo(pixels, instrument=model, simulated=simulated, settings=settings)

    def _open(self) -> None:
        self._link, theirs = socket.socketpair()
        with theirs:
            settings = msgspec.json.encode(self._config).decode()
            self._child = subprocess.Popen(
                [sys.executable, "-m", worker.__name__, settings],
                stdin=theirs.fileno(),
                stdout=sys.__stderr__,
                start_new_session=True,  # Ctrl-C is for the parent, which then closes the link
            )
        self._settings(self._deadline(max(_START_S, self._config.timeout_s)))

    def _settings(self, deadline: Deadline) -> dict[str, float]:
        (length,) = worker.LENGTH.unpack(deadline.receive(self._link, worker.LENGTH.size))
        report = msgspec.json.decode(deadline.receive(self._link, length), type=worker.Report)
        if report.fault:
            raise OSError(report.fault)
        return report.settings

    def _release(self) -> None:
        child, self._child = self._child, None
        if child:
            self._link.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_STOP_S)
            child.kill()
            with suppress(subprocess.TimeoutExpired):  # one stuck in the kernel outlives SIGKILL
                child.wait(_STOP_S)

    def _alive(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def _remedy(self) -> str:
        return _("Check its cable and its settings, and that no other program is using it.")
