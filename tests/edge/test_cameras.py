import msgspec
import pytest

from edge.core.errors import DeviceError
from edge.core.reading import Micrograph
from edge.instruments.cameras import open_camera
from edge.instruments.config import CameraConfig, MicroscopeConfig
from tests.support.instruments import Scene, camera_settings


@pytest.mark.parametrize(
    ("driver", "read_back"),
    [
        ("usb", {"exposure_100us": 200, "auto_exposure": 1, "auto_white_balance": 0}),
        ("picamera2", {"exposure_us": 19_989, "red_gain": 1.8, "blue_gain": 1.5}),
        ("jetson", {"exposure_us": 20_000, "gain": 2}),
    ],
)
def test_a_frame_is_bgr_and_carries_its_settings(driver, read_back, tmp_path, monkeypatch):
    Scene(tmp_path, monkeypatch).show(7)
    with open_camera(MicroscopeConfig(**camera_settings(driver), pixel_um=0.3)) as camera:
        field = camera.capture()
    assert isinstance(field, Micrograph) and field.pixel_um == 0.3
    assert field.pixels.shape == (240, 320, 3) and field.pixels[0, 0].tolist() == [7, 100, 200]
    assert read_back.items() <= field.settings.items()


@pytest.mark.parametrize(
    ("driver", "quirk", "message"),
    [
        ("usb", "clamps", "exposure_100us was set to 200 but reads 50"),
        ("usb", "one size", "640 x 240, not 320 x 240"),
        ("picamera2", "clamps", "exposure_us was set to 20000 but reads 5000"),
        ("picamera2", "other numpy", "dtype size changed.*NumPy"),
        ("jetson", "no gstreamer", "pip uninstall opencv-python-headless"),
    ],
)
def test_a_platform_trap_is_named(driver, quirk, message, tmp_path, monkeypatch):
    Scene(tmp_path, monkeypatch, quirk)
    with pytest.raises(DeviceError, match=message):
        open_camera(CameraConfig(**camera_settings(driver))).capture()


def test_the_real_opencv_reports_a_missing_camera(tmp_path):
    config = CameraConfig(**camera_settings("usb") | {"device": str(tmp_path / "video0")})
    with pytest.raises(DeviceError, match="cannot be opened"):
        open_camera(config).connect()


@pytest.mark.parametrize(
    ("driver", "change"),
    [("usb", {"white_balance_k": None}), ("picamera2", {"gain": 0}), ("usb", {"exposure_us": 0})],
)
def test_nothing_can_be_left_automatic(driver, change):
    with pytest.raises(msgspec.ValidationError, match=next(iter(change))):
        msgspec.convert(camera_settings(driver) | change, CameraConfig)
