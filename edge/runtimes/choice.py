"""Choosing which of a bundle's graphs to run on this machine."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from edge.core.atomic import write_atomically
from edge.core.bundle import Bundle
from edge.core.errors import DeviceError
from edge.core.manifest import Graph
from edge.runtimes.backend import Run, installation
from edge.runtimes.trial import graph_name, milliseconds, proven

# Below these, waking other cores costs more than they give.
_THREADED_MS = 2.0
_THREADED_BYTES = 2**20
_CPU_INFO = Path("/proc/cpuinfo")


@dataclass(frozen=True)
class Runner:
    """A graph that reproduced its bundle's known answers here, and why it was chosen."""

    graph: Graph
    run: Run
    why: str
    threads: int = 1


class _Choice(msgspec.Struct):
    machine: list[str | None]
    graph: Graph
    threads: int
    why: str


def choose_runner(bundle: Bundle, *, cache_dir: Path | None = None) -> Runner:
    """Raise `DeviceError` if no graph reproduces the bundle's known answers on this machine.

    With `cache_dir`, the fastest such graph is found once and remembered. Without it the
    bundle's own order decides, so that a short job starts at once and always gives one result.
    """
    if cache_dir is None:
        return _first(bundle)
    path, machine = cache_dir / f"{bundle.sha256[:32]}.json", _machine(bundle)
    with suppress(OSError, msgspec.DecodeError):  # a choice that no longer holds is made again
        choice = msgspec.json.decode(path.read_bytes(), type=_Choice)
        if choice.machine == machine and choice.graph in bundle.manifest.graphs:
            run = proven(bundle, choice.graph, choice.threads, cache_dir)
            return Runner(choice.graph, run, choice.why, choice.threads)
    runner = fastest_runner(bundle, cache_dir)
    with suppress(OSError):  # a full card must not stop a unit from starting
        choice = _Choice(machine, runner.graph, runner.threads, runner.why)
        write_atomically(path, msgspec.json.encode(choice))
    return runner


def fastest_runner(bundle: Bundle, cache_dir: Path | None) -> Runner:
    """Check and time every graph now. `why` gives the outcome for each."""
    row = bundle.known()[0][0]
    best: tuple[float, Graph, Run, int] | None = None
    notes = []
    for graph in bundle.manifest.graphs:
        for threads in sorted({1, 1 if graph.runtime == "tensorrt" else _cores()}):
            name = graph_name(graph) + (f" on {threads} threads" if threads > 1 else "")
            try:
                run = proven(bundle, graph, threads, cache_dir)
                ms = milliseconds(run, row)
            except DeviceError as error:
                notes.append(f"{name}: {error}")
                break
            notes.append(f"{name}: {ms:.3g} ms")
            if best is None or ms < best[0]:
                best = ms, graph, run, threads
            if ms < _THREADED_MS:
                break
    if best is None:
        raise _none_works(bundle, notes)
    _, graph, run, threads = best
    return Runner(graph, run, f"the fastest with the known answers ({'; '.join(notes)})", threads)


def _first(bundle: Bundle) -> Runner:
    notes = []
    for graph in sorted(bundle.manifest.graphs, key=lambda graph: graph.runtime != "onnxruntime"):
        threads = _cores() if len(bundle.content) > _THREADED_BYTES else 1
        try:
            run = proven(bundle, graph, threads, None)
        except DeviceError as error:
            notes.append(f"{graph_name(graph)}: {error}")
        else:
            why = "; ".join(["the first with the known answers", *notes])
            return Runner(graph, run, why, threads)
    raise _none_works(bundle, notes)


def _none_works(bundle: Bundle, notes: list[str]) -> DeviceError:
    return DeviceError(
        f"no graph of bundle {bundle.manifest.name} gives its known answers here "
        f"({'; '.join(notes) or 'it has none'})"
    )


def _cores() -> int:
    """All that this process may use, or fewer if OMP_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(limit))) if limit.isdecimal() else cores or 1


def _machine(bundle: Bundle) -> list[str | None]:
    """What a choice depends on. A card may be moved to another board, and a runtime updated."""
    text = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
    processor = set(re.findall(r"^(?:model name|Model|CPU part)\s*: (.*)", text, re.MULTILINE))
    runtimes = (installation(graph.runtime) for graph in bundle.manifest.graphs)
    return [*sorted(processor), str(_cores()), *runtimes]
