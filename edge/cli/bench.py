"""lactoscreen bench"""

import json
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

from edge.cli.unit_options import become_owner, config_option
from edge.core.bundle import Bundle, load_bundle
from edge.core.errors import InputError
from edge.core.manifest import SpectrumInput
from edge.core.reading import Photo, Reading, Sample, Spectrum
from edge.core.record import Record
from edge.runtimes.choice import fastest_runner
from edge.runtimes.trial import graph_name
from edge.screening.assay import Assay
from edge.screening.screener import Screener
from edge.sim.milk import Milk
from edge.store.installed import FOLDER, Installed
from edge.store.journal import FILE, Journal
from edge.store.raw import pack_readings
from edge.unit.config import load_config
from edge.unit.fitting import CACHE

_SECONDS, _MOST_RUNS = 0.5, 200


@click.command()
@click.argument("names", metavar="[BUNDLE]...", nargs=-1)
@click.option("--format", "output_format", type=click.Choice(["table", "json"]), default="table")
@config_option
def bench(names: tuple[str, ...], output_format: str, config_path: Path) -> None:
    """Time this computer on the unit's installed bundles and its card, or on the bundles named.

    The readings are synthetic, no instrument is used, and the journal is left alone.

    \b
    Example:
      lactoscreen bench demo-spectra demo-micrographs
    """
    folder = None
    if names:
        bundles = [load_bundle(name) for name in names]
    else:
        config = load_config(config_path)
        become_owner(config)
        folder, installed = config.data_dir, Installed(config.data_dir / FOLDER)
        bundles = [installed.bundle(slot.sha256) for slot in installed.selection().bundles]
        if not bundles:
            raise InputError("no bundle is installed; install one, or name one to time")
    table = output_format == "table"
    if table:
        click.echo(f"{'median ms':>10} {'worst ms':>10}  work")
    for work, times_ms in _timings(bundles, folder):
        median, worst = float(np.median(times_ms)), max(times_ms)
        row = {"work": work, "median_ms": round(median, 3), "worst_ms": round(worst, 3)}
        click.echo(f"{median:10.3f} {worst:10.3f}  {work}" if table else json.dumps(row))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    row = {"work": "memory", "peak_mb": peak_mb}
    click.echo(f"peak memory {peak_mb} MB" if table else json.dumps(row))


def _timings(bundles: list[Bundle], folder: Path | None) -> Iterator[tuple[str, list[float]]]:
    assays, readings = [], []
    for bundle in bundles:
        name, start = bundle.manifest.name, time.perf_counter()
        assay = Assay(bundle, fastest_runner(bundle, folder / CACHE if folder else None))
        graph, loading_ms = assay.runner.graph, 1000 * (time.perf_counter() - start)
        yield f"{name}: check every graph and choose ({assay.runner.why})", [loading_ms]
        run = partial(assay.runner.run, bundle.known()[0][:1])
        yield f"{name}: graph on {graph_name(graph)}", _time(run)
        reading = _reading(assay)
        yield f"{name}: one reading to findings", _time(partial(assay.measure, [reading]))
        assays.append(assay)
        readings.append(reading)

    screener = Screener(assays)
    with (
        tempfile.TemporaryDirectory(dir=folder, prefix=".bench-") as scratch,
        Journal(Path(scratch, FILE)) as journal,
    ):

        def screen_and_store() -> None:
            found = screener.screen(Sample("bench", readings))
            record = Record(found.sample, found.verdict, found.reasons, found.findings)
            journal.append(record, pack_readings(readings))

        empty = Record("bench", "measured", [], {})
        yield "store one record durably", _time(partial(journal.append, empty))
        yield "one reading for each bundle to a stored verdict", _time(screen_and_store)


def _reading(assay: Assay) -> Reading:
    spec, rng = assay.manifest.input, np.random.default_rng(0)
    if isinstance(spec, SpectrumInput):
        values = assay.bundle.known()[0][0]
        return Spectrum(np.array(spec.wavelength_nm), values, spec.signal, simulated=True)
    if assay.kind is Photo:
        from edge.sim.dish import dish_photo

        picture: Reading = dish_photo(Milk(), rng)
    else:
        from edge.sim.micrograph import micrograph

        picture = micrograph(Milk(), rng)
    return replace(picture, instrument=None, serial=None)


def _time(work: Callable[[], object]) -> list[float]:
    work()
    times_ms: list[float] = []
    while len(times_ms) < 3 or (sum(times_ms) < 1000 * _SECONDS and len(times_ms) < _MOST_RUNS):
        start = time.perf_counter()
        work()
        times_ms.append(1000 * (time.perf_counter() - start))
    return times_ms
