"""A serial port whose every failure is an `OSError`."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

import serial

from edge.core.wording import _
from edge.instruments.config import SerialConfig
from edge.instruments.device import BEAT_S, Deadline, Device, Heartbeat

_WRITE_S = 1.0


class SerialLine:
    def __init__(self, config: SerialConfig) -> None:
        bits, parity, stop_bits = tuple(config.framing)
        self._port = serial.Serial(
            baudrate=config.baud,
            bytesize=int(bits),
            parity=parity,
            stopbits=int(stop_bits),
            timeout=BEAT_S,
            write_timeout=_WRITE_S,
            exclusive=True,
        )
        self._port.port = config.port

    def open(self) -> None:
        with _plain_errors():
            self._port.open()

    def close(self) -> None:
        self._port.close()

    def alive(self) -> bool:
        """False once the adapter has been unplugged, even if it is back."""
        try:
            return bool(self._port.in_waiting >= 0)
        except OSError:
            return False

    def discard(self) -> None:
        """Drop all that has come so far."""
        with _plain_errors():
            self._port.reset_input_buffer()

    def write(self, data: bytes) -> None:
        with _plain_errors():
            self._port.write(data)

    def waiting(self) -> bytes:
        """What has come, without blocking."""
        with _plain_errors():
            return bytes(self._port.read(self._port.in_waiting))

    def read(self, deadline: Deadline) -> bytes:
        """At least one byte."""
        while True:
            deadline.slice_s()
            with _plain_errors():
                if first := self._port.read(1):
                    return bytes(first) + self.waiting()


class SerialDevice(Device):
    """An instrument that talks without being asked."""

    def __init__(self, kind: str, config: SerialConfig, heartbeat: Heartbeat) -> None:
        super().__init__(f"{kind} on {config.port}", heartbeat)
        self._line = SerialLine(config)

    def _open(self) -> None:
        self._line.open()

    def _release(self) -> None:
        self._line.close()

    def _alive(self) -> bool:
        return self._line.alive()

    def _remedy(self) -> str:
        return _("Check its power and cable, and that baud and framing match its own settings.")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # pyserial lets termios.error and ValueError through
        match getattr(error, "errno", None):
            case errno.EAGAIN:
                raise OSError(_("another program is using the port")) from error
            case errno.EACCES:
                raise OSError(_("this user may not open the port; join group dialout")) from error
            case int(code):
                raise OSError(os.strerror(code)) from error
        raise OSError(_("the port failed ({error})").format(error=error)) from error
