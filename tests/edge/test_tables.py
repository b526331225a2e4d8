import csv
import io
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.errors import InputError
from edge.files.export import csv_text, xlsx_bytes
from edge.files.tables import read_table

PLAIN = """sample,supplier,name,time,fat_pct
m1,007,Müller,2024-02-01 06:30,3.55
m2,012,Dubé,2024-02-13 07:00,4.125
m3,A5,Lee,2024-03-02 17:45,
"""
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")


def table(content, **options):
    return read_table(
        Path("lab.csv"), content if isinstance(content, bytes) else content.encode(), **options
    )


def dated(style):
    text = PLAIN
    for line in PLAIN.splitlines()[1:]:
        written = line.split(",")[3]
        text = text.replace(written, datetime.fromisoformat(written).strftime(style))
    return text


def column(*cells, delimiter=","):
    return table("\n".join([f"sample{delimiter}x", *(f'm{delimiter}"{cell}"' for cell in cells)]))


FORMS = {
    "plain": PLAIN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": PLAIN.replace(",", "\t"),
    "title": "Milk, week 5\nExported:,2024-03-03\n\n" + PLAIN,
    "padded title": "Milk, week 5;;;;\n;;;;\n" + SEMICOLONS,
    "blank rows": PLAIN.replace("\n", "\n\n,,,,\n"),
    "padding": PLAIN.replace(",", " , "),
    "letter case": PLAIN.replace("sample,supplier", "SAMPLE,Supplier").replace("fat_p", "Fat P"),
    "units and a total": PLAIN.replace("pct\n", "pct\n,,,h,%\n") + "Total,,,,7.675\n",
    "header repeated": PLAIN.replace("m3", PLAIN.splitlines()[0] + "\nm3"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "Windows": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%y %I:%M %p"),
    "dotted dates": dated("%d.%m.%Y %H:%M"),
    "month names": dated("%d %b %Y %H:%M"),
    "UTC": dated("%Y-%m-%dT%H:%M:00Z"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_reads_alike(form):
    read = table(FORMS[form])

    assert read.text("sample") == ["m1", "m2", "m3"]
    assert read.text("supplier") == ["007", "012", "A5"]
    assert read.text("name") == ["Müller", "Dubé", "Lee"]
    np.testing.assert_array_equal(read.numbers("fat_pct"), [3.55, 4.125, np.nan])
    assert read.times("time").tolist() == [
        datetime(2024, 2, 1, 6, 30),
        datetime(2024, 2, 13, 7),
        datetime(2024, 3, 2, 17, 45),
    ]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,250.5", "1,250"], [1250.5, 1250]),
        (["1.250,5", "1.250", "3,925"], [1250.5, 1250, 3.925]),
        (["1 250,5", "3,5 %", "−1,5e-1"], [1250.5, 3.5, -0.15]),
        (["3.925", "n/a", "+.5"], [3.925, np.nan, 0.5]),
    ],
)
def test_numbers_follow_their_column(cells, numbers):
    np.testing.assert_array_equal(column(*cells).numbers("x"), numbers)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: column("2", "1,234").numbers("x"), r"row 3: x '1,234' could be 1.234 or 1234"),
        (lambda: column("3.5", "<0.1").numbers("x"), "row 3: x '<0.1' is not a number"),
        (lambda: column("inf").numbers("x"), "row 2: x 'inf' is not a number"),
        (lambda: column("01/02/2024").times("x"), "row 2.*day or its month first"),
        (lambda: column("13/02/2024", "02/14/2024").times("x"), "row 3.*another order"),
        (lambda: column("06:30").times("x"), "row 2.*not a date"),
        (lambda: table("sample,fat\nm1,3,5\nm2,4\n"), "row 2 has 3 cells but the header has 2"),
        (lambda: table('sample,fat\nm1,3\n"m2,4\nm3,5\n'), "row 3: a quotation mark"),
        (lambda: table("sample,fat,Fat\nm1,3,4\n").text("fat"), "2 columns named 'fat'"),
        (lambda: table(PLAIN).text("protein"), "no column 'protein'; it has: sample, supplier"),
        (lambda: table(" \n,,\n"), "is empty"),
        (lambda: table(b"PK\x03\x04 cut off"), "not a readable xlsx"),
    ],
)
def test_what_is_ambiguous_is_refused_with_file_row_and_cause(read, message):
    with pytest.raises(InputError, match=f"^lab.csv.*{message}"):
        read()


def test_an_expected_name_finds_the_header_under_a_title_as_wide():
    assert table("Suppliers,2024\ncode,name\n007,Bond\n", expect=["code"])["code"] == ["007"]


def test_a_workbook_reads_as_the_spreadsheet_shows_it():
    book = openpyxl.Workbook()
    book.active.append(["A cover page"])
    sheet = book.create_sheet()
    sheet.append(["sample", "supplier", "time", "fat_pct"])
    sheet.append([101.0, 7, datetime(2024, 2, 1, 6, 30), 0.0355])
    sheet["B2"].number_format, sheet["D2"].number_format = "000", "0.00%"
    book.save(content := io.BytesIO())

    read = table(content.getvalue())

    assert (read["sample"], read["supplier"]) == (["101"], ["007"])
    assert read.numbers("fat_pct").tolist() == [3.55]
    assert read.times("time").tolist() == [datetime(2024, 2, 1, 6, 30)]


def test_formatted_blanks_count_towards_the_limit_on_cells(monkeypatch):
    monkeypatch.setattr("edge.files.workbook.MAX_CELLS", 20_000)
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active["XFD1"].number_format = book.active["XFD2"].number_format = "0.00"
    book.save(content)

    with pytest.raises(InputError, match="20,000 cells"):
        table(content.getvalue())


def test_exported_text_is_never_a_formula():
    rows = [["=1+1", "007", -1.5], [" @SUM(A1)", "-2+3", None], ["a\x00b", "+x", 2]]

    as_csv = list(csv.reader(io.StringIO(csv_text(["=a", "b", "c"], rows[:2]))))
    sheet = openpyxl.load_workbook(io.BytesIO(xlsx_bytes(["=a", "b", "c"], rows))).active

    assert as_csv == [["'=a", "b", "c"], ["'=1+1", "007", "-1.5"], ["' @SUM(A1)", "'-2+3", ""]]
    assert [cell.value for cell in sheet[2]] == rows[0]
    assert {cell.data_type for cell in (*sheet["A"], *sheet["B"])} == {"s"}


NAMES = st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters='\n\t,;"'))


@given(
    st.lists(st.tuples(NAMES, st.floats(allow_nan=False, allow_infinity=False)), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_and_number_survive_a_round_trip(rows, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [("sample", "name", "x"), *((f"m{n}", *row) for n, row in enumerate(rows))]
    )

    read = table(text.getvalue().encode(encoding))

    assert read.text("name") == [name.strip() for name, _ in rows]
    assert read.numbers("x").tolist() == [number for _, number in rows]


@pytest.mark.parametrize(
    "text",
    [
        "sample;fat;scc\nm1;4,12;98.000\nm2;3,9;120.000\n",
        "sample;fat;scc\nm1;4;98.000\nm2;4;120.000\nm3;4;1.500.000\n",
        'sample,fat,scc\nm1,4,"98,000"\nm2,4,"120,000"\nm3,4,"1,500,000"\n',
    ],
)
def test_thousands_are_told_from_decimals_by_the_rest_of_the_table(text):
    assert table(text).numbers("scc")[:2].tolist() == [98000, 120000]
