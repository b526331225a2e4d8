"""How a unit is doing."""

from typing import Literal

import msgspec

State = Literal["warm-up", "reference", "ready", "measuring", "result", "fault"]
CheckState = Literal["none", "due", "passed", "failed"]


class Health(msgspec.Struct, kw_only=True, omit_defaults=True):
    """`abnormal_share` is of the latest deliveries, those unlike the calibration.

    `temperature_c` is the processor's. `bundles` (SHA-256) and `runtimes` go by bundle name,
    `rules` by milk type ("" for any), and `corrections` (slope, offset) by finding.
    """

    state: State = "warm-up"
    site: str | None = None
    fault: str | None = None
    alerts: dict[str, str] = {}
    reference_age_s: float | None = None
    check: CheckState = "none"
    check_age_s: float | None = None
    abnormal_share: float | None = None
    temperature_c: float | None = None
    disk_free_bytes: int | None = None
    last_seq: int = 0
    version: str = ""
    bundles: dict[str, str] = {}
    rules: dict[str, str] = {}
    runtimes: dict[str, str] = {}
    instrument: str | None = None
    spectrometer: str | None = None  # its serial number
    corrections: dict[str, tuple[float, float]] = {}
    clock_synced: bool = False
    simulated: bool = False
