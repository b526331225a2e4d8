"""Any spectrometer whose own software saves each scan as a file in a folder."""

import os
import time
from contextlib import suppress
from pathlib import Path

from edge.core.errors import InputError, UnusableReading
from edge.core.reading import Spectrum
from edge.core.wording import _
from edge.files.spectra import read_spectra
from edge.instruments.config import SpectrometerConfig
from edge.instruments.device import Heartbeat
from edge.instruments.spectrometer import Spectrometer

_WAIT_S = 120.0
_POLL_S = 0.1
# A file is read once the folder has lain still this long, and given up on after the longer time.
_SETTLED_S = 0.5
_UNREADABLE_S = 3.0
_DRAFTS = (".tmp", ".part", "~")

Stamp = tuple[int, int]


class WatchedFolder(Spectrometer):
    """Files are only read. The instrument's software takes its own references."""

    takes_reference = False

    def __init__(
        self, folder: Path, config: SpectrometerConfig, heartbeat: Heartbeat, *, simulated: bool
    ) -> None:
        super().__init__(f"Watched folder {folder}", heartbeat, simulated=simulated)
        self.instrument, self.referenced = config.instrument, True
        self._folder, self._config = folder, config

    def reference(self, *, afresh: bool = False) -> Spectrum:
        raise UnusableReading(_("Take the white reference in the instrument's own software."))

    def scan(self) -> Spectrum:
        """The newest scan saved after this call. Renaming an old file does not make it new."""
        with self._talking():
            old = set(self._stamps().values())
            deadline = self._deadline(self._config.timeout_s or _WAIT_S)
            new: dict[Path, Stamp] = {}
            changed = time.monotonic()
            while True:
                deadline.pause(_POLL_S)
                found = {path: stamp for path, stamp in self._stamps().items() if stamp not in old}
                if found != new:
                    new, changed = found, time.monotonic()
                still_s = time.monotonic() - changed
                # Some programs save a scan in several forms, of which we can read only some.
                refusal = None
                for path in sorted(new, key=new.__getitem__)[::-1] if still_s > _SETTLED_S else ():
                    try:
                        return self._read(path)
                    except InputError as error:
                        refusal = error
                if refusal and still_s > _UNREADABLE_S:
                    raise UnusableReading(str(refusal))

    def _read(self, path: Path) -> Spectrum:
        scans = read_spectra(path, self._config.signal)
        self.instrument = self._config.instrument or scans.instrument
        self.serial = scans.serial
        return Spectrum(
            scans.wavelength_nm,
            scans.values[-1],
            scans.signal,
            instrument=self.instrument,
            serial=self.serial,
            simulated=self._simulated,
            settings={**scans.settings, "file": path.name},
        )

    def _stamps(self) -> dict[Path, Stamp]:
        stamps = {}
        with os.scandir(self._folder) as entries:
            for entry in entries:
                if not entry.name.startswith((".", "~")) and not entry.name.endswith(_DRAFTS):
                    with suppress(FileNotFoundError):
                        if entry.is_file():
                            status = entry.stat()
                            stamps[Path(entry)] = (status.st_mtime_ns, status.st_size)
        return stamps

    def _open(self) -> None:
        self._stamps()

    def _release(self) -> None:
        """Nothing stays open between scans."""

    def _remedy(self) -> str:
        return _("Check that the instrument's software saves each scan in this folder.")
