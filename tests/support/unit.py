"""Helpers for tests and benchmarks of a running unit."""

import itertools
import multiprocessing
import os
import random
import signal
import sys
import time
from contextlib import suppress

import msgspec

from edge.core.bundle import Bundle, load_bundle
from edge.core.record import Alert, Stamped
from edge.sim.milk import Milk
from edge.sim.rig import Rig
from edge.store import installed
from edge.store.journal import FILE, Journal


def variant(name="demo-spectra", /, **changes):
    """A shipped bundle with another manifest."""
    bundle = load_bundle(name)
    manifest = msgspec.structs.replace(bundle.manifest, **changes)
    return Bundle.pack(manifest, bundle.files(), *bundle.known())


def alerts(journal):
    entries = (stamped.entry for stamped in journal.find(kind="alert"))
    return [(entry.code, entry.cleared) for entry in entries if isinstance(entry, Alert)]


def when_prompted(rig, code, action):
    """Do `action` on the loop's thread, the first time that the prompt shows."""
    due = [action]
    rig.unit.watch(lambda s: due and s.prompt and s.prompt.code == code and due.pop()())


def _processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "onnxruntime"])
    return context


def _deliver_for_ever(data_dir, screen):
    with Rig(data_dir, rules="demo") as rig:
        rig.unit.watch(lambda s: s.result and screen.send_bytes(msgspec.json.encode(s.result)))
        for number in itertools.count():
            rig.deliver(Milk().watered(number % 3 * 12), supplier=str(number % 5))


def kill_at_random(data_dir, kills, seed):
    """SIGKILL a busy unit again and again. Returns the verdicts shown, and those then missing."""
    rng, shown = random.Random(seed), set()
    for _ in range(kills):
        screen, far_end = _processes().Pipe(duplex=False)
        unit = _processes().Process(target=_deliver_for_ever, args=(data_dir, far_end))
        unit.start()
        far_end.close()
        starting = rng.random() < 0.25
        for _ in range(0 if starting else rng.randrange(1, 30)):
            shown.add(screen.recv_bytes())
        time.sleep(rng.uniform(0, 0.2 if starting else 0.01))
        unit.kill()
        unit.join()
        assert unit.exitcode == -signal.SIGKILL
        with screen, suppress(EOFError):
            while True:
                shown.add(screen.recv_bytes())
    with Journal(data_dir / FILE) as journal:
        kept = list(journal.find())
        assert [stamped.seq for stamped in kept] == list(range(1, len(kept) + 1))
        assert all(journal.readings(stamped.seq) for stamped in journal.find(kind="result"))
    verdicts = [msgspec.json.decode(text, type=Stamped) for text in shown]
    return verdicts, [v for v in verdicts if kept[v.seq - 1 : v.seq] != [v]]


def _install_until(folder, content, lines):
    def count(frame, event, _arg):
        nonlocal lines
        if frame.f_code.co_name not in ("add_bundle", "_changing", "write_atomically"):
            return None
        lines -= event == "line"
        if lines < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return count

    bundle = Bundle.parse(content)
    sys.settrace(count)
    installed.Installed(folder).add_bundle(bundle)


def kill_install_after(folder, bundle, lines):
    """Install, with SIGKILL after that many lines of the work. False if it had finished by then."""
    child = _processes().Process(target=_install_until, args=(folder, bundle.content, lines))
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0
