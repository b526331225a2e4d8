"""Outlining and measuring fat globules."""

import cv2
import numpy as np
import pytest

from benchmarks.globules import f1_at_half, ours, particles
from edge.files.images import read_image
from edge.vision.globules import find_globules, size_distribution
from tests.support.command import lactoscreen, objects

# x, y and radius, from top to bottom. The second and third touch.
DISCS = np.array([(50, 40, 6), (100, 100, 20), (135, 102, 15), (230, 170, 55), (60, 200, 10)])


def field(draw, light=True):
    """What `draw` paints at four times the size, as a camera would see it."""
    fine = np.zeros((1024, 1280), np.uint8)
    draw(fine)
    shade = cv2.GaussianBlur(cv2.resize(fine, (320, 256), interpolation=cv2.INTER_AREA), (0, 0), 1)
    noise = np.random.default_rng(0).normal(0, 3, shade.shape)
    return (128 + (0.3 if light else -0.3) * shade + noise).astype(np.uint8)


def discs(fine):
    for x, y, radius in (4 * DISCS).tolist():
        cv2.circle(fine, (x, y), radius, 255, cv2.FILLED)


@pytest.mark.parametrize("light", [True, False])
def test_discs_of_either_polarity_are_parted_and_measured(light):
    found = find_globules(field(discs, light), pixel_um=0.5)
    measured = [(globule.x_px, globule.y_px, globule.diameter_um) for globule in found]
    np.testing.assert_allclose(measured, DISCS - [0.375, 0.375, 0], atol=1)
    for globule in found:
        assert globule.area_um2 == pytest.approx(np.pi * globule.diameter_um**2 / 4)
        assert 0.98 < globule.circularity <= 1
        assert globule.eccentricity < 0.3
        assert not globule.cut


def test_an_ellipse_has_its_eccentricity():
    pixels = field(lambda fine: cv2.ellipse(fine, (600, 500), (100, 80), 30, 0, 360, 255, -1))
    (found,) = find_globules(pixels, 1)
    assert found.eccentricity == pytest.approx(0.6, abs=0.07)
    assert found.area_um2 == pytest.approx(np.pi * 25 * 20, rel=0.05)


def test_a_globule_on_the_border_is_marked_and_measured_whole():
    (found,) = find_globules(field(lambda fine: cv2.circle(fine, (60, 500), 100, 255, -1)), 1)
    assert found.cut
    assert found.diameter_um == pytest.approx(50, rel=0.06)


@pytest.mark.parametrize(
    "pixels",
    [
        field(lambda fine: None),
        field(lambda fine: None) // 8,
        np.zeros((99, 99), "u1"),
        np.ones((1, 1, 3), "u1"),
    ],
)
def test_nothing_is_found_in_an_empty_field(pixels):
    assert find_globules(pixels, 1) == []


def test_the_size_distribution():
    sizes = size_distribution([1, 1, 2])
    assert (sizes.count, sizes.d50_um) == (3, 1)
    assert (sizes.d32_um, sizes.d43_um) == pytest.approx((10 / 6, 18 / 10))
    assert sizes.counts == np.histogram([1, 1, 2], sizes.edges_um)[0].tolist()


def test_measured_particles_match_their_published_outlines(data):
    held_out = list(particles(data))[1::4]
    assert np.mean([f1_at_half(truth, ours(pixels)) for pixels, truth in held_out]) > 0.8


def test_a_dim_picture_shows_the_same_particles(data):
    pixels, truth = list(particles(data))[18]
    assert f1_at_half(truth, ours(cv2.convertScaleAbs(pixels, alpha=0.1))) > 0.85


def test_a_dense_emulsion_is_parted_into_droplets(data):
    pixels = read_image(data / "emulsions/dense.tif")
    found = find_globules(pixels, 1)
    assert 300 < len(found) < 450
    assert 0.25 < sum(globule.area_um2 for globule in found) / pixels.size < 0.45


@pytest.fixture
def picture(tmp_path):
    cv2.imwrite(str(tmp_path / "field.png"), field(discs))
    return tmp_path / "field.png"


def test_the_command_prints_a_line_for_each_globule(picture):
    found = objects("globules", picture, "--pixel-um", 0.5)
    assert [line["diameter_um"] for line in found] == pytest.approx(DISCS[:, 2], abs=0.8)
    assert found[0].keys() >= {"x_px", "y_px", "area_um2", "circularity", "eccentricity"}


def test_the_command_prints_the_distribution_and_draws_outlines(picture):
    overlay = picture.with_name("outlines.png")
    done = lactoscreen("globules", picture, "--pixel-um", 0.5, "--overlay", overlay)
    assert done.stdout.startswith("5 globules")
    blue, _, red = cv2.imread(str(overlay))[170, 283:288].T
    assert (red.astype(int) - blue).max() > 100


def test_the_command_refuses_a_bad_scale_and_keeps_its_input(picture):
    before = picture.read_bytes()
    assert "above 0" in lactoscreen("globules", picture, "--pixel-um", "nan", status=2).stderr
    done = lactoscreen("globules", picture, "--pixel-um", 1, "--overlay", picture, status=2)
    assert "overwrite" in done.stderr
    assert picture.read_bytes() == before
