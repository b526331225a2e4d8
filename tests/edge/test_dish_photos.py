"""Finding the milk, refusing useless photos, and the statistics taken of the rest."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge.core.errors import UnusableReading
from edge.core.photo_input import PhotoInput
from edge.core.reading import Photo
from edge.files.images import read_photo
from edge.sim.dish import PATCH, LightBox, dish_photo
from edge.sim.milk import Milk
from edge.vision.appearance import BLOCKS
from edge.vision.paper_features import NAMES, paper_features
from edge.vision.photo import locate, prepare_photo
from tests.support.photo_peer import peer_features

MILK_BGR = (185, 205, 205)


def taken(milk=Milk(), box=LightBox(), seed=0):  # noqa: B008 - both are frozen
    return dish_photo(milk, np.random.default_rng(seed), box).pixels


def features(pixels, **spec):
    return prepare_photo(Photo(np.ascontiguousarray(pixels)), PhotoInput(**spec))[0]


def drawn(ground, centre=(300, 250), radius=170):
    pixels = np.full((480, 640, 3), ground, np.uint8)
    return cv2.circle(pixels, centre, radius, MILK_BGR, cv2.FILLED, cv2.LINE_AA)


@pytest.mark.parametrize("ground", [(20, 20, 20), (60, 110, 160), (240, 240, 240)])
@pytest.mark.parametrize("dish", [(300, 250, 170), (480, 130, 70), (320, 240, 250)])
def test_a_dish_is_found_on_any_ground(ground, dish):
    assert locate(drawn(ground, dish[:2], dish[2])) == pytest.approx(dish, abs=2)


@pytest.mark.parametrize("ground", [30, 205, 245])
def test_milk_in_a_square_tub_is_found(ground):
    pixels = np.full((480, 640, 3), ground, np.uint8)
    cv2.rectangle(pixels, (90, 70), (390, 370), MILK_BGR, cv2.FILLED)
    assert locate(pixels) == pytest.approx((240, 220, 150), abs=6)


def shaded(pixels):
    return np.hstack([(0.6 * pixels[:, :378]).astype(np.uint8), pixels[:, 378:]])


def beside_a_lamp(pixels):
    return cv2.rectangle(cv2.convertScaleAbs(pixels, alpha=0.6), (0, 0), (200, 80), (255,) * 3, -1)


@pytest.mark.parametrize(
    ("change", "height"),
    [(shaded, 1), (beside_a_lamp, 1), (lambda p: cv2.resize(p, None, fx=1, fy=0.75), 0.75)],
    ids=["shadow", "lamp in view", "aslant"],
)
def test_the_same_dish_is_found_in_a_harder_photo(data, change, height):
    for name in ("apr-1-48h", "apr-3-12h", "mar-1-06h"):
        pixels = cv2.pyrDown(read_photo(data / f"dish-photos/{name}.jpg").pixels)
        expected = np.multiply(locate(pixels), [1, height, height])
        assert locate(change(pixels)) == pytest.approx(expected, abs=20)


def test_every_measured_photo_is_usable_and_its_outline_holds_milk(data):
    files = [*data.glob("dish-photos/*.jpg"), *data.glob("diluted-photos/*.jpg")]
    assert len(files) == 57
    for file in files:
        pixels = read_photo(file).pixels
        x, y, radius = locate(pixels)
        expected = (560, 790) if file.parent.name == "dish-photos" else (270, 310)
        assert expected[0] < radius < expected[1], file
        down, across = np.mgrid[: pixels.shape[0] : 8, : pixels.shape[1] : 8]
        assert np.percentile(pixels[::8, ::8, 1][np.hypot(across - x, down - y) < radius], 3) > 110
        assert np.isfinite(features(pixels)).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: cv2.convertScaleAbs(pixels, alpha=0.55),
        lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.1),
        lambda pixels: cv2.resize(pixels, (227, 302), interpolation=cv2.INTER_AREA),
        lambda pixels: cv2.resize(pixels, None, fx=1, fy=0.9),
        lambda pixels: cv2.imdecode(cv2.imencode(".jpg", pixels, [1, 30])[1], cv2.IMREAD_COLOR),
    ],
    ids=["dim", "bright", "small", "tilted", "compressed"],
)
def test_an_imperfect_but_sound_photo_is_not_refused(data, change):
    for name in ("apr-1-00h", "apr-3-24h", "mar-1-48h"):
        pixels = cv2.pyrDown(read_photo(data / f"dish-photos/{name}.jpg").pixels)
        assert features(change(pixels)).shape == (sum(BLOCKS.values()),)


SPOILT = {
    "empty dish": (lambda: taken(None), "No dish"),
    "empty on white": (
        lambda: cv2.circle(drawn(MILK_BGR), (300, 250), 170, (99,) * 3, 4),
        "No dish",
    ),
    "blank": (lambda: np.full((480, 640, 3), 150, np.uint8), "No dish"),
    "noise": (lambda: np.random.default_rng(0).integers(0, 256, (480, 640, 3), "u1"), "dish"),
    "one pixel": (lambda: np.full((1, 1, 3), 150, np.uint8), "No dish"),
    "blur": (lambda: cv2.GaussianBlur(taken(), (0, 0), 7), "blurred"),
    "noisy blur": (lambda: taken(box=LightBox(blur_px=8, noise=3)), "blurred"),
    "small glare": (lambda: cv2.circle(taken(), (300, 200), 22, (255,) * 3, -1), "glare"),
    "wide glare": (lambda: cv2.circle(taken(), (300, 220), 90, (255,) * 3, -1), "glare"),
    "dark": (lambda: taken() // 4, "underexposed"),
    "black": (lambda: taken() * 0, "underexposed"),
    "bright": (lambda: cv2.convertScaleAbs(taken(), alpha=1.4), "overexposed"),
    "white": (lambda: np.full((480, 640, 3), 255, np.uint8), "overexposed"),
    "far": (lambda: drawn(20, radius=45), "too small"),
    "off centre": (lambda: drawn(20, centre=(100, 240)), "partly out of view"),
}


@pytest.mark.parametrize("fault", SPOILT)
def test_a_useless_photo_is_refused_by_name(fault):
    make, reason = SPOILT[fault]
    with pytest.raises(UnusableReading, match=reason):
        features(make())


def test_a_close_up_is_read_only_by_a_bundle_that_expects_one():
    middle = taken()[130:350, 210:430]
    assert np.isfinite(features(middle, close_up=True)).all()
    with pytest.raises(UnusableReading, match="No dish"):
        features(middle)
    with pytest.raises(UnusableReading, match="underexposed"):
        features(middle // 4, close_up=True)


@pytest.mark.parametrize(
    ("kind", "colours"),
    [("appearance", [0, 1, 2]), ("paper", [NAMES.index(f"{c}_mean") for c in ("red", "blue")])],
)
def test_the_reference_patch_takes_out_the_lamps_colour(kind, colours):
    photos = taken(), taken(box=replace(LightBox(), gains=(0.5, 0.62, 0.85)))

    def shift(patch):
        white, warm = (features(pixels, features=kind, patch=patch)[colours] for pixels in photos)
        return np.abs(white - warm).max()

    assert shift(PATCH) < 0.05 * shift(None)


def test_a_covered_reference_patch_is_refused():
    with pytest.raises(UnusableReading, match="reference patch"):
        features(cv2.circle(taken(), (40, 240), 15, (90, 120, 190), -1), patch=PATCH)


def test_turning_the_dish_matters_far_less_than_what_is_in_it(data):
    fresh, curdled = (read_photo(data / f"dish-photos/apr-2-{h}h.jpg").pixels for h in ("06", "36"))
    turned = np.abs(features(np.rot90(curdled)) - features(curdled))
    assert np.median(turned) < 0.1 * np.median(np.abs(features(fresh) - features(curdled)))


@pytest.mark.parametrize("grain_px", [0.5, 6])
def test_the_papers_features_are_those_of_scipy_and_scikit_image(grain_px):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(250, 250, 3)), (0, 0), grain_px)
    square = (np.array([110, 150, 170]) + 25 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    assert len(set(NAMES)) == 125
    found, expected = paper_features(square), peer_features(square)
    # A few pixels round the other way, which can tip the count between neighbouring levels.
    modes = np.char.endswith(NAMES, "_mode")
    np.testing.assert_allclose(found[modes], expected[modes], atol=1)
    np.testing.assert_allclose(found[~modes], expected[~modes], atol=0.01, rtol=2e-3)


@pytest.mark.parametrize("level", [0, 200, 255])
def test_a_flat_square_has_finite_features(level):
    found = dict(zip(NAMES, paper_features(np.full((250, 250, 3), level, np.uint8)), strict=True))
    assert np.isfinite(list(found.values())).all()
    assert (found["gray_mean"], found["gray_sd"]) == (level, 0)
