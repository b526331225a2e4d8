"""The TI DLP NIRscan Nano evaluation module, over its UART."""

import itertools
from collections.abc import Callable

import numpy as np

from edge.core.errors import InputError, UnusableReading
from edge.core.reading import Floats, Spectrum
from edge.core.wording import _
from edge.instruments import nirscan_wire as wire
from edge.instruments.config import SerialConfig, SpectrometerConfig
from edge.instruments.device import BEAT_S, Heartbeat
from edge.instruments.nirscan_wire import Command
from edge.instruments.serial_line import SerialLine
from edge.instruments.spectrometer import Spectrometer, check_white
from edge.instruments.whites import Whites

_BAUD = 115_200
_REPLY_S = 2.0
_SCAN_S = 10.0
_LONGEST_SCAN_S = 600.0
_POLL_S = 0.02
_STARTS = (Command.START_SCAN, Command.INTERPRET)


class _Refused(OSError):
    """The device was busy, got a garbled request, or would not obey."""


class Nirscan(Spectrometer):
    """The device sends detector counts, which are divided here by the mean of recent whites."""

    instrument = "nirscan"

    def __init__(
        self, port: str, config: SpectrometerConfig, heartbeat: Heartbeat, *, simulated: bool
    ) -> None:
        super().__init__(f"NIRscan Nano on {port}", heartbeat, simulated=simulated)
        if config.signal == "absorbance":
            raise InputError("a NIRscan Nano's signal is reflectance or transmittance")
        self._config = config
        self._scan_s = config.timeout_s or _SCAN_S
        self._line = SerialLine(SerialConfig(port, _BAUD))
        self._sequence = itertools.cycle(range(256))
        self._firmware = ""
        self._whites = Whites(config.reference_mean)
        self._whites_of: tuple[str | None, bytes] | None = None

    def reference(self, *, afresh: bool = False) -> Spectrum:
        with self._talking():
            self.referenced = False
            self._set_up()
            wavelength_nm, white = self._counts()
            if white.min() <= 0:
                raise UnusableReading(
                    _("The white reference is dark. Check the lamp and put the tile in place.")
                )
            check_axis, check = self._counts()
            if not np.array_equal(check_axis, wavelength_nm):
                raise OSError(_("its wavelengths changed between two scans"))
        check_white(check / white)
        origin = (self.serial, wavelength_nm.tobytes())
        if afresh or origin != self._whites_of:
            self._whites.clear()
        self._whites_of = origin
        self._whites.add(white)
        self.referenced = True
        return self._divided(wavelength_nm, check)

    def scan(self) -> Spectrum:
        with self._talking():
            self._set_up()
            self._require_reference()
            wavelength_nm, counts = self._counts()
        self.referenced = (self.serial, wavelength_nm.tobytes()) == self._whites_of
        self._require_reference()
        return self._divided(wavelength_nm, counts)

    def _divided(self, wavelength_nm: Floats, counts: Floats) -> Spectrum:
        return self._spectrum(
            wavelength_nm,
            counts / self._whites.mean(),
            self._config.signal or "reflectance",
            configuration=self._config.configuration,
            gain=self._config.gain,
            repeats=self._config.repeats,
            references=len(self._whites),
        )

    def _open(self) -> None:
        self._line.open()
        self._firmware = ".".join(map(str, self._ask(Command.VERSIONS)[:3][::-1]))
        # A scan that was abandoned may still be running, and would make the next one be refused.
        busy = wire.SCANNING | wire.INTERPRETING
        self._wait(lambda: not self._number(Command.DEVICE_STATUS) & busy, self._scan_s)
        self._set_up()

    def _set_up(self) -> None:
        """Before every scan: a bare UART shows no sign of a restart, which frees the gain."""
        config = self._config
        self._identify(self._ask(Command.SERIAL).partition(b"\0")[0].decode("ascii", "replace"))
        self._ask(Command.ALLOW_HIBERNATION, b"\0")
        if self._number(Command.ACTIVE_CONFIGURATION) != config.configuration:  # spare the EEPROM
            self._ask(Command.SELECT_CONFIGURATION, bytes([config.configuration]))
        self._ask(Command.REPEATS, config.repeats.to_bytes(2, "little"))
        self._ask(Command.FIX_GAIN, bytes([1, config.gain]))

    def _counts(self) -> tuple[Floats, Floats]:
        self._ask(Command.CLEAR_ERRORS)
        estimate_s = min(self._number(Command.SCAN_TIME) / 1000, _LONGEST_SCAN_S)
        self._ask(Command.START_SCAN, b"\0")
        self._finish(Command.SCAN_STATE, estimate_s + self._scan_s)
        if (gain := self._number(Command.GAIN)) != self._config.gain:
            raise OSError(_("it scanned at gain {gain}, which was not asked for").format(gain=gain))
        try:
            return self._download()
        except (TimeoutError, _Refused):
            # Asking for a lost piece again would give the next; only interpreting rewinds.
            return self._download()

    def _download(self) -> tuple[Floats, Floats]:
        self._ask(Command.INTERPRET)
        self._finish(Command.INTERPRET_STATE, self._scan_s)
        size = self._number(Command.FILE_SIZE, wire.INTERPRETED_FILE)
        points, spare = divmod(size - 4, wire.POINT.itemsize)
        if spare or not 0 < points <= wire.MAX_POINTS:
            raise OSError(
                _("firmware {version} gives no spectrum in TI's layout").format(
                    version=self._firmware
                )
            )
        file = b""
        while len(file) < size and (piece := self._ask(Command.NEXT_PIECE)):
            file += piece
        return wire.parse_spectrum(file)

    def _finish(self, state: Command, seconds: float) -> None:
        self._wait(lambda: self._number(state) == 1, seconds)
        # A step that failed also reports "finished".
        if errors := wire.errors(self._ask(Command.ERROR_STATUS)):
            raise OSError(_("it reports an error: {names}").format(names=", ".join(errors)))

    def _wait(self, done: Callable[[], bool], seconds: float) -> None:
        deadline = self._deadline(seconds)
        while not done():
            deadline.pause(_POLL_S)

    def _number(self, command: Command, data: bytes = b"") -> int:
        return int.from_bytes(self._ask(command, data)[:4], "little")

    def _ask(self, command: Command, data: bytes = b"") -> bytes:
        """Noise may spoil a request or its reply, so what is safe to repeat gets a second try."""
        try:
            return self._exchange(command, data)
        except (TimeoutError, _Refused) as error:
            maybe_started = isinstance(error, TimeoutError) and command in _STARTS
            if maybe_started or command is Command.NEXT_PIECE:
                raise
        self._deadline(_REPLY_S).pause(BEAT_S)
        return self._exchange(command, data)

    def _exchange(self, command: Command, data: bytes) -> bytes:
        sequence, buffer = next(self._sequence), bytearray()
        deadline = self._deadline(min(_REPLY_S, self._scan_s))
        self._line.discard()
        self._line.write(command.request(sequence, data))  # in one piece: a gap aborts it
        while True:
            buffer += self._line.read(deadline)
            while frame := wire.take_frame(buffer):
                # An error frame's payload may be left over from an earlier reply.
                if frame.flags & (wire.ERROR | wire.BUSY):
                    raise _Refused(_("it refused {request}").format(request=command.name))
                if frame.sequence == sequence and frame.payload.startswith(command.key):
                    return frame.payload[2:]

    def _release(self) -> None:
        self._line.close()

    def _alive(self) -> bool:
        return self._line.alive()

    def _remedy(self) -> str:
        return _("Check the wires to its UART (its USB socket is not one); switch it off and on.")
