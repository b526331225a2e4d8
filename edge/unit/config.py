"""A unit's configuration file. systemd/unit.toml is a commented example."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from edge.core.messages import UnitName
from edge.files.settings import read_toml
from edge.instruments.config import (
    AnalyserConfig,
    CameraConfig,
    MicroscopeConfig,
    PinsConfig,
    ScaleConfig,
    SpectrometerConfig,
)
from edge.unit.panel_config import PanelConfig
from edge.unit.uplink_config import UplinkConfig

_Pause = Annotated[float, Meta(ge=0, le=600)]
_Period = Annotated[float, Meta(gt=0, le=100_000)]


class Routine(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How a sample is measured, and how the unit looks after itself."""

    positions: Annotated[int, Meta(ge=2, le=50)] = 5
    stop_early: bool = True
    move_s: _Pause = 2.0
    warm_up_interval_s: _Pause = 10.0
    warm_up_drift_pct: Annotated[float, Meta(gt=0, le=5)] = 0.1
    warm_up_limit_min: _Period = 30.0
    reference_min: _Period = 60.0
    check_h: _Period = 24.0
    lamp_sleep_min: _Period = 10.0
    audit_pct: Annotated[float, Meta(ge=0, le=100)] = 1.0
    disk_reserve_mb: Annotated[int, Meta(ge=0, le=10**9)] = 200


class UnitConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """`milk` is the type of a delivery that states none."""

    unit: UnitName
    data_dir: Path
    site: Annotated[str, Meta(max_length=200)] | None = None
    milk: Annotated[str, Meta(pattern=r"\S", max_length=40)] = "cow"
    simulated: bool = False
    battery: bool = False
    spectrometer: SpectrometerConfig | None = None
    dish_camera: CameraConfig | None = None
    microscope: MicroscopeConfig | None = None
    scale: ScaleConfig | None = None
    analyser: AnalyserConfig | None = None
    pins: PinsConfig = PinsConfig()
    routine: Routine = Routine()
    panel: PanelConfig = PanelConfig()
    uplink: UplinkConfig | None = None


def load_config(path: Path) -> UnitConfig:
    """Paths in the file are relative to it."""
    config = read_toml(path, UnitConfig)
    if spectrometer := config.spectrometer:
        scheme, _, place = spectrometer.url.partition("://")
        if scheme.lower() == "folder" and place:
            url = f"folder://{path.absolute().parent / place}"
            return replace(config, spectrometer=replace(spectrometer, url=url))
    return config
