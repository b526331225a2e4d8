"""An emulator of the NIRscan Nano's UART, with the quirks of TI's firmware 2.1.0."""

import struct
from collections.abc import Callable

import numpy as np

from edge.core.reading import Spectrum
from edge.instruments import nirscan_wire as wire
from edge.instruments.nirscan_wire import Command, Frame
from edge.sim.serial_port import SerialEmulator

_TIMED_OUT = Frame(wire.ERROR, 0, b"").encode()
_COMMANDS = {(command.key, command.flags & wire.READ): command for command in Command}
_GAP_S = 0.001
_PIECE = 510
_POLLS_TO_FINISH = 2
_CONFIGURATIONS = 2


class NirscanEmulator(SerialEmulator):
    """`view` says what lies before the window; a value of 1 gives `counts_at_one` at gain 16.

    A step finishes after being polled twice. Setting `failure` to error bits and a detail byte
    makes the next scan fail. Injected faults hit the first piece of a spectrum.
    """

    def __init__(
        self, view: Callable[[], Spectrum], *, serial: str = "SIM0001", counts_at_one: float = 2e5
    ) -> None:
        super().__init__()
        self.url = f"nirscan://{self.port}"
        self.serial = serial
        self.failure: tuple[int, int] | None = None
        self.eeprom_writes = 0
        self._view, self._counts_at_one = view, counts_at_one
        self._configuration = 0
        self.restart()

    def restart(self) -> None:
        """Come up as after a power cut: free to hibernate, and choosing its own gain."""
        self.may_hibernate = True
        self._fixed_gain: int | None = None
        self._gain = 64
        self._wedged = False
        self._last_payload = self._scan = self._file = b""
        self._position = self._running = self._polls_left = 0
        self._errors = (0, 0)

    def _serve(self) -> None:
        received = b""
        while not self._stopped.is_set():
            received = received or self._read()
            while received and len(received) < _size(received) and (more := self._read(_GAP_S)):
                received += more
            if request := received[: _size(received)]:
                received = received[len(request) :]
                self._answer(request)

    def _answer(self, request: bytes) -> None:
        if self._wedged or len(request) != _size(request) or not request.endswith(wire.END):
            self._write(_TIMED_OUT)
            return
        if not (frame := wire.take_frame(bytearray(request))):
            self._write(Frame(request[8] | wire.ERROR, request[9], self._last_payload).encode())
            return
        key, data = frame.payload[:2], frame.payload[2:]
        command = _COMMANDS.get((key, frame.flags & wire.READ))
        self._wedged = len(data) > (command.takes if command else 0)
        result = self._obey(command, data) if command and len(data) >= command.takes else None
        self._last_payload = key + (result or b"")
        if frame.flags & wire.REPLY_WANTED:
            flags = frame.flags | (wire.ERROR if result is None else 0)
            send = self._write_reading if command is Command.NEXT_PIECE else self._write
            send(Frame(flags, frame.sequence, self._last_payload).encode())

    def _obey(self, command: Command, data: bytes) -> bytes | None:
        """The reply's data, or None for a refusal."""
        match command:
            case Command.VERSIONS:
                return struct.pack("<I24x", 0x020100)
            case Command.SERIAL:
                return struct.pack("7sx", self.serial.encode())
            case Command.ACTIVE_CONFIGURATION:
                return bytes([self._configuration])
            case Command.SELECT_CONFIGURATION if data[0] < _CONFIGURATIONS:
                self._configuration = data[0]
                self.eeprom_writes += 1
                return struct.pack("<I", 228)
            case Command.REPEATS if any(data):
                pass
            case Command.FIX_GAIN:
                self._fixed_gain = data[1] if data[0] else None
            case Command.GAIN:
                return bytes([self._gain])
            case Command.ALLOW_HIBERNATION:
                self.may_hibernate = bool(data[0])
            case Command.SCAN_TIME:
                return struct.pack("<I", 50)
            case Command.START_SCAN if self._running != wire.SCANNING:
                self._running, self._polls_left = wire.SCANNING, _POLLS_TO_FINISH
                self._take_scan()
            case Command.INTERPRET if not self._running:
                self._running, self._polls_left = wire.INTERPRETING, _POLLS_TO_FINISH
                self._file, self._position = self._scan, 0
            case Command.SCAN_STATE | Command.INTERPRET_STATE:
                return bytes([not self._progress()])
            case Command.DEVICE_STATUS:
                return struct.pack("<I", 0x01 | self._progress())
            case Command.FILE_SIZE if data == wire.INTERPRETED_FILE:
                return struct.pack("<I", len(self._file))
            case Command.FILE_SIZE:
                pass
            case Command.NEXT_PIECE:
                self._position += _PIECE
                return self._file[self._position - _PIECE : self._position]
            case Command.ERROR_STATUS:
                return struct.pack("<IB15x", *self._errors)
            case Command.CLEAR_ERRORS:
                self._errors = (0, 0)
            case _:
                return None
        return b""

    def _progress(self) -> int:
        self._polls_left -= 1
        if self._polls_left <= 0:
            self._running = 0
        return self._running

    def _take_scan(self) -> None:
        if self.failure:  # the last good scan stays in memory
            self._errors, self.failure = self.failure, None
            return
        seen = self._view()
        self._gain = self._fixed_gain or (8 if seen.values.max() > 0.6 else 64)
        points = np.empty(len(seen.values), wire.POINT)
        points["wavelength_nm"] = seen.wavelength_nm
        points["counts"] = np.rint(
            np.nan_to_num(seen.values) * self._counts_at_one * self._gain / 16
        )
        self._scan = struct.pack("<i", len(points)) + points.tobytes()


def _size(request: bytes) -> int:
    return 16 + int.from_bytes(request[10:12], "little")
