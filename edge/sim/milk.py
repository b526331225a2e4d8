"""Simulated milk: cows that differ, milkings that vary, and what can be done to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

MINERALS_PCT = 0.72
_POOLED = ("fat_pct", "protein_pct", "lactose_pct", "minerals_pct", "globule_um", "yellowness")


@dataclass(frozen=True)
class Milk:
    """Percent by mass. `globule_um` is the volume-weighted mean diameter of the fat globules.

    `yellowness` (carotene) and `casein_scatter` (micelle size) are relative, about 1.
    """

    fat_pct: float = 4.0
    protein_pct: float = 3.35
    lactose_pct: float = 4.75
    minerals_pct: float = MINERALS_PCT
    globule_um: float = 4.0
    yellowness: float = 1.0
    casein_scatter: float = 1.0
    temperature_c: float = 20.0
    added_water_pct: float = 0.0
    centrifuged: bool = False
    frozen: bool = False

    @property
    def snf_pct(self) -> float:
        return self.protein_pct + self.lactose_pct + self.minerals_pct

    def watered(self, water_pct: float) -> "Milk":
        """This milk, made up with water so that `water_pct` of the mixture is added."""
        kept = 1 - water_pct / 100
        return replace(
            self._solids_times(kept),
            fat_pct=self.fat_pct * kept,
            added_water_pct=100 - (100 - self.added_water_pct) * kept,
        )

    def skimmed(self, fat_removed_pct: float) -> "Milk":
        """This milk less a share of its fat. The large globules rise first."""
        fat_pct = self.fat_pct * (1 - fat_removed_pct / 100)
        return replace(
            self._solids_times((100 - fat_pct) / (100 - self.fat_pct)),
            fat_pct=fat_pct,
            globule_um=self.globule_um * (1 - 0.004 * fat_removed_pct),
        )

    def packed(self, fat_pct: float) -> "Milk":
        """This milk as a dairy sells it: standardised to `fat_pct` and homogenised."""
        return replace(
            self._solids_times((100 - fat_pct) / (100 - self.fat_pct)),
            fat_pct=fat_pct,
            globule_um=0.2 * self.globule_um,
        )

    def _solids_times(self, factor: float) -> "Milk":
        return replace(
            self,
            protein_pct=self.protein_pct * factor,
            lactose_pct=self.lactose_pct * factor,
            minerals_pct=self.minerals_pct * factor,
        )


def random_cow(rng: np.random.Generator) -> Milk:
    """One cow's average milk. Rich milk is rich in both fat and protein."""
    richness = rng.normal()
    return Milk(
        fat_pct=4.0 * float(np.exp(0.08 * richness + 0.08 * rng.normal())),
        protein_pct=3.35 + 0.2 * richness + 0.2 * rng.normal(),
        lactose_pct=4.75 + 0.12 * rng.normal(),
        minerals_pct=MINERALS_PCT + 0.025 * rng.normal(),
        globule_um=4.0 * float(np.exp(0.04 * richness + 0.11 * rng.normal())),
        yellowness=float(np.exp(0.25 * rng.normal())),
        casein_scatter=float(np.exp(0.1 * rng.normal())),
    )


def milking(cow: Milk, rng: np.random.Generator) -> Milk:
    """One milking of `cow`. Fat varies far more from day to day than the other solids."""
    return replace(
        cow,
        fat_pct=cow.fat_pct * float(np.exp(0.12 * rng.normal())),
        protein_pct=cow.protein_pct + 0.11 * rng.normal(),
        lactose_pct=cow.lactose_pct + 0.08 * rng.normal(),
        globule_um=cow.globule_um * float(np.exp(0.04 * rng.normal())),
        temperature_c=20.0 + 2.0 * rng.normal(),
    )


def herd(rng: np.random.Generator, cows: int, like: Milk | None = None) -> Callable[[], Milk]:
    """A function that gives one day's pooled milk of a new herd, whose cows may be all `like`."""
    members = [like or random_cow(rng) for _ in range(cows)]

    def milk() -> Milk:
        day = [milking(cow, rng) for cow in members]
        means = {name: float(np.mean([getattr(one, name) for one in day])) for name in _POOLED}
        return Milk(**{**vars(day[0]), **means})

    return milk
