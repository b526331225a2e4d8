"""An emulator of the NeoSpectra development kit's TCP service, on loopback."""

import select
import socket
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from edge.core.reading import Floats, Spectrum
from edge.instruments import neospectra_wire as wire
from edge.instruments.neospectra_wire import Operation
from edge.sim.emulator import Emulator

_HOST = "127.0.0.1"
_REFUSED = 2  # any status but 0 would do: the kit's codes are not published


class NeoSpectraEmulator(Emulator):
    """`view` says what lies before the window, once for each background and each scan.

    A scan takes `time_scale` times the time that was asked for. What the real kit does is unknown
    where `terse` chooses: one-byte statuses and errors, or a word and a full-size error body.
    """

    def __init__(
        self,
        view: Callable[[], Spectrum],
        *,
        serial: str = "SIM-NEO-1",
        time_scale: float = 0.0,
        terse: bool = False,
    ) -> None:
        super().__init__()
        self.serial = serial
        self._view, self._time_scale, self._terse = view, time_scale, terse
        self._background: Floats | None = None
        self._listeners = _adjacent_ports()
        self._alarm, self._bell = socket.socketpair()
        self.url = f"neospectra://{_HOST}:{self._listeners[0].getsockname()[1]}"

    def restart(self) -> None:
        """Lose the background, as after a power cut."""
        self._background = None

    def _wake(self) -> None:
        self._bell.close()

    def _serve(self) -> None:
        with self._listeners[0], self._listeners[1], self._alarm:
            while not self._stopped.is_set():
                with suppress(OSError), self._accept(0) as requests, self._accept(1) as replies:
                    replies.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    while request := self._ready(requests).recv(
                        wire.REQUEST.size, socket.MSG_WAITALL
                    ):
                        self._answer(request.ljust(wire.REQUEST.size, b"\0"), replies)

    def _accept(self, index: int) -> socket.socket:
        return self._ready(self._listeners[index]).accept()[0]

    def _ready(self, link: socket.socket) -> socket.socket:
        if self._alarm in select.select([link, self._alarm], [], [])[0]:
            raise OSError("stopped")
        return link

    def _answer(self, request: bytes, replies: socket.socket) -> None:
        operation, _, _, _, scan_time_ms, *_ = wire.REQUEST.unpack(request)
        if operation in (Operation.BACKGROUND, Operation.SAMPLE):
            self._stopped.wait(self._time_scale * scan_time_ms / 1000)
        body = self._body(operation)
        reply = wire.LENGTH.pack(len(body)) + body
        if operation == Operation.SAMPLE:
            self._send_reading(reply, replies.sendall, _hang_up)
        else:
            replies.sendall(reply)

    def _body(self, operation: int) -> bytes:
        match operation:
            case Operation.MODULE_ID:
                return self.serial.encode() + b"\0\xa5\xa5"
            case Operation.CHECK_BOARD:
                return self._status(1)
            case Operation.BACKGROUND:
                self._background = np.maximum(self._view().values, 1e-6)
                return self._status(0)
            case Operation.SAMPLE if self._background is not None:
                seen = self._view()
                return _spectrum(seen.wavelength_nm, seen.values / self._background)
            case Operation.SAMPLE:
                return self._status(_REFUSED, wire.SPECTRUM.itemsize)
        return self._status(_REFUSED)

    def _status(self, status: int, size: int = 4) -> bytes:
        return status.to_bytes(1 if self._terse else size, "little")


def _spectrum(wavelength_nm: Floats, values: Floats) -> bytes:
    # What the kit leaves in the unused entries is unknown, so a driver must not rely on zeros.
    body = bytearray(b"\xa5" * wire.SPECTRUM.itemsize)
    reply, points = np.frombuffer(body, wire.SPECTRUM), len(values)
    reply["status"], reply["points"] = 0, points
    reply["values"][0, :points] = np.rint(np.nan_to_num(values[::-1]) * wire.VALUE_SCALE)
    reply["wavenumbers"][0, :points] = np.rint(1e7 * wire.WAVENUMBER_SCALE / wavelength_nm[::-1])
    return bytes(body)


def _hang_up() -> None:
    raise OSError("unplugged")


def _adjacent_ports() -> tuple[socket.socket, socket.socket]:
    while True:
        first = socket.create_server((_HOST, 0))
        try:
            return first, socket.create_server((_HOST, first.getsockname()[1] + 1))
        except (OSError, OverflowError):
            first.close()
