from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge.core.bundle import load_bundle
from edge.core.errors import UnusableReading
from edge.core.micrograph_input import MicrographInput
from edge.core.reading import Micrograph
from edge.files.images import read_image
from edge.screening.assay import Assay
from edge.sim.micrograph import Microscope, micrograph, random_microscope
from edge.sim.milk import Milk, milking, random_cow
from edge.vision.fields import LEVELS_PER_SD, MID_GRAY, prepare_field

SPEC = MicrographInput(0.27)


@pytest.fixture(scope="module")
def assay():
    return Assay(load_bundle("demo-micrographs"))


@pytest.fixture(scope="module")
def field():
    return micrograph(Milk(), np.random.default_rng(0))


def changed(field, pixels):
    return replace(field, pixels=pixels.clip(0, 255).astype(np.uint8))


def test_the_simulator_is_seeded(field):
    again, other = (micrograph(Milk(), np.random.default_rng(seed)) for seed in (0, 1))
    assert field.simulated
    assert (again.pixels == field.pixels).all()
    assert (other.pixels != field.pixels).mean() > 0.5


def test_the_lamp_and_the_colour_make_no_difference(field):
    (rows,) = prepare_field(field, SPEC).astype(int)
    assert rows.shape == (608, 608)
    assert rows.mean() == pytest.approx(MID_GRAY, abs=2)
    assert rows.std() == pytest.approx(LEVELS_PER_SD, rel=0.15)
    gray = cv2.cvtColor(field.pixels, cv2.COLOR_BGR2GRAY)
    assert (prepare_field(changed(field, gray), SPEC) == rows).all()
    assert np.abs(prepare_field(changed(field, field.pixels * 0.7), SPEC) - rows).mean() < 2


def test_a_known_microscope_is_scaled_by_its_own_contrast(field):
    spec = MicrographInput(0.27, contrast={"a": 0.1, "b": 0.2})
    a, b, stranger = (prepare_field(replace(field, serial=s), spec).std() for s in "aBc")
    assert a == pytest.approx(2 * b, rel=0.02)
    assert stranger == pytest.approx(LEVELS_PER_SD, rel=0.15)


@pytest.mark.parametrize("pixel_um", [0.1, 0.18, 0.3])
def test_another_camera_s_middle_is_brought_to_the_bundle_s_scale(field, pixel_um):
    framed = cv2.copyMakeBorder(field.pixels, 40, 40, 90, 90, cv2.BORDER_REFLECT)
    pixels = cv2.resize(framed, None, None, *[0.27 / pixel_um] * 2, cv2.INTER_CUBIC)
    stated = prepare_field(Micrograph(pixels, pixel_um), SPEC)
    assert (prepare_field(Micrograph(pixels, None), MicrographInput(pixel_um)) == stated).all()
    assert np.corrcoef(stated.ravel(), prepare_field(field, SPEC).ravel())[0, 1] > 0.85


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: changed(f, f.pixels * 0.1), "too dark"),
        (lambda f: changed(f, f.pixels * 1.7), "overexposed"),
        (lambda f: changed(f, f.pixels * 0 + 150), "empty"),
        (lambda f: changed(f, f.pixels[:300]), "608 x 300 pixels"),
        (lambda f: replace(f, pixel_um=2.0), "too coarse"),
        (lambda f: changed(f, cv2.blur(f.pixels, (7, 1))), "out of focus"),
        (lambda f: changed(f, cv2.blur(f.pixels, (1, 7))), "out of focus"),
        (lambda _: micrograph(None, np.random.default_rng(0)), "empty"),
        (lambda _: micrograph(Milk(), np.random.default_rng(0), defocus_um=1.2), "out of focus"),
        (lambda _: micrograph(Milk(), np.random.default_rng(0), defocus_um=4), "out of focus"),
    ],
)
def test_a_bad_field_is_refused_by_name(assay, field, spoil, cause):
    with pytest.raises(UnusableReading, match=cause):
        assay.rows(spoil(field))


def test_the_demo_network_judges_new_cows_in_int8(assay):
    assert assay.runner.graph.precision == "int8"
    rng, right = np.random.default_rng(2027), []
    for number in range(16):
        truth = {"centrifuged": bool(number & 1), "frozen": bool(number & 2)}
        milk = replace(milking(random_cow(rng), rng), **truth)
        microscope = random_microscope(50) if number & 4 else Microscope()
        outcome = assay.measure([micrograph(milk, rng, microscope) for _ in range(3)])
        assert not outcome.unfamiliar
        right += [(outcome.findings[name].value == "yes") == is_so for name, is_so in truth.items()]
    assert np.mean(right) > 0.85


def test_slight_defocus_does_not_accuse_honest_milk(assay):
    rng = np.random.default_rng(3)
    outcome = assay.measure([micrograph(Milk(), rng, defocus_um=0.5) for _ in range(5)])
    assert outcome.findings["centrifuged"].value == "no"


def test_pictures_of_other_things_are_never_judged(assay, data: Path):
    files = [*sorted(data.glob("particles/images/*")), *sorted(data.glob("dish-photos/*-3-*.jpg"))]
    pictures = [read_image(file) for file in [*files, data / "emulsions/dense.tif"]]
    pictures.append(np.random.default_rng(0).integers(100, 200, (608, 608), np.uint8))
    for pixels in pictures:
        large = pixels if min(pixels.shape[:2]) >= 608 else cv2.resize(pixels, (608, 608))
        outcome = assay.measure([Micrograph(large, None, simulated=True)])
        assert outcome.unusable or outcome.unfamiliar
