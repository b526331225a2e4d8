"""Pictures, and the tables that list them, as people have them."""

import resource
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge.core.errors import InputError
from edge.files.images import read_image, read_photo
from edge.files.labels import read_labels
from edge.files.pictures import micrograph_reader
from tests.support.command import lactoscreen

DOWN, ACROSS = np.mgrid[:48, :64]
COLOUR = np.dstack([40 + 3 * ACROSS, 30 + 4 * DOWN, 200 - ACROSS - DOWN]).astype(np.uint8)
GRAY = COLOUR[..., 0].copy()
WITH_ALPHA = np.dstack([COLOUR, np.full_like(GRAY, 255)])
ORIENTATION = 0x0112

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")


def written(path, pixels, *options):
    assert cv2.imwrite(str(path), pixels, options)
    return path


def assert_near(found, expected, levels):
    assert found.dtype == np.uint8
    np.testing.assert_allclose(found.astype(int), expected, atol=levels, rtol=0)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("full_scale", [255, 4095, 65535])
@pytest.mark.parametrize(
    ("stored", "expected"),
    [(GRAY, GRAY), (COLOUR, COLOUR), (WITH_ALPHA, COLOUR)],
    ids=["gray", "colour", "alpha"],
)
def test_every_depth_and_layout_gives_the_same_pixels(
    tmp_path, suffix, full_scale, stored, expected
):
    counts = np.rint(stored * (full_scale / 255)).astype(np.min_scalar_type(full_scale))
    assert_near(read_image(written(tmp_path / f"a{suffix}", counts)), expected, 0)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "RGB", {"quality": 98}),
        ("a.jpg", "RGB", {"quality": 98, "progressive": True}),
        ("a.jpg", "CMYK", {"quality": 98}),
        ("a.png", "P", {}),
        ("a.tif", "RGB", {"compression": "tiff_adobe_deflate"}),
        ("misnamed.jpg", "RGB", {"format": "PNG"}),
        ("молоко ü.png", "RGB", {}),
    ],
)
def test_other_encodings_of_colour(tmp_path, name, mode, options):
    picture = Image.fromarray(COLOUR[..., ::-1])
    (picture.quantize() if mode == "P" else picture.convert(mode)).save(tmp_path / name, **options)
    assert_near(read_image(tmp_path / name), COLOUR, 12)


@pytest.mark.parametrize(
    "stored", [(GRAY / 255).astype("f4"), (GRAY * np.uint16(257)).astype(">u2"), GRAY.astype("i4")]
)
def test_gray_tiffs_of_scientific_cameras(tmp_path, stored):
    Image.fromarray(stored).save(tmp_path / "a.tif")
    assert_near(read_image(tmp_path / "a.tif"), GRAY, 0)


def test_floats_that_overshoot_one_are_not_read_as_black(tmp_path):
    stored = GRAY / GRAY.max() * 1.02
    found = read_image(written(tmp_path / "a.tif", stored.astype("f4")))
    assert_near(found, 250 * stored, 1)


@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(65535)])
def test_a_tiff_in_which_zero_is_white(tmp_path, white):
    stored = white - GRAY.astype(white.dtype) * white.dtype.type(white // 255)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    assert_near(read_image(tmp_path / "a.tif"), GRAY, 0)


def test_colour_planes_are_read_or_refused_but_never_scrambled(tmp_path):
    planes = COLOUR.transpose(2, 0, 1)[::-1]
    for name, stored in ("8.tif", planes), ("16.tif", planes.astype("u2") * 257):
        tifffile.imwrite(tmp_path / name, stored, photometric="rgb", planarconfig="separate")
    assert_near(read_image(tmp_path / "8.tif"), COLOUR, 0)
    with pytest.raises(InputError, match=r"plane by plane; save it as PNG$"):
        read_image(tmp_path / "16.tif")


def test_pixels_that_are_not_numbers_are_refused(tmp_path):
    with pytest.raises(InputError, match="not numbers"):
        read_image(written(tmp_path / "a.tif", np.full((8, 8), np.nan, "f4")))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize(("tag", "quarter_turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_honoured(tmp_path, suffix, tag, quarter_turns):
    exif = Image.Exif()
    exif[ORIENTATION] = tag
    stored = Image.fromarray(np.rot90(COLOUR, quarter_turns)[..., ::-1])
    stored.save(tmp_path / f"a{suffix}", exif=exif)
    assert_near(read_image(tmp_path / f"a{suffix}"), COLOUR, 12)


def test_a_gray_dish_photo_gets_three_channels(tmp_path):
    assert_near(read_photo(written(tmp_path / "a.png", GRAY)).pixels, np.dstack([GRAY] * 3), 0)


def test_only_dish_photos_are_decoded_smaller(tmp_path):
    path = written(tmp_path / "a.jpg", cv2.resize(GRAY, (3200, 2400)))
    assert read_photo(path).pixels.shape == (1200, 1600, 3)
    assert read_image(path).shape == (2400, 3200)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
@pytest.mark.parametrize("name", ["a.jpg", "progressive.jpg", "a.png", "a.tif", "lzw.tif"])
def test_a_cut_off_file_is_refused(tmp_path, capfd, name, kept):
    path = tmp_path / name
    grain = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    compression = "tiff_lzw" if "lzw" in name else None
    Image.fromarray(grain).save(path, progressive="progressive" in name, compression=compression)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(InputError, match=r"cut off|not a whole") as refusal:
        read_photo(path)
    assert name in str(refusal.value)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_copy_that_stopped_and_left_zeros_is_refused(tmp_path, suffix):
    path = written(tmp_path / f"a{suffix}", cv2.resize(COLOUR, (320, 240)))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    with pytest.raises(InputError, match="cut off"):
        read_image(path)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@given(changes=st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 255)), max_size=4))
def test_a_damaged_file_gives_pixels_or_one_message(tmp_path_factory, suffix, changes):
    content = bytearray(cv2.imencode(suffix, COLOUR[:8, :8])[1])
    for place, value in changes:
        content[place % len(content)] = value
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    path.write_bytes(content)
    try:
        outcome = read_image(path).dtype.name
    except InputError as error:
        outcome = str(error)
    assert outcome == "uint8" or path.name in outcome


@pytest.mark.parametrize("size", [(12_000, 12_000), (25_000, 25_000), (40_000, 30)])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, size):
    content = bytearray(cv2.imencode(".png", COLOUR)[1])
    content[16:24] = struct.pack(">II", *size)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    done = lactoscreen("globules", tmp_path / "huge.png", "--pixel-um", 1, status=2, preexec_fn=cap)
    assert "limit of 120 megapixels" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def listed(folder, text, encoding="utf-8"):
    for name in ("day1/01.png", "day1/02.png", "day2/01.png"):
        (folder / name).parent.mkdir(exist_ok=True)
        written(folder / name, GRAY)
    (folder / "labels.csv").write_text(text, encoding)
    return read_labels(folder / "labels.csv")


def test_labels_as_a_windows_spreadsheet_saves_them(tmp_path):
    text = "Fotos März\n\nFile ;Sample;Cow\nday1\\01.png;007;a\n;;\n day1\\02.png;007;b\n"
    labels = listed(tmp_path, text, "cp1252")
    assert labels.files == [tmp_path / "day1/01.png", tmp_path / "day1/02.png"]
    assert labels.groups(None) == ["007", "007"]
    assert labels.groups("cow") == ["a", "b"]


def test_samples_are_named_after_files_and_namesakes_stay_apart(tmp_path):
    assert listed(tmp_path, "file\nday1/01.png\nday1/02.png\n").samples == ["01", "02"]
    namesakes = listed(tmp_path, "file\nday1/01.png\nday2/01.png\n")
    assert namesakes.samples == ["day1/01.png", "day2/01.png"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,cow\nday1/01.png,a\nday1/03.png,b\n", r"row 3.*no picture.*03\.png"),
        ("file,sample\nday1/01.png,a\nday1/02.png,\n", "row 3.*sample is empty"),
        ("file,cow\n", "lists no pictures"),
        ("picture,cow\nday1/01.png,a\n", "file"),
    ],
)
def test_a_faulty_table_names_row_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        listed(tmp_path, text)


def test_a_rows_own_scale_comes_before_the_common_one(tmp_path):
    labels = listed(tmp_path, "file,pixel_um,microscope\nday1/01.png,0.5,m1\nday1/02.png,,\n")
    fields = map(micrograph_reader(labels, 0.27), range(2))
    assert [(field.pixel_um, field.serial) for field in fields] == [(0.5, "m1"), (0.27, None)]
