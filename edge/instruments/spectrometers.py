"""From an instrument URL to its driver."""

from pathlib import Path
from urllib.parse import urlsplit

from edge.core.errors import InputError
from edge.instruments.config import SpectrometerConfig
from edge.instruments.device import Heartbeat, no_heartbeat
from edge.instruments.neospectra import DEFAULT_PORT, NeoSpectra
from edge.instruments.nirscan import Nirscan
from edge.instruments.spectrometer import Spectrometer


def open_spectrometer(
    config: SpectrometerConfig, heartbeat: Heartbeat = no_heartbeat, *, simulated: bool = False
) -> Spectrometer:
    """The driver for `config.url`. It reaches the instrument when it is first used."""
    scheme, _, place = config.url.partition("://")
    match scheme.lower():
        case "neospectra" if place:
            return NeoSpectra(*_address(config.url), config, heartbeat, simulated=simulated)
        case "nirscan" if place:
            return Nirscan(place, config, heartbeat, simulated=simulated)
        case "folder" if place:
            from edge.instruments.folder import WatchedFolder

            return WatchedFolder(Path(place), config, heartbeat, simulated=simulated)
    raise InputError(
        f"{config.url} is not an instrument URL; "
        "write neospectra://HOST[:PORT], nirscan://DEVICE or folder://PATH"
    )


def _address(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        port = DEFAULT_PORT if parts.port is None else parts.port
        if not (parts.hostname or "").encode("idna") or not 0 < port < 65_535:
            raise ValueError("it needs a host, and a port from 1 to 65534")
    except ValueError as error:
        raise InputError(f"{url} is not an instrument URL: {error}") from error
    return str(parts.hostname), port
