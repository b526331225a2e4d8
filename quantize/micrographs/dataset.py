"""Labelled micrographs, brought to one scale and sifted, ready for training."""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from edge.core.errors import InputError, UnusableReading
from edge.core.micrograph_input import MicrographInput
from edge.core.reading import Floats, Micrograph, Pixels
from edge.vision.fields import check_look, look_at, middle, prepare_field, size_at_scale
from quantize.data.splits import Indices, codes, linked_groups

MAX_CLASSES = 32  # of all targets together, as their power set counts them
MIN_SIDE_PX = 64

_SIDE_STEP_PX = 32  # what the attentive networks' windows need
_WINDOW_PX = 760
_COARSEST_RESCALED_UM = 0.55
# Shares of what nine training fields in ten exceed. Training blurs its crops about as far as this.
_STRUCTURE_SHARE, _FOCUS_SHARE = 0.3, 0.75
_FEW_FIELDS = 5  # too few to say what is usual for a class


@dataclass(frozen=True, eq=False)
class Field:
    """One picture. `labels` has a class for each target, "" where it is not known."""

    name: str
    micrograph: Micrograph
    sample: str
    group: str
    labels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FieldSet:
    """Fields at the scale of `spec`, cut down to their middles.

    `labels` is (fields, targets) of class numbers, -1 for unknown. `slides` numbers the sets of
    fields that are judged together: one sample, with one set of labels, under one microscope.
    `left_out` says, by name, why each other picture is not here.
    """

    spec: MicrographInput
    fields: list[Field]
    targets: list[str]
    classes: list[tuple[str, ...]]
    labels: Indices
    slides: Indices
    groups: Indices
    left_out: dict[str, str]

    def prepared(self, rows: Iterable[int]) -> Pixels:
        """These fields as a unit gives them to the graph."""
        return np.concatenate(
            [prepare_field(self.fields[row].micrograph, self.spec) for row in rows]
        )

    def batches(self, rows: Indices, size: int = 8) -> Iterator[Pixels]:
        return (self.prepared(rows[start : start + size]) for start in range(0, len(rows), size))

    def fingerprint(self) -> bytes:
        digest = hashlib.sha256(msgspec.json.encode(self.spec))
        for array in (self.labels, self.slides, self.groups):
            digest.update(array.tobytes())
        for field in self.fields:
            digest.update(field.micrograph.pixels[::16].tobytes())
        return digest.digest()


def gather(fields: Iterable[Field], targets: Sequence[str], pixel_um: float) -> FieldSet:
    """Rescale and sift `fields`, and learn from them how a unit must prepare its own.

    Pictures too coarse to hold the paper's texture keep their scale, and small ones make the
    network's input smaller.
    """
    spec = MicrographInput(pixel_um)
    if pixel_um > _COARSEST_RESCALED_UM:
        spec = MicrographInput(pixel_um, pixel_um)
    left_out: dict[str, str] = {}
    kept = _spooled(_windows(fields, spec, left_out))
    spec = _fitted(spec, kept)
    for field in kept:
        try:
            prepare_field(field.micrograph, spec)
        except UnusableReading as error:
            left_out[field.name] = str(error)
    kept = [field for field in kept if field.name not in left_out]
    left_out |= _copies(kept)
    kept = [field for field in kept if field.name not in left_out]
    left_out |= _unpaired(kept, targets)
    kept = [field for field in kept if field.name not in left_out]
    if not kept:
        raise _refusal("no picture can be used", left_out)

    classes = [
        tuple(sorted(set(column) - {""})) for column in zip(*(f.labels for f in kept), strict=True)
    ]
    _check_classes(targets, classes, left_out)
    labels = np.array(
        [
            [
                names.index(label) if label else -1
                for names, label in zip(classes, f.labels, strict=True)
            ]
            for f in kept
        ]
    )
    slides = codes([(f.sample, f.labels, f.micrograph.serial) for f in kept])
    labelled = slides[(labels >= 0).any(axis=1)]
    usual_fields = int(np.median(np.unique(labelled, return_counts=True)[1]))
    spec = msgspec.structs.replace(spec, fields=min(spec.fields, usual_fields))
    groups = linked_groups([f.sample for f in kept], [f.group for f in kept])
    return FieldSet(spec, kept, list(targets), classes, labels, slides, groups, left_out)


def _windows(
    fields: Iterable[Field], spec: MicrographInput, left_out: dict[str, str]
) -> Iterator[Field]:
    """The middle of each field, somewhat larger than the network's input, at its scale."""
    usable = 0
    for field in fields:
        source = field.micrograph
        height, width = (min(_WINDOW_PX, n) for n in size_at_scale(source, spec))
        if min(height, width) < MIN_SIDE_PX:
            left_out[field.name] = (
                f"It is less than {MIN_SIDE_PX} pixels across at {spec.pixel_um:g} µm a pixel."
                " Check --pixel-um, or take a larger field."
            )
            continue
        try:
            pixels = middle(source, spec, height, width)
        except UnusableReading as error:
            left_out[field.name] = str(error)
            continue
        usable += 1
        yield replace(field, micrograph=replace(source, pixels=pixels, pixel_um=spec.pixel_um))
    if not usable:
        raise _refusal("no picture can be used", left_out)


def _spooled(fields: Iterable[Field]) -> list[Field]:
    """The same fields with their pixels on disk: the paper's 25,000 would fill any memory."""
    places = []
    with tempfile.TemporaryFile() as spool:
        for field in fields:
            pixels = field.micrograph.pixels
            bare = replace(field, micrograph=replace(field.micrograph, pixels=pixels[:0].copy()))
            places.append((bare, spool.tell(), pixels.shape))
            spool.write(pixels.tobytes())
        spool.flush()
        whole = np.memmap(spool, mode="r")
    return [
        replace(
            f, micrograph=replace(f.micrograph, pixels=np.ndarray(shape, np.uint8, whole, start))
        )
        for f, start, shape in places
    ]


def _fitted(spec: MicrographInput, fields: Sequence[Field]) -> MicrographInput:
    """`spec` with the side that the fields allow, each microscope's contrast, and a focus limit."""
    sides = np.array([min(field.micrograph.pixels.shape[:2]) for field in fields])
    smallest = int(sides[sides >= np.median(sides) / 2].min())  # a stray thumbnail sets nothing
    side_px = min(spec.side_px, smallest // _SIDE_STEP_PX * _SIDE_STEP_PX)
    contrasts, details = defaultdict(list), defaultdict(list)
    for field in fields:
        try:
            look = look_at(middle(field.micrograph, spec, side_px, side_px, gray=True))
            check_look(look, spec)
        except UnusableReading:
            continue
        contrasts[field.micrograph.serial or ""].append(look.contrast)
        for kind in (None, *enumerate(field.labels)):
            details[kind].append((look.structure, look.focus))
    # The smoothest class sets the limits: its texture must not be taken for a fault.
    limits = [_limits(each) for each in details.values() if len(each) >= _FEW_FIELDS]
    structure, focus = np.min(limits or [np.zeros(2)], axis=0).tolist()
    return msgspec.structs.replace(
        spec,
        side_px=side_px,
        contrast={name: float(np.median(values)) for name, values in contrasts.items()},
        min_structure=structure,
        min_focus=focus,
    )


def _limits(details: Sequence[tuple[float, float]]) -> Floats:
    """The least structure and focus to accept: lower, the more that sound fields differ."""
    low, usual = np.quantile(details, [0.1, 0.5], axis=0)
    spread = low / np.maximum(usual, 1e-9)
    limits: Floats = low * np.minimum((_STRUCTURE_SHARE, _FOCUS_SHARE), spread**2)
    return limits


def _copies(fields: Sequence[Field]) -> dict[str, str]:
    """Pictures that repeat an earlier one: a network could be tested on what it has learnt."""
    first: dict[bytes, str] = {}
    originals = {
        f.name: first.setdefault(hashlib.sha256(f.micrograph.pixels.tobytes()).digest(), f.name)
        for f in fields
    }
    return {name: f"It is a copy of {other}." for name, other in originals.items() if other != name}


def _unpaired(fields: Sequence[Field], targets: Sequence[str]) -> dict[str, str]:
    """Where most groups hold several classes of a target, the fields of those that hold one.

    A network could recognise such a group, and learn its class instead of the treatment's marks.
    A class that would be left in too few groups to train and test it keeps all its fields.
    """
    reasons: dict[str, str] = {}
    for column, target in enumerate(targets):
        found = defaultdict(set)
        for field in fields:
            if field.labels[column]:
                found[field.group].add(field.labels[column])
        lone = {group for group, classes in found.items() if len(classes) == 1}
        if len(lone) < len(found) / 2:
            reasons |= {
                field.name: f"Unpaired: {field.group} has only one class of {target}."
                for field in fields
                if field.group in lone and field.labels[column]
            }
    remaining = defaultdict(set)
    for field in fields:
        if field.name not in reasons:
            for kind in enumerate(field.labels):
                remaining[kind].add(field.group)
    return {
        field.name: reasons[field.name]
        for field in fields
        if field.name in reasons
        and all(len(remaining[kind]) > 1 for kind in enumerate(field.labels) if kind[1])
    }


def _check_classes(
    targets: Sequence[str], classes: Sequence[tuple[str, ...]], left_out: dict[str, str]
) -> None:
    for target, names in zip(targets, classes, strict=True):
        if len(names) < 2:
            raise _refusal(
                f"{target} needs two classes or more among the usable pictures", left_out
            )
    if np.prod([float(len(names)) for names in classes]) > MAX_CLASSES:
        raise InputError(
            f"{', '.join(targets)} would make more than {MAX_CLASSES} classes;"
            " a target must be a column of classes, such as yes and no"
        )


def _refusal(fault: str, left_out: dict[str, str]) -> InputError:
    reasons = [f"; {name}: {reason}" for name, reason in left_out.items()]
    return InputError(fault + "".join(reasons[:1]))
