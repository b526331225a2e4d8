"""Fitting one network: balanced batches, growing epochs, early stopping, and resuming."""

import copy
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor

from edge.core.atomic import write_atomically
from edge.core.reading import Floats
from quantize.data.progress import Progress, silent
from quantize.data.splits import Indices, codes, first_rows
from quantize.micrographs.architectures import COMPACT
from quantize.micrographs.augment import Crops
from quantize.micrographs.dataset import FieldSet
from quantize.micrographs.judging import answers
from quantize.micrographs.loss import distillation_loss, gini_loss
from quantize.micrographs.networks import FieldNetwork, build_network
from quantize.micrographs.recipe import BATCH, PATIENCE, Recipe
from quantize.micrographs.texture import TextureNet

_PIXELS_AT_ONCE = 2**21  # a batch of larger crops is accumulated in parts
_AVERAGE_DECAY = 0.98
_MAX_UNLABELLED = 0.25  # of a batch
_WHOLE_FIELDS = (384, 2048)  # the fewest and most from which the head and distance are fitted

_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Fit:
    """A trained network, the epochs that it had, and each epoch's loss and validation HAR₅."""

    network: FieldNetwork
    epochs: int
    losses: list[float]
    scores: list[float]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def share_cores(recipe: Recipe) -> None:
    """Drawing crops is half the compact network's work, so it gets a core to itself."""
    cv2.setNumThreads(1)
    if recipe.arch == COMPACT and not recipe.teacher:
        torch.set_num_threads(max(1, torch.get_num_threads() - 1))


def network_options(data: FieldSet, recipe: Recipe) -> dict[str, Any]:
    """What `build_network` needs to make the network again."""
    return {
        "arch": recipe.arch,
        "sizes": [len(classes) for classes in data.classes],
        "side_px": data.spec.side_px,
        "power_set": recipe.power_set,
    }


def predict(network: FieldNetwork, data: FieldSet, rows: Indices) -> Floats:
    """The network's output rows for whole fields."""
    device = network.head.weight.device
    with torch.no_grad():
        outputs = [network(torch.from_numpy(batch).to(device)) for batch in data.batches(rows)]
    return torch.cat(outputs).cpu().numpy()


def balanced_odds(data: FieldSet, rows: Indices) -> Floats:
    """Each row's chance of being drawn: even over label combinations, then over their slides."""
    categories, slides = codes(list(map(tuple, data.labels[rows]))), codes(data.slides[rows])
    slides_in = np.bincount(categories[first_rows(slides)])
    odds = 1 / (slides_in[categories] * np.bincount(slides)[slides])
    unknown = (data.labels[rows] < 0).all(axis=1)
    odds[~unknown] /= odds[~unknown].sum()
    share = min(float(unknown.mean()), _MAX_UNLABELLED)
    return np.where(unknown, share * odds, (1 - share) * odds)


def fit_network(
    data: FieldSet,
    recipe: Recipe,
    rows: Indices,
    validation: Indices | None,
    checkpoint: Path,
    *,
    teacher: FieldNetwork | None = None,
    on_progress: Progress = silent,
) -> Fit:
    """Train on `rows`, and keep the last epoch that did best on `validation`, if there is any.

    `checkpoint` is written after each epoch. Going on from it gives the same network as never
    having stopped.
    """
    trainer = _Trainer(data, recipe, rows, teacher)
    losses: list[float] = []
    scores: list[float] = []
    if checkpoint.exists():
        saved = torch.load(checkpoint, best_device(), weights_only=True)
        losses, scores = saved["losses"], saved["scores"]
        for name, part in trainer.parts().items():
            part.load_state_dict(saved[name])
    steps = np.cumsum([0, *map(recipe.steps, range(recipe.max_epochs))])
    while (epoch := len(scores)) < recipe.max_epochs and epoch - _best_epoch(scores) < PATIENCE:
        seen = []
        for step, loss in enumerate(trainer.epoch(epoch, int(steps[epoch])), steps[epoch] + 1):
            seen.append(loss)
            on_progress(step / steps[-1], f"epoch {epoch + 1}")
        losses.append(float(np.mean(seen)))
        scores.append(0.0 if validation is None else _score(trainer.average, data, validation))
        if _best_epoch(scores) == len(scores):
            trainer.best.load_state_dict(trainer.average.state_dict())
        state = {name: part.state_dict() for name, part in trainer.parts().items()}
        torch.save({**state, "losses": losses, "scores": scores}, content := io.BytesIO())
        write_atomically(checkpoint, content.getvalue())
    seen_rows = rows if validation is None else np.r_[rows, validation]
    return Fit(trainer.finished(seen_rows), _best_epoch(scores), losses, scores)


class _Trainer:
    """A network in training, the running average of its weights, and the best average so far."""

    def __init__(
        self, data: FieldSet, recipe: Recipe, rows: Indices, teacher: FieldNetwork | None
    ) -> None:
        self._data, self._recipe, self._rows = data, recipe, rows
        self._crops, self._odds = Crops(data), balanced_odds(data, rows)
        self._device = best_device()
        self._teacher = teacher and teacher.to(self._device)
        torch.manual_seed(recipe.seed)
        pretrained = recipe.arch in recipe.pretrained
        self.network = build_network(**network_options(data, recipe), pretrained=pretrained)
        self.network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average, self.best = (copy.deepcopy(self.network).eval() for _ in range(2))
        self.optimiser = torch.optim.Adam(self.network.parameters(), recipe.rate(), fused=True)

    def parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("network", "average", "best", "optimiser")}

    def epoch(self, number: int, steps_before: int) -> Iterator[float]:
        """Take the epoch's steps, yielding the loss of each."""
        rng = np.random.default_rng([self._recipe.seed, number])
        torch.manual_seed(int(rng.integers(2**31)))
        crop_px = self._recipe.crop_px or self._data.spec.side_px
        size = min(BATCH, self._recipe.epoch_crops or BATCH)
        parts = min(size // 2, -(-size * crop_px**2 // _PIXELS_AT_ONCE))
        batches = (
            rng.choice(self._rows, size, p=self._odds) for _ in range(self._recipe.steps(number))
        )
        drawn = _ahead((rows, self._draw(rows, crop_px, rng)) for rows in batches)
        for step, (rows, levels) in enumerate(drawn, steps_before):
            self.optimiser.zero_grad()
            total = 0.0
            for part in zip(
                levels.tensor_split(parts), self._labels(rows).tensor_split(parts), strict=True
            ):
                loss = self._loss(*part) / size
                loss.backward()
                total += loss.item()
            self.optimiser.step()
            self._update_average(min(_AVERAGE_DECAY, step / (step + 8)))
            yield total

    def finished(self, rows: Indices) -> FieldNetwork:
        """The best network, on the CPU, with its head and distance fitted to whole fields."""
        rng, side_px = np.random.default_rng(self._recipe.seed), self._data.spec.side_px
        count = min(int(np.clip(len(rows), *_WHOLE_FIELDS)), self._recipe.epoch_crops or 0)
        rows = np.resize(rng.permutation(rows), max(count, 2))
        if isinstance(self.best.backbone, TextureNet):
            self.best.backbone.round_weights()
        with torch.no_grad():
            parts = np.array_split(rows, -(-len(rows) // 4))
            drawn = _ahead(self._draw(part, side_px, rng) for part in parts)
            found = [self.best.backbone(levels) for levels in drawn]
        features, network = torch.cat(found).cpu(), self.best.cpu()
        if self._recipe.crop_px != side_px:
            network.refit_head(features, self._labels(rows).cpu(), len(set(rows)))
        network.distance.fit(features)
        return network

    def _loss(self, levels: Tensor, labels: Tensor) -> Tensor:
        logits = self._logits(self.network, levels)
        losses = list(map(gini_loss, logits, self.network.head_targets(labels)))
        if self._teacher:
            with torch.no_grad():
                taught = self._logits(self._teacher, levels)
            losses += map(distillation_loss, logits, taught)
        return torch.stack(losses).sum()

    def _logits(self, network: FieldNetwork, levels: Tensor) -> list[Tensor]:
        with torch.autocast(self._device.type, torch.bfloat16, has_bfloat16(self._device)):
            features = network.backbone(levels)
        return network.head_logits(features.float())

    def _update_average(self, decay: float) -> None:
        """At a steady learning rate the weights jitter; their average does not."""
        pairs = zip(
            self.average.state_dict().values(), self.network.state_dict().values(), strict=True
        )
        for average, current in pairs:
            if average.is_floating_point():
                average.lerp_(current, 1 - decay)

    def _draw(self, rows: Indices, side_px: int, rng: np.random.Generator) -> Tensor:
        return torch.from_numpy(self._crops.draw(rows, side_px, rng)).to(self._device)

    def _labels(self, rows: Indices) -> Tensor:
        return torch.from_numpy(self._data.labels[rows]).to(self._device)


def _ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """The same items, each made on another thread while the one before is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def has_bfloat16(device: torch.device) -> bool:
    """Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _score(network: FieldNetwork, data: FieldSet, rows: Indices) -> float:
    """The lowest HAR₅ among the targets."""
    outputs = predict(network, data, rows)
    each = [answers(data, rows, outputs, target) for target in range(len(data.targets))]
    return min(part.in_sets(data.spec.fields).har() for part in each if len(part.truth))


def _best_epoch(scores: list[float]) -> int:
    """Counted from 1. Of equals, the last: a small validation set ties often."""
    return max(range(len(scores)), key=lambda epoch: (scores[epoch], epoch), default=-1) + 1
