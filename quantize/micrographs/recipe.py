"""How a network is to be trained. Apart from the training, so that `--help` needs no torch."""

from dataclasses import dataclass, replace

from edge.core.errors import InputError
from quantize.micrographs.architectures import COMPACT, is_attentive

BATCH = 64
PATIENCE = 4
GROWTH = 2**0.25  # each epoch over the one before
MIN_CROP_PX = 120  # what one unit of the compact network's last layer sees

_MIN_STOCK_PX = 96
_COMPACT_CROP_PX = 184  # two by two of those units
_COMPACT_EPOCH_CROPS = (1536, 3072)  # four a field, between these, and never fewer than one
_COMPACT_RATE = 5e-3
_PRETRAINED_RATE = 1e-4  # the paper's
_SCRATCH_RATE = 1e-3


@dataclass(frozen=True)
class Recipe:
    """`None` leaves a choice to the architecture. `pretrained` names those whose weights to load.

    The first epoch has `epoch_crops` crops. There are `repeats` random splits.
    """

    arch: str = COMPACT
    teacher: str | None = None
    pretrained: tuple[str, ...] = ()
    power_set: bool | None = None
    crop_px: int | None = None
    learning_rate: float | None = None
    epoch_crops: int | None = None
    max_epochs: int = 8
    repeats: int = 6
    seed: int = 0

    def rate(self) -> float:
        usual = _PRETRAINED_RATE if self.arch in self.pretrained else _SCRATCH_RATE
        return self.learning_rate or (_COMPACT_RATE if self.arch == COMPACT else usual)

    def steps(self, epoch: int) -> int:
        return max(1, round((self.epoch_crops or 0) * GROWTH**epoch / BATCH))

    def settled(self, side_px: int, fields: int) -> "Recipe":
        """With the crop, the epoch and the kind of labels chosen, for `fields` of `side_px`."""
        attentive = is_attentive(self.arch) or is_attentive(self.teacher)
        if side_px < _MIN_STOCK_PX and (self.arch != COMPACT or self.teacher):
            raise InputError(
                f"pictures under {_MIN_STOCK_PX} pixels across are too small for timm's networks;"
                " leave out --arch and --teacher"
            )
        usual = side_px
        if self.arch == COMPACT and not attentive:
            # Less than the field, so that even small pictures give many different crops.
            usual = (
                _COMPACT_CROP_PX if side_px >= 2 * MIN_CROP_PX else min(MIN_CROP_PX, side_px - 8)
            )
        crop_px = min((self.crop_px or usual) // 8 * 8, side_px)
        if attentive and crop_px != side_px:
            raise InputError("maxvit and coatnet train on whole fields; leave out --crop-px")
        # On single labels, the paper's attentive networks collapsed to one answer.
        power_set = attentive if self.power_set is None else self.power_set
        fewest, most = _COMPACT_EPOCH_CROPS
        one_pass = max(fewest, min(4 * fields, most), fields) if self.arch == COMPACT else fields
        epoch_crops = self.epoch_crops or one_pass
        return replace(self, crop_px=crop_px, power_set=power_set, epoch_crops=epoch_crops)
