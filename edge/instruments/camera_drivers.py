"""The three ways to a frame: V4L2 and GStreamer through OpenCV, and Picamera2."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from edge.core.reading import Pixels
from edge.instruments.config import CameraConfig

# V4L2 queues four frames, which may show the last sample, and one more may be half exposed.
_STALE_FRAMES = 5
_SETTLING_FRAMES = 10
# Sensors step exposure by lines and gain by codes, so a setting comes back near, not equal.
_TOLERANCE = 0.05
_V4L2_MANUAL = 1
_V4L2_EXPOSURE_US = 100

Settings = dict[str, float]


class Driver(Protocol):
    def capture(self) -> tuple[Pixels, Settings]:
        """A BGR frame exposed after this call, and the settings in force."""

    def close(self) -> None: ...


class _OpenCv:
    def __init__(self, video: Any) -> None:
        if not video.isOpened():
            raise OSError("it cannot be opened")
        self._video = video

    def _frame(self) -> Pixels:
        fresh = all(self._video.grab() for _ in range(_STALE_FRAMES + 1))
        pixels: Pixels | None = self._video.retrieve()[1] if fresh else None
        if pixels is None:
            raise OSError("it gives no frames (a ribbon camera needs driver picamera2 or jetson)")
        return pixels

    def close(self) -> None:
        self._video.release()


class Usb(_OpenCv):
    def __init__(self, config: CameraConfig) -> None:
        import cv2

        super().__init__(cv2.VideoCapture(config.device, cv2.CAP_V4L2))
        self._video.set(cv2.CAP_PROP_FRAME_WIDTH, config.width)
        self._video.set(cv2.CAP_PROP_FRAME_HEIGHT, config.height)
        # In this order: a value is ignored while its automatic mode is on.
        controls = {
            "auto_exposure": (cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_MANUAL),
            "exposure_100us": (
                cv2.CAP_PROP_EXPOSURE,
                round(config.exposure_us / _V4L2_EXPOSURE_US),
            ),
            "gain": (cv2.CAP_PROP_GAIN, config.gain),
            "auto_white_balance": (cv2.CAP_PROP_AUTO_WB, 0),
            "white_balance_k": (cv2.CAP_PROP_WB_TEMPERATURE, config.white_balance_k),
            "autofocus": (cv2.CAP_PROP_AUTOFOCUS, 0),
            "lens_position": (cv2.CAP_PROP_FOCUS, config.lens_position),
        }
        self._controls: dict[str, int] = {}
        self._wanted: Settings = {}
        for name, (control, value) in controls.items():
            # Many cameras have a fixed lens or no gain, and so nothing there to lock.
            absent = name in ("gain", "autofocus") and not value and self._video.get(control) == -1
            if value is not None and not absent:
                self._video.set(control, value)
                self._controls[name], self._wanted[name] = control, value
        self._read_back()

    def capture(self) -> tuple[Pixels, Settings]:
        return self._frame(), self._read_back()

    def _read_back(self) -> Settings:
        found = {name: float(self._video.get(control)) for name, control in self._controls.items()}
        if fault := _unlocked(self._wanted, found):
            raise OSError(fault)
        return found


class Jetson(_OpenCv):
    """OpenCV shows none of Argus's metadata, so the settings are those of the pipeline."""

    def __init__(self, config: CameraConfig) -> None:
        import cv2

        if not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
            raise OSError(
                "this OpenCV has no GStreamer; run pip uninstall opencv-python-headless, "
                "which hides JetPack's own"
            )
        exposure_ns = config.exposure_us * 1000
        pipeline = (
            f"nvarguscamerasrc sensor-id={config.device} aelock=true awblock=true wbmode=9 "
            f'exposuretimerange="{exposure_ns} {exposure_ns}" '
            f'gainrange="{config.gain:g} {config.gain:g}" ispdigitalgainrange="1 1"',
            f"video/x-raw(memory:NVMM),format=NV12,width={config.width},height={config.height},"
            f"framerate={config.frame_rate}/1",
            "nvvidconv",
            "video/x-raw,format=BGRx",
            "videoconvert",
            "video/x-raw,format=BGR",
            "appsink drop=true max-buffers=1",
        )
        super().__init__(cv2.VideoCapture(" ! ".join(pipeline), cv2.CAP_GSTREAMER))
        self._settings = {"exposure_us": config.exposure_us, "gain": config.gain}

    def capture(self) -> tuple[Pixels, Settings]:
        return self._frame(), self._settings


class Picamera:
    def __init__(self, config: CameraConfig) -> None:
        try:
            from picamera2 import Picamera2
        except Exception as error:
            raise OSError(
                f"Picamera2 does not load ({error}); it needs apt's python3-picamera2, "
                "an environment with --system-site-packages, and apt's major version of NumPy"
            ) from error
        controls: dict[str, Any] = {
            "ExposureTime": config.exposure_us,
            "AnalogueGain": config.gain,
            "ColourGains": config.colour_gains,
        }
        if config.lens_position is not None:
            controls |= {"AfMode": 0, "LensPosition": config.lens_position}
        self._wanted = _picamera_settings(controls)
        self._camera = Picamera2(config.device)
        main = {"size": (config.width, config.height), "format": "RGB888"}  # B, G, R in memory
        self._camera.configure(self._camera.create_still_configuration(main, controls=controls))
        self._camera.start()

    def capture(self) -> tuple[Pixels, Settings]:
        for _ in range(_SETTLING_FRAMES):
            request = self._camera.capture_request(flush=True)
            try:
                found = _picamera_settings(request.get_metadata())
                if not (fault := _unlocked(self._wanted, found)):
                    return request.make_array("main"), found
            finally:
                request.release()
        raise OSError(fault)

    def close(self) -> None:
        self._camera.stop()
        self._camera.close()


def _picamera_settings(controls: Mapping[str, Any]) -> Settings:
    red, blue = controls.get("ColourGains", (None, None))
    settings = {
        "exposure_us": controls.get("ExposureTime"),
        "gain": controls.get("AnalogueGain"),
        "red_gain": red,
        "blue_gain": blue,
        "lens_position": controls.get("LensPosition"),
    }
    return {name: float(value) for name, value in settings.items() if value is not None}


def _unlocked(wanted: Settings, found: Settings) -> str:
    """What did not take, in words; empty if all did. A missing control reads -1."""
    return "; ".join(
        f"{name} was set to {value:g} but reads {found.get(name, -1):g}"
        for name, value in wanted.items()
        if not math.isclose(found.get(name, -1), value, rel_tol=_TOLERANCE, abs_tol=0.01)
    )


DRIVERS: dict[str, Callable[[CameraConfig], Driver]] = {
    "usb": Usb,
    "jetson": Jetson,
    "picamera2": Picamera,
}
