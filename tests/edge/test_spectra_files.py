import contextlib
import os
import resource
import zipfile

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edge.core.errors import InputError
from edge.files.export import xlsx_bytes
from edge.files.laboratory import with_laboratory
from edge.files.source import MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS
from edge.files.spectra import read_spectra, spectra_files
from edge.files.tables import read_table
from tests.support.command import lactoscreen, objects
from tests.support.needs import need_module

AXIS = 1100 + 12.5 * np.arange(12)
VALUES = np.random.default_rng(0).uniform(0.2, 0.8, (5, 12)).round(5)
SAMPLES = ["007", "008", "009", "010", "011"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spectra")

    def read(content, signal=None, name="scans.csv"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_spectra(folder / name, signal)

    return read


def cells(axis=AXIS, values=VALUES, corner="sample", samples=SAMPLES):
    return [[corner, *axis], *([name, *row] for name, row in zip(samples, values, strict=False))]


def text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def turned(rows):
    return list(zip(*rows, strict=True))


FORMS = {
    "rows": text(cells()),
    "decimal commas under a title": "Milk, week 5\n\n" + text(cells(), " ;").replace(".", ","),
    "all quoted": text([f'"{cell}"'.replace(".", ",") for cell in row] for row in cells()),
    "no name over the samples": text(cells(corner="")),
    "descending": text(cells(AXIS[::-1], VALUES[:, ::-1])),
    "wavenumbers": text(cells(1e7 / AXIS)),
    "micrometres": text(cells(AXIS / 1000)),
    "units in the header": text(cells([f"{nm} nm" for nm in AXIS])),
    "as R names them": text(cells([f"X{nm}" for nm in AXIS])),
    "as prospectr names them": text(cells([f"spc.{nm}" for nm in AXIS])),
    "named in full": text(cells([f"Wavelength {nm}" for nm in AXIS])),
    "percent": text(cells(values=VALUES * 100)),
    "columns after the spectra": text([*row, "note"] for row in cells()),
    "a column among the spectra": text([*row[:5], "note", *row[5:]] for row in cells()),
    "columns": text(turned(cells(corner="Wavelength (nm)"))),
    "columns of wavenumbers": text(turned(cells(1e7 / AXIS, corner="cm-1")), "\t"),
    "columns with a blank corner": text(turned(cells(corner=""))),
    "columns under sample": text(turned(cells())),
    "xlsx": xlsx_bytes(cells()[0], cells()[1:]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_layout_and_unit_reads_alike(read, form):
    scans = read(FORMS[form], "reflectance")

    assert (scans.samples, scans.signal) == (SAMPLES, "reflectance")
    np.testing.assert_allclose(scans.wavelength_nm, AXIS)
    np.testing.assert_allclose(scans.values, VALUES)


def test_sample_numbers_are_not_taken_for_wavelengths(read):
    numbered = cells(values=np.tile(VALUES, (4, 1)), corner="", samples=range(1001, 1021))

    for rows in (numbered, turned(numbered)):
        np.testing.assert_array_equal(read(text(rows)).wavelength_nm, AXIS)


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
def test_two_bare_columns_are_one_spectrum_named_after_its_file(read, delimiter):
    scans = read(text(zip(AXIS, VALUES[0], strict=True), delimiter), name="tank 3.txt")

    assert scans.samples == ["tank 3"]
    np.testing.assert_array_equal(scans.values, VALUES[:1])


def test_scans_without_a_name_are_numbered(read):
    assert read(text(row[1:] for row in cells()[:3])).samples == ["scans:1", "scans:2"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda row: [*row[:4], "", *row[5:]],
        lambda row: [*row[:4], "NaN", *row[5:]],
        lambda row: [*row[:4], "1e999", *row[5:]],
        lambda row: [*row[:4], "#DIV/0!", *row[5:]],
        lambda row: row[:6],
        lambda row: row[:1],
        lambda row: [*row, 0.5],
    ],
)
@pytest.mark.parametrize("index", [0, 4])
def test_an_unusable_row_holds_nan_and_spoils_no_other(read, spoil, index):
    rows = cells()
    rows[index + 1] = spoil(rows[index + 1])

    scans = read(text(rows))

    assert scans.samples == SAMPLES
    assert np.isnan(scans.values[index]).any()
    np.testing.assert_array_equal(np.delete(scans.values, index, 0), np.delete(VALUES, index, 0))


def test_samples_numbered_with_a_hash_are_not_comments(read):
    samples = [f"# {number}" for number in range(5)]
    assert read(text(cells(samples=samples)) + "# The end\n").samples == samples


def test_a_stray_cell_in_spectra_that_run_down_is_refused(read):
    rows = turned(cells(values=np.tile(VALUES, (2, 1)), corner="nm", samples=SAMPLES * 2))
    rows[5] = (*rows[5][:3], 0, *rows[5][3:])

    with pytest.raises(InputError, match="row 6 has 12 cells but the header has 11"):
        read(text(rows))


def test_a_percent_sign_counts_however_dark_the_scans(read):
    dark = read(text(cells(values=[[f"{value * 10:.4f}%" for value in row] for row in VALUES])))
    np.testing.assert_allclose(dark.values, VALUES / 10)


def test_a_first_sample_with_no_values_is_not_a_row_of_units(read):
    assert read(text([cells()[0], ["C"], cells()[1]])).samples == ["C", "007"]


def test_a_scan_is_not_taken_for_a_missing_header(read):
    with pytest.raises(InputError, match="check its header"):
        read(text(cells()[1:]))


def test_a_stated_signal_is_not_overruled(read):
    export = text([("Wavelength (nm)", "Absorbance (AU)"), *zip(AXIS, VALUES[0], strict=True)])

    assert read(export).signal == "absorbance"
    with pytest.raises(InputError, match="holds absorbance, not reflectance"):
        read(export, "reflectance")


def test_a_wavelength_twice_is_refused(read):
    with pytest.raises(InputError, match="1100 on its axis twice"):
        read(text(cells([*AXIS[:-1], 1100])))


@given(
    arrays(float, (5, 12), elements=st.floats(-10, 10) | st.just(np.nan)),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
    st.booleans(),
)
def test_any_values_are_read_exactly(read, values, marks, in_columns):
    rows = cells(values=values, corner="wavelength" if in_columns else "sample")
    content = text(turned(rows) if in_columns else rows, marks[0]).replace(".", marks[1])

    np.testing.assert_array_equal(read(content, "absorbance").values, values)


@given(st.sampled_from(list(FORMS)), st.integers(0, 900), st.integers(0, 900), st.binary())
@example("rows", 0, 900, b"\xff\xfe")
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, form, start, length, junk):
    whole = FORMS[form] if form == "xlsx" else FORMS[form].encode()

    with contextlib.suppress(InputError):
        scans = read(whole[:start] + junk + whole[start + length :])
        assert scans.values.shape == (len(scans.samples), len(scans.wavelength_nm))
        assert np.all(np.diff(scans.wavelength_nm) > 0)


def test_a_folder_of_exports_joins_its_laboratory_table(tmp_path):
    header = ("x_Axis:Wavelength (nm)", "y_Axis:%Reflectance or Transmittance")
    for name, row in zip(["M 2_Perc_1", "M 2_Perc_2", "M 25_Perc_1", "X"], VALUES, strict=False):
        (tmp_path / f"{name}.Spectrum").write_text(
            text(turned([AXIS, row * 100]), "\t").join(["\t".join(header) + "\n", ""])
        )
    (tmp_path / "lab.csv").write_text("Sample;Fat pct\nm 25;4,1\nM 2;3,5\nM 9;1\n")
    (tmp_path / "README.txt").write_text("Week 5")

    scans = with_laboratory(read_spectra(tmp_path), read_table(tmp_path / "lab.csv"))

    assert (scans.samples, scans.instrument) == (["M 2", "M 2", "m 25", "X"], "neospectra")
    np.testing.assert_allclose(scans.values, VALUES[:4])
    np.testing.assert_array_equal(scans.columns.numbers("fat_pct"), [3.5, 3.5, 4.1, np.nan])


@pytest.mark.parametrize(
    ("rows", "message"),
    [("007,3\n007,4", "row 3: sample '007' has other values in row 2"), ("a,3", "no sample in")],
)
def test_a_laboratory_table_that_does_not_fit_is_refused(read, tmp_path, rows, message):
    laboratory = read_table(tmp_path / "lab.csv", f"sample,fat\n{rows}".encode())

    with pytest.raises(InputError, match=message):
        with_laboratory(read(FORMS["rows"]), laboratory)


def test_a_folder_on_two_axes_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text(text(cells()))
    (tmp_path / "b.csv").write_text(text(cells(AXIS + 1)))

    with pytest.raises(InputError, match=r"b\.csv has other wavelengths than a\.csv"):
        read_spectra(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "shape", "first_nm", "last_nm", "signal", "first_value"),
    [
        ("M 25_Perc_1*", (1, 141), 2557.82, 1351.25, "reflectance", 0.22397),
        ("M 1._Perc_1*", (1, 141), 2557.82, 1351.25, "reflectance", 0.54355),
        ("Column 1*", (1, 228), 901.51, 1701.31, "absorbance", 0.174092),
        ("1_TF*5.csv", (1, 228), 901.81, 1701.43, "absorbance", 0.245754),
        ("1_TF*_r.csv", (1, 228), 901.81, 1701.43, "reflectance", 0.567866),
        ("MMP*", (1, 1899), 1e7 / 11540, 1e7 / 3948, "absorbance", 0.0714),
        ("nir.spc", (20, 700), 1100, 2498, None, 0.00020048),
        ("BRUKER1*", (1, 3735), 1e7 / 4000.66, 1e7 / 400.16, "transmittance", 0.9107),
        ("BRUKER2*", (1, 3735), 1e7 / 4000.66, 1e7 / 400.16, "absorbance", 0.0406),
        ("PE1800*", (1, 3301), 2500, 1e7 / 700, "transmittance", 1.016),
    ],
)
def test_instruments_exports(data, pattern, shape, first_nm, last_nm, signal, first_value):
    need_module("jcamp")
    scans = read_spectra(next((data / "exports").glob(pattern)))

    assert (scans.values.shape, scans.signal) == (shape, signal)
    assert scans.wavelength_nm[[0, -1]] == pytest.approx(sorted([first_nm, last_nm]), rel=1e-5)
    assert scans.values[0, 0 if first_nm < last_nm else -1] == pytest.approx(first_value, rel=2e-3)


def test_compressed_jcamp_absorbance_agrees_with_its_transmittance(data):
    need_module("jcamp")
    transmittance, absorbance = (
        read_spectra(data / "exports" / f"BRUKER{n}.JCM").values for n in (1, 2)
    )

    np.testing.assert_allclose(10**-absorbance, transmittance, atol=0.004)


@pytest.mark.parametrize("name", ["MMP_2107_Test1.001", "nir.spc", "BRUKER2.JCM", "PE1800.DX"])
def test_a_cut_off_export_is_refused(data, read, name):
    need_module("jcamp")
    content = (data / "exports" / name).read_bytes()

    with pytest.raises(InputError, match=name):
        read(content[: len(content) // 3], name=name)


def test_handhelds_match_their_reference_values(data):
    references = read_table(data / "handhelds" / "References.csv")
    files = spectra_files(data / "handhelds")

    assert len(files) == 6
    for file in files:
        scans = with_laboratory(read_spectra(file, "absorbance"), references)
        sugar = scans.columns.numbers("TS")
        assert np.isfinite(scans.values).all()
        assert (scans.samples[0], sugar[0], len(sugar), np.isnan(sugar).sum()) == (
            "100",
            4.76,
            60,
            3,
        )


def test_inspect_prints_the_contract_and_a_summary(tmp_path):
    (path := tmp_path / "a.csv").write_text(text(cells()[:2]) + "cut,0.5\n")

    sound, cut = objects("inspect", path, "--signal", "reflectance")
    summary = lactoscreen("inspect", path).stdout

    assert (sound["sample"], sound["signal"]) == ("007", "reflectance")
    assert (sound["wavelength_nm"], sound["values"]) == (AXIS.tolist(), VALUES[0].tolist())
    assert cut["values"][:2] == [0.5, None]
    assert "12, from 1100.00 to 1237.50 nm" in summary
    assert "with gaps  1 (cut)" in summary


def test_inspect_refuses_a_mass_spectrum_by_name(data):
    need_module("jcamp")
    done = lactoscreen("inspect", data / "exports" / "ISAS_MS1.DX", status=2)

    assert "mass spectrum" in done.stderr


def _sparse(path):
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)


def _swollen(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<a/>")
        archive.filelist[0].file_size = MAX_FILE_BYTES + 1


def _cap():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


@pytest.mark.parametrize(
    ("write", "what"),
    [
        (_sparse, "bytes"),
        (_swollen, "bytes when unpacked"),
        (lambda path: path.write_text("1,2\n" * (MAX_ROWS + 1)), "rows"),
        (lambda path: path.write_text("1," * MAX_COLUMNS + "1"), "columns"),
        (lambda path: path.write_text("1," * 30_000 + "1\n" + "a\n" * 4000), "cells"),
        (lambda path: path.write_text('"a",1\n' * 4000 + '"a"' + ",1" * 30_000), "cells"),
        (
            lambda path: path.write_text("##TITLE=a\n##XUNITS=1/CM\n##NPOINTS=9999999999\n##END="),
            "channels",
        ),
    ],
)
def test_past_a_limit_the_refusal_fits_a_cap_on_memory_and_time(tmp_path, write, what):
    write(path := tmp_path / "large.csv")
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}

    done = lactoscreen("inspect", path, status=2, preexec_fn=_cap, env=environment)

    assert f" {what}, which is the limit" in done.stderr
