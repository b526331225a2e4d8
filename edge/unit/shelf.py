"""The installed bundles and rules, loaded and ready to judge."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from edge.core.bundle import Bundle
from edge.core.errors import DeviceError, InputError
from edge.core.manifest import Quantity, SpectrumInput
from edge.core.reading import Micrograph
from edge.core.wording import _
from edge.runtimes import Runner
from edge.screening.assay import Assay
from edge.screening.rules import Rules
from edge.screening.screener import Screener
from edge.store.installed import ANY_MILK, Index, Installed, milk_key
from edge.unit.fitting import runner_for

Corrections = dict[str, tuple[float, float]]


class BundleFault(DeviceError):
    """An installed file that does not work."""

    code = "bundle"


@dataclass(frozen=True)
class Shelf:
    """One revision of what is installed. The loop changes shelves only between samples."""

    revision: tuple[int, int] | None = None
    index: Index = field(default_factory=Index)
    assays: dict[str, Assay] = field(default_factory=dict)  # by SHA-256
    rules: dict[str, Rules] = field(default_factory=dict)  # by "name@version"

    def reloaded(self, installed: Installed, data_dir: Path, vetted: dict[str, Runner]) -> "Shelf":
        """The present revision. Raises `BundleFault` if any part of it does not work."""
        assays = {}
        try:
            revision, index = installed.revision(), installed.index()
            for sha256 in (slot.sha256 for slot in index.current.bundles):
                if not (assay := self.assays.get(sha256)):
                    bundle = installed.bundle(sha256)
                    assay = Assay(bundle, vetted.pop(sha256, None) or runner_for(bundle, data_dir))
                assays[sha256] = assay
            rules = {version: installed.rules(version) for version in index.current.rules.values()}
        except (InputError, OSError) as error:
            text = _("An installed file does not work: {why}. Install it again, or roll back.")
            raise BundleFault(text.format(why=error)) from error
        return Shelf(revision, index, assays, rules)

    def screener(self, milk: str, serial: str | None, rules: Rules | None = None) -> Screener:
        """For one milk type on one spectrometer; by its installed rules unless given others."""
        selection, corrections = self.index.current, self.corrections(milk, serial)
        assays = [self.assays[slot.sha256] for slot in selection.bundles_for(milk_key(milk))]
        return Screener(
            [_corrected(assay, corrections) for assay in assays],
            rules or self.rules.get(selection.rules_for(milk_key(milk)) or ""),
        )

    def corrections(self, milk: str, serial: str | None) -> Corrections:
        """By finding. One for this milk type comes before one for any."""
        return {
            correction.target: (correction.slope, correction.offset)
            for key in (ANY_MILK, milk_key(milk))
            for correction in self.index.corrections
            if (correction.serial, correction.milk) == (serial, key)
        }

    def preparation(self, usual_milk: str) -> dict[str, tuple[str, ...]]:
        """The steps for the dish, for each milk type that has a bundle."""
        selection = self.index.current
        milks = [milk_key(usual_milk), *(s.milk for s in selection.bundles), *selection.rules]
        steps = {}
        for milk in filter(None, milks):
            if slots := selection.bundles_for(milk):
                assays = [self.assays[slot.sha256] for slot in slots]
                steps[milk] = steps_for([a for a in assays if a.kind is not Micrograph])
        return steps


def steps_for(assays: Sequence[Assay]) -> tuple[str, ...]:
    """How these assays' bundles want the milk prepared."""
    manifests = [assay.manifest for assay in assays]
    said = [_(step) for manifest in manifests for step in manifest.preparation]
    if ranges := [m.temperature_c for m in manifests if m.temperature_c]:
        low, high = max(r[0] for r in ranges), min(r[1] for r in ranges)
        said.append(_("The milk must be at {low:g} to {high:g} °C.").format(low=low, high=high))
    return tuple(dict.fromkeys(said))


def _corrected(assay: Assay, corrections: Corrections) -> Assay:
    """The assay with the corrections in its quantities. Records still name the installed file."""
    manifest = assay.manifest
    if not corrections or not isinstance(manifest.input, SpectrumInput):
        return assay
    targets = []
    for target in manifest.targets:
        if isinstance(target, Quantity) and target.name in corrections:
            slope, offset = corrections[target.name]
            target = msgspec.structs.replace(
                target, slope=slope * target.slope, offset=slope * target.offset + offset
            )
        targets.append(target)
    manifest = msgspec.structs.replace(manifest, targets=tuple(targets))
    bundle: Bundle = replace(assay.bundle, manifest=manifest)
    return Assay(bundle, assay.runner)
