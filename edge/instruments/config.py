"""The instruments' sections of a unit's configuration. No instrument has a default address."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from edge.core.reading import Signal

Seconds = Annotated[float, Meta(gt=0, le=3600)]
Positive = Annotated[float, Meta(gt=0, le=10_000)]
Side = Annotated[int, Meta(ge=16, le=16_384)]
Pin = Annotated[int, Meta(ge=1, le=40)]
Framing = Annotated[str, Meta(pattern="^[78][NEO][12]$")]

_NOT_GPIO = {1, 2, 4, 6, 9, 14, 17, 20, 25, 27, 28, 30, 34, 39}


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class SpectrometerConfig(_Section, frozen=True):
    """`timeout_s` is the wait for one scan beyond its scan time; each driver has a default."""

    url: str
    timeout_s: Seconds | None = None
    # NeoSpectra
    scan_time_ms: Annotated[int, Meta(ge=10, le=2**24)] = 2000
    points: Literal[65, 129, 257, 513, 1024, 2048, 4096] = 257
    # NIRscan Nano
    configuration: Annotated[int, Meta(ge=0, le=255)] = 0
    gain: Literal[1, 2, 4, 8, 16, 32, 64] = 16
    repeats: Annotated[int, Meta(ge=1, le=65_535)] = 6
    reference_mean: Annotated[int, Meta(ge=1, le=1000)] = 64
    # NIRscan Nano and watched folder
    signal: Signal | None = None
    # Watched folder
    instrument: str | None = None


class CameraConfig(_Section, frozen=True, kw_only=True):
    """Exposure and colour are fixed here, so that every start reapplies those of calibration."""

    driver: Literal["usb", "picamera2", "jetson"]
    device: Annotated[int, Meta(ge=0)] | str
    width: Side
    height: Side
    exposure_us: Annotated[int, Meta(ge=1, le=10_000_000)]
    gain: Annotated[float, Meta(ge=0, le=10_000)]
    white_balance_k: Annotated[int, Meta(ge=1000, le=20_000)] | None = None
    colour_gains: tuple[Positive, Positive] | None = None
    lens_position: Annotated[float, Meta(ge=0, le=10_000)] | None = None
    frame_rate: Annotated[int, Meta(ge=1, le=120)] = 10  # Jetson
    model: str | None = None
    timeout_s: Seconds = 10.0

    def __post_init__(self) -> None:
        if isinstance(self.device, str) and self.device.isdecimal():
            msgspec.structs.force_setattr(self, "device", int(self.device))
        for driver, key in (("usb", "white_balance_k"), ("picamera2", "colour_gains")):
            if (self.driver == driver) != (getattr(self, key) is not None):
                raise ValueError(f"a {driver} camera needs `{key}`, and no other takes it")
        if self.driver != "usb" and not (isinstance(self.device, int) and self.gain >= 1):
            raise ValueError("a ribbon camera needs a number as `device` and a `gain` of 1 or more")
        if self.driver == "jetson" and self.lens_position is not None:
            raise ValueError("a jetson camera takes no `lens_position`")


class MicroscopeConfig(CameraConfig, frozen=True, kw_only=True):
    pixel_um: Positive


class SerialConfig(_Section, frozen=True):
    """`framing` is data bits, parity and stop bits."""

    port: str
    baud: Annotated[int, Meta(ge=50, le=4_000_000)]
    framing: Framing = "8N1"


class ScaleConfig(SerialConfig, frozen=True):
    timeout_s: Seconds = 5.0


class AnalyserConfig(SerialConfig, frozen=True):
    timeout_s: Seconds = 180.0


class PinsConfig(_Section, frozen=True):
    """Positions on the 40-pin header, which are the same on a Pi and a Jetson."""

    library: Literal["RPi.GPIO", "Jetson.GPIO"] = "RPi.GPIO"
    button: Pin | None = None
    low_battery: Pin | None = None
    green: Pin | None = None
    amber: Pin | None = None
    red: Pin | None = None
    buzzer: Pin | None = None
    lamp: Pin | None = None

    def __post_init__(self) -> None:
        pins = self.inputs + self.outputs
        if len(set(pins)) < len(pins):
            raise ValueError("a pin is given two jobs")
        if wrong := _NOT_GPIO.intersection(pins):
            raise ValueError(
                f"pin {min(wrong)} is power, ground or reserved; "
                "give its position on the header, not its GPIO number"
            )

    @property
    def inputs(self) -> list[int]:
        return [pin for pin in (self.button, self.low_battery) if pin]

    @property
    def outputs(self) -> list[int]:
        return [pin for pin in (self.lamp, self.green, self.amber, self.red, self.buzzer) if pin]
