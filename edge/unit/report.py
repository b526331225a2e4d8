"""What a unit says of itself: its health, and its self-test."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from edge.core.errors import LactoscreenError
from edge.core.health import Health
from edge.runtimes.trial import graph_name, proven
from edge.unit.config import UnitConfig
from edge.unit.desk import Desk
from edge.unit.devices import Devices
from edge.unit.fitting import CACHE
from edge.unit.recorder import Recorder
from edge.unit.states import Machine
from edge.unit.upkeep import Upkeep

_PROCESSOR_TEMPERATURE = Path("/sys/class/thermal/thermal_zone0/temp")


def health(config: UnitConfig, desk: Desk, recorder: Recorder, machine: Machine) -> Health:
    """For any thread. It reads nothing from the journal, and never fails."""
    status, upkeep, clock = desk.board.status, machine.upkeep, desk.clock
    shelf, seen = upkeep.shelf, upkeep.seen
    assays = {assay.manifest.name: assay for assay in shelf.assays.values()}
    report = Health(
        state=status.state,
        site=config.site,
        fault=status.fault.message if status.fault else None,
        alerts=status.alerts,
        reference_age_s=_whole(machine.reference.age_s()),
        check=status.check,
        check_age_s=_whole(upkeep.chart.age_s(clock)),
        abnormal_share=upkeep.abnormal_share,
        last_seq=recorder.journal.last_seq,
        version=_version(),
        bundles={name: assay.bundle.sha256 for name, assay in assays.items()},
        rules=shelf.index.current.rules,
        runtimes={name: graph_name(assay.runner.graph) for name, assay in assays.items()},
        instrument=seen.instrument,
        spectrometer=seen.serial,
        corrections=shelf.corrections(config.milk, seen.serial),
        clock_synced=clock.synced(),
        simulated=config.simulated,
    )
    with suppress(OSError):
        report.disk_free_bytes = recorder.free_bytes()
    with suppress(OSError, ValueError):
        report.temperature_c = int(_PROCESSOR_TEMPERATURE.read_text()) / 1000
    return report


def self_test(
    config: UnitConfig, devices: Devices, recorder: Recorder, upkeep: Upkeep
) -> dict[str, str]:
    """Reach each instrument, and have each bundle give its known answers again."""
    tests: dict[str, Callable[[], None]] = {
        "journal": recorder.require_sound,
        **{part: device.connect for part, device in devices.attached().items()},
        "installed": upkeep.restock,
    }
    parts = {part: _outcome(test) for part, test in tests.items()}
    for assay in upkeep.shelf.assays.values():
        runner, cache_dir = assay.runner, config.data_dir / CACHE
        test = partial(proven, assay.bundle, runner.graph, runner.threads, cache_dir)
        parts[f"bundle {assay.manifest.name}"] = _outcome(test)
    return parts | {"check sample": upkeep.chart.failure or "ok"}


def _outcome(test: Callable[[], object]) -> str:
    try:
        test()
    except LactoscreenError as error:
        return str(error)
    return "ok"


def _whole(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds)


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("lactoscreen")
