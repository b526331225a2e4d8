import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.errors import DeviceError, UnusableReading
from edge.instruments.config import AnalyserConfig, ScaleConfig
from edge.instruments.ekomilk import Ekomilk, take_records
from edge.instruments.scale import Scale, parse_line
from edge.sim.ekomilk import EkomilkEmulator
from edge.sim.scale import LAYOUTS, ScaleEmulator
from tests.support.broker import wait_until
from tests.support.instruments import Pulse

RECORDS = {
    b"(03900830283801210000032404503)": (3.90, 8.30, 28.38, 1.21, 3.24),
    b"(02500520171638900000020906585)": (2.50, 5.20, 17.16, 38.90, 2.09),
}


@pytest.mark.parametrize(
    ("line", "kg", "stable"),
    [
        (b"+00000.818 Kg", 0.818, None),
        (b"+00000.000 Kg", 0, None),
        (b"-00001.254 Kg", -1.254, None),
        (b"ST,GS,  18.000kg", 18, True),
        (b"US,NT,-  0.200kg", -0.2, False),
        (b"ST,NT-  12.50,kg", -12.5, True),
        (b"ST,+001234.5  g", 1.2345, True),
        (b"     -29.186 g  ", -0.029186, None),
        (b"-  29.182 g ", -0.029182, None),
        (b"    0.665 g ", 0.000665, None),
    ],
)
def test_the_published_lines(line, kg, stable):
    assert parse_line(line) == (pytest.approx(kg), stable)


@pytest.mark.parametrize(
    "line",
    [b"OL,+999999.9  g", b"OL,GS,        kg", b"QT,+00000012 PC", b"ST,TR,   2.000kg", b"3.5 lb"],
)
def test_what_is_not_a_weight(line):
    assert parse_line(line) is None


@given(st.integers(-99_999, 99_999), st.sampled_from(sorted(LAYOUTS)), st.binary(max_size=3))
def test_any_weight_is_read_back_and_noise_spoils_its_line(grams, layout, noise):
    line = LAYOUTS[layout](grams / 1000).encode()
    assert parse_line(line).kg == pytest.approx(grams / 1000)
    assert parse_line(b"\xff" + noise + line) is None


def weigh(lines, monkeypatch):
    """Weigh on a scale that repeats `lines`. The time runs out after 30 heartbeats."""
    pulse = Pulse()
    monkeypatch.setattr("edge.instruments.device.time", pulse)
    with (
        ScaleEmulator(lambda: 0) as emulator,
        Scale(ScaleConfig(emulator.port, 2400, timeout_s=100), pulse) as scale,
    ):
        cycle = itertools.cycle(lines)
        emulator.line = lambda: next(cycle)
        beats = itertools.count()
        pulse.steps.append(lambda: setattr(pulse, "skipped_s", 100 * (next(beats) > 30)))
        return scale.weigh()


@pytest.mark.parametrize(
    ("lines", "error", "message"),
    [
        (["+00001.000 Kg", "+00001.002 Kg"], UnusableReading, "does not settle"),
        (["US,GS,  18.000kg"], UnusableReading, "does not settle"),
        (["OL,+999999.9  g"], UnusableReading, "overloaded"),
        (["-00001.254 Kg"], UnusableReading, "below zero"),
        (["\x7f\x13garbled"], DeviceError, "no weight in kg or g.*baud"),
    ],
)
def test_a_scale_with_no_good_weight_says_why(lines, error, message, monkeypatch):
    with pytest.raises(error, match=message):
        weigh(lines, monkeypatch)


@pytest.mark.parametrize(
    ("backlog", "lines"),
    [
        (b"", b"00.824 Kg\r\n" + b"+00010.824 Kg\r\n" * 5 + b"+000"),
        (b"", b"\r\nST,GS,  0.824kg\r\n" + b"ST,GS,  10.824kg\r\n" * 2),
        (b"+00033.000 Kg\r\n" * 17, b"+00010.824 Kg\r\n" * 6),
    ],
    ids=["cut by the start of reading", "short of a digit", "kept by the adapter"],
)
def test_a_line_that_only_looks_like_the_weight(backlog, lines):
    with ScaleEmulator(lambda: 0) as emulator:
        pieces = [lines, backlog]
        emulator.line = lambda: ""
        config = ScaleConfig(emulator.port, 2400, timeout_s=60)
        with Scale(config, lambda: pieces and emulator._write(pieces.pop())) as scale:
            assert scale.weigh() == 10.824


@given(
    st.lists(st.tuples(st.binary(max_size=40), st.sampled_from(sorted(RECORDS))), max_size=4),
    st.integers(1, 70),
)
def test_the_real_records_survive_noise_and_any_cutting(parts, step):
    stream, buffer, found = b"".join(map(b"".join, parts)), bytearray(), []
    for start in range(0, len(stream), step):
        buffer += stream[start : start + step]
        found += take_records(buffer)
        assert len(buffer) <= 31
    assert [tuple(record.values()) for record in found] == [RECORDS[text] for _, text in parts]


@given(st.sampled_from(sorted(RECORDS)), st.integers(0, 30), st.integers(1, 255))
def test_a_record_with_a_changed_byte_is_dropped(record, place, change):
    damaged = bytearray(record)
    damaged[place] ^= change
    assert take_records(damaged) == []


def test_the_analyser_is_polled_without_waiting():
    values = {"fat_pct": 3.9, "snf_pct": 8.3, "clr": 28.38, "added_water_pct": 0, "protein_pct": 3}
    with EkomilkEmulator() as emulator, Ekomilk(AnalyserConfig(emulator.port, 9600)) as analyser:
        assert analyser.poll() is None
        emulator.send({"fat_pct": 9})
        analyser.clear()
        emulator.send(values)
        assert wait_until(analyser.poll) == values
        assert analyser.poll() is None
