"""The bundles, rules and corrections that a unit judges with.

Files are kept under their SHA-256 and never removed, because old records name them. One small
file says which are in use, and replacing it is the moment of an install.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from edge.core.atomic import write_atomically
from edge.core.bundle import SUFFIX, Bundle
from edge.core.errors import DeviceError, InputError
from edge.files.settings import parse_toml
from edge.screening.rules import Rules
from edge.store.lock import locked

FOLDER = "installed"
ANY_MILK = ""
_STEPS_BACK = 20


class Slot(msgspec.Struct, frozen=True):
    """A bundle in use, and the milk that it is used for."""

    name: str
    sha256: str
    kind: str
    milk: str
    targets: frozenset[str]

    def overlaps(self, other: "Slot") -> bool:
        return self.kind == other.kind and bool(self.targets & other.targets)


class Selection(msgspec.Struct, frozen=True):
    """`rules` holds a "name@version" by milk type."""

    bundles: tuple[Slot, ...] = ()
    rules: dict[str, str] = {}

    def bundles_for(self, milk: str) -> list[Slot]:
        """Those for this milk, and those for any milk that none of them replaces."""
        own = [slot for slot in self.bundles if slot.milk == milk != ANY_MILK]
        general = [slot for slot in self.bundles if slot.milk == ANY_MILK]
        return own + [slot for slot in general if not any(map(slot.overlaps, own))]

    def rules_for(self, milk: str) -> str | None:
        return self.rules.get(milk) or self.rules.get(ANY_MILK)


class Correction(msgspec.Struct, frozen=True):
    """On this spectrometer, a finding is `slope` times the bundle's value plus `offset`."""

    serial: str
    target: str
    milk: str = ANY_MILK
    slope: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        if not (0.5 <= self.slope <= 2 and abs(self.offset) <= 100):
            raise InputError("a correction needs a slope of 0.5 to 2 and an offset within 100")


class Step(msgspec.Struct):
    """What an install replaced: always the selection, and the corrections if it changed them."""

    selection: Selection
    corrections: list[Correction] | None = None


class Index(msgspec.Struct):
    current: Selection = Selection()
    earlier: list[Step] = []
    corrections: list[Correction] = []
    rules_sha256: dict[str, str] = {}


class Installed:
    """Safe in any thread or process."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index = folder / "index.json"

    def index(self) -> Index:
        try:
            return msgspec.json.decode(self._index.read_bytes(), type=Index)
        except FileNotFoundError:
            return Index()
        except msgspec.DecodeError as error:
            raise DeviceError(
                f"{self._index} is damaged ({error}); remove it and install again"
            ) from error

    def selection(self) -> Selection:
        return self.index().current

    def revision(self) -> tuple[int, int]:
        """Something cheap that differs after any change."""
        try:
            stat = self._index.stat()
        except FileNotFoundError:
            return 0, 0
        return stat.st_ino, stat.st_mtime_ns

    def add_bundle(
        self, bundle: Bundle, milk: str | None = None, corrections: Sequence[Correction] = ()
    ) -> None:
        """Use `bundle` in place of those for the same milk and reading that share a target.

        Corrections stay, except those that `corrections` replace and, if the bundle was itself
        fitted to one spectrometer, those that it makes needless.
        """
        manifest = bundle.manifest
        if milk and manifest.milk and milk_key(milk) != milk_key(manifest.milk):
            raise InputError(f"bundle {manifest.name} is for {manifest.milk} milk, not {milk}")
        slot = Slot(
            manifest.name,
            bundle.sha256,
            str(manifest.input.__struct_config__.tag),
            milk_key(milk or manifest.milk),
            frozenset(target.name for target in manifest.targets),
        )
        with self._changing() as index:
            bundle.save(self._folder / f"{bundle.sha256}{SUFFIX}")
            slots, lasting = index.current.bundles, index.corrections
            if slot not in slots:
                slots = (*(s for s in slots if s.milk != slot.milk or not s.overlaps(slot)), slot)
                lasting = [
                    c
                    for c in lasting
                    if c.serial != manifest.serial
                    or c.target not in slot.targets
                    or c.milk not in (slot.milk, ANY_MILK)
                ]
            _select(index, Selection(slots, index.current.rules), _with(lasting, corrections))

    def remove_bundle(self, name: str) -> None:
        with self._changing() as index:
            kept = tuple(slot for slot in index.current.bundles if slot.name != name)
            if kept == index.current.bundles:
                raise InputError(f"no bundle named {name} is in use")
            _select(index, Selection(kept, index.current.rules))

    def keep_rules(self, content: bytes, origin: str) -> Rules:
        """Keep a copy of rules for the records that will name them, without selecting them."""
        rules = parse_toml(content, Path(origin), Rules)
        version, sha256 = version_of(rules), hashlib.sha256(content).hexdigest()
        path = self._folder / f"{sha256}.toml"
        kept = self.index().rules_sha256.get(version)
        if kept == sha256 and path.exists() and path.read_bytes() == content:
            return rules
        if kept not in (None, sha256) and self.rules(version) != rules:
            raise InputError(
                f"{origin}: other rules were installed as {version}, and records name them so; "
                "give these a new version"
            )
        with self._changing() as index:
            write_atomically(path, content)
            index.rules_sha256[version] = sha256
        return rules

    def add_rules(
        self, content: bytes, milk: str | None = None, origin: str = "the rules"
    ) -> Rules:
        """Use these rules for one milk type, or for all that have none of their own."""
        rules = self.keep_rules(content, origin)
        with self._changing() as index:
            chosen = index.current.rules | {milk_key(milk): version_of(rules)}
            _select(index, Selection(index.current.bundles, chosen))
        return rules

    def roll_back(self) -> None:
        """Undo the last install or removal."""
        with self._changing() as index:
            if not index.earlier or (
                index.current.bundles and not index.earlier[-1].selection.bundles
            ):
                raise InputError("there is no earlier version to go back to")
            step = index.earlier.pop()
            index.current = step.selection
            if step.corrections is not None:
                index.corrections = step.corrections

    def correct(self, correction: Correction) -> None:
        """Replace any correction of the same spectrometer, target and milk."""
        with self._changing() as index:
            index.corrections = _with(index.corrections, [correction])

    def bundle(self, sha256: str) -> Bundle:
        """Any bundle that was ever installed, by the start of its SHA-256."""
        for path in self._folder.glob(f"*{SUFFIX}"):
            if path.stem.startswith(sha256):
                bundle = Bundle.parse(path.read_bytes(), str(path))
                if bundle.sha256 != path.stem:
                    raise InputError(f"{path} is damaged")
                return bundle
        raise InputError(f"bundle {sha256} is not on this unit")

    def rules_file(self, version: str) -> bytes:
        """Any rules that were ever used, by "name@version"."""
        sha256 = self.index().rules_sha256.get(version)
        path = self._folder / f"{sha256}.toml"
        if not path.exists() or hashlib.sha256(content := path.read_bytes()).hexdigest() != sha256:
            raise InputError(f"rules {version} are not on this unit, or are damaged")
        return content

    def rules(self, version: str) -> Rules:
        return parse_toml(self.rules_file(version), Path(version), Rules)

    @contextmanager
    def _changing(self) -> Iterator[Index]:
        try:
            with locked(self._folder, wait=True):
                for leftover in self._folder.glob(".*.part"):
                    leftover.unlink()
                index = self.index()
                yield index
                write_atomically(self._index, msgspec.json.encode(index, order="deterministic"))
        except OSError as error:
            raise DeviceError(f"nothing was installed: {error}") from error


def milk_key(milk: str | None) -> str:
    return (milk or ANY_MILK).strip().casefold()


def version_of(rules: Rules) -> str:
    return f"{rules.name}@{rules.version}"


def _with(old: Sequence[Correction], new: Sequence[Correction]) -> list[Correction]:
    return list({(c.serial, c.target, c.milk): c for c in (*old, *new)}.values())


def _select(
    index: Index, selection: Selection, corrections: list[Correction] | None = None
) -> None:
    step = Step(index.current)
    if corrections is not None and corrections != index.corrections:
        step.corrections, index.corrections = index.corrections, corrections
    if step != Step(selection):
        index.earlier = [*index.earlier, step][-_STEPS_BACK:]
        index.current = selection
