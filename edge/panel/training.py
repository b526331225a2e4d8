"""The commands that train bundles from the readings that a unit exports."""

import math
from collections.abc import Iterator, Sequence

from edge.store.calibration import SOLIDS, KnownSample
from edge.unit.config import UnitConfig

_MARGIN_C = 2


def training_commands(
    samples: Sequence[KnownSample], milk: str, config: UnitConfig, instrument: str | None
) -> Iterator[list[str]]:
    """One for composition, one for added water and one for centrifuging, as `samples` allow."""
    known = {name for sample in samples for name in sample.values}
    mark = "simulated-" if config.simulated else ""
    shared = ["--group", "group", "--milk", milk, *["--simulated"] * config.simulated]
    on_instrument = ["--instrument", instrument] if instrument else []
    warmth = [sample.record.temperature_c for sample in samples]
    if len(stated := [each for each in warmth if each is not None]) > len(warmth) / 2:
        low, high = math.floor(min(stated)) - _MARGIN_C, math.ceil(max(stated)) + _MARGIN_C
        on_instrument += ["--temperature", str(max(0, low)), str(high)]

    def command(kind: str, table: str, target: str, name: str, *options: str) -> list[str]:
        start = ["lactoscreen", "train", kind, mark + table, "--target", target]
        return [*start, *shared, *options, "--out", f"{milk}{name}.bundle"]

    if composition := ",".join(name for name in SOLIDS if name in known):
        yield command("spectra", "spectra.csv", composition, "", *on_instrument)
    if "added_water_pct" in known:
        if config.spectrometer:
            yield command("spectra", "spectra.csv", "added_water_pct", "-water", *on_instrument)
        if config.dish_camera:
            yield command("photos", "photos/labels.csv", "added_water_pct", "-photos")
    if "centrifuged" in known and config.microscope:
        scale = ("--pixel-um", str(config.microscope.pixel_um))
        yield command("micrographs", "micrographs/labels.csv", "centrifuged", "-fields", *scale)
