"""From a spectrum to a picture, an embedding and cluster logits, as one torch module."""

from typing import Any

import torch
from torch import Tensor, nn

from quantize.spectra.views import LN10

FILTERS = (16, 16, 32)
HIDDEN = 128
PATCH = 4  # the first convolution's kernel and stride; a picture's side is a multiple of it
_QUANTILES = 8


def gramian(series: Tensor, *, difference: bool) -> Tensor:
    """(n, side) to (n, side, side): sin(φi - φj) or cos(φi + φj), after Wang and Oates (2015).

    cos φ is the series scaled to -1..1. The angle sums expand into one matrix product.
    """
    above, below = series - series.amin(1, keepdim=True), series.amax(1, keepdim=True) - series
    span = (above + below).clamp(min=1e-30)
    cos, sin = (above - below) / span, 2 * ((above / span) * (below / span)).sqrt()
    left = [sin, -cos] if difference else [cos, -sin]
    return torch.stack(left, 2) @ torch.stack([cos, sin], 1)


def markov(series: Tensor, side: int) -> Tensor:
    """(n, k x side) to (n, side, side): the chance of a step from i's quantile to j's, pooled."""
    length = int(series.shape[1])
    ranks = [(length - 1) * step // _QUANTILES for step in range(1, _QUANTILES)]
    past = (series[:, :, None] > series.sort(1).values[:, None, ranks]).float()
    edge = torch.ones_like(past[:, :, :1])
    states = torch.cat([edge, past], 2) - torch.cat([past, 0 * edge], 2)
    steps = states[:, :-1].transpose(1, 2) @ states[:, 1:]
    pooled = states.reshape(-1, side, length // side, _QUANTILES).mean(2)
    return pooled @ (steps / steps.sum(2, keepdim=True).clamp(min=1)) @ pooled.transpose(1, 2)


def _in_form(values: Tensor, step: str, floor: float) -> Tensor:
    if step == "log":
        return values.clamp(min=floor).log()
    return (-LN10 * values).exp() if step == "power" else values


class Pictures(nn.Module):
    """Spectra to (n, 1, side, side) pictures or, with no `field`, to (n, length) series.

    The training scans' `mean` is taken off and the rest scaled: milk spectra are so alike that
    an autoencoder would otherwise learn the mean alone. Only a `scatter` correction picks
    `channels`; without one, `to_series` reads them all.
    """

    channels: Tensor
    slope: Tensor
    mean: Tensor
    gain: Tensor

    def __init__(
        self,
        form: tuple[str, float],
        channels: int,
        scatter: str,
        length: int,
        field: str,
        side: int,
    ) -> None:
        super().__init__()
        self.form, self.scatter, self.field, self.side = form, scatter, field, side
        self.to_series = nn.Linear(channels, length, bias=False).requires_grad_(False)
        self.register_buffer("channels", torch.arange(channels))
        self.register_buffer("slope", torch.zeros(channels, 1))
        self.register_buffer("mean", torch.zeros((1, side, side) if field else (length,)))
        self.register_buffer("gain", torch.ones(()))

    def forward(self, values: Tensor) -> Tensor:
        rows = _in_form(values, *self.form)
        if self.scatter != "none":
            rows = rows.index_select(1, self.channels)
        if self.scatter == "snv":
            rows = nn.functional.layer_norm(rows, [self.to_series.in_features], eps=1e-20)
        elif self.scatter == "msc":
            rows = rows / (rows @ self.slope)
        rows = self.to_series(rows)
        if self.field == "mtf":
            rows = markov(rows, self.side)[:, None]
        elif self.field:
            rows = gramian(rows, difference=self.field == "gadf")[:, None]
        return (rows - self.mean) * self.gain


class _Strips(nn.Module):
    """(n, 1, side, side) to (n, PATCH, side, side / PATCH): neighbours in a row become channels.

    A PATCH x 1 convolution of this is a PATCH x PATCH one of the picture, which int8 kernels
    would read a byte at a time.
    """

    def forward(self, pictures: Tensor) -> Tensor:
        side = int(pictures.shape[-1])
        return pictures.reshape(-1, side, side // PATCH, PATCH).permute(0, 3, 1, 2)


def encoder(kind: str, shape: tuple[int, ...], dim: int) -> nn.Sequential:
    """Pictures or series of `shape` to `dim` numbers: "conv", "dense" or "linear"."""
    size = torch.Size(shape).numel()
    if kind == "linear":
        return nn.Sequential(nn.Flatten(), nn.Linear(size, dim))
    if kind == "dense":
        return nn.Sequential(nn.Linear(size, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, dim))
    first, second, third = FILTERS
    return nn.Sequential(
        _Strips(), nn.Conv2d(PATCH, first, (PATCH, 1), (PATCH, 1)), nn.ReLU(),
        nn.Conv2d(first, second, 3, 2, 1), nn.ReLU(),
        nn.Conv2d(second, third, 3, 2, 1), nn.ReLU(),
        nn.Flatten(), nn.Linear(third * _sides(shape[-1])[2] ** 2, dim),
    )  # fmt: skip


def decoder(kind: str, shape: tuple[int, ...], dim: int) -> nn.Sequential:
    """The mirror of a "conv" or "dense" `encoder`."""
    if kind == "dense":
        return nn.Sequential(nn.Linear(dim, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, shape[0]))
    first, second, third = FILTERS
    large, middle, small = _sides(shape[-1])
    return nn.Sequential(
        nn.Linear(dim, third * small**2), nn.ReLU(), nn.Unflatten(1, (third, small, small)),
        nn.ConvTranspose2d(third, second, 3, 2, 1, 1 - middle % 2), nn.ReLU(),
        nn.ConvTranspose2d(second, first, 3, 2, 1, 1 - large % 2), nn.ReLU(),
        nn.ConvTranspose2d(first, 1, PATCH, PATCH),
    )  # fmt: skip


def _sides(side: int) -> tuple[int, int, int]:
    large = side // PATCH
    return large, (large + 1) // 2, (large + 3) // 4


class ClusterNetwork(nn.Module):
    """A bundle's whole graph: the classes' logits, then the abnormal-milk screen's distances.

    `members` lists the clusters of each class, where some share a name.
    """

    def __init__(
        self,
        pictures: dict[str, Any],
        kind: str,
        dim: int,
        clusters: int,
        screen_form: tuple[str, float],
        screen_shape: tuple[int, int, int],
        members: list[list[int]] | None = None,
    ) -> None:
        super().__init__()
        self.pictures = Pictures(**pictures)
        self.encoder = encoder(kind, self.pictures.mean.shape, dim)
        self.head = nn.Linear(dim, clusters)
        self.screen_form, self.members = screen_form, members
        channels, scores, distances = screen_shape
        self.to_scores = nn.Linear(channels, scores)
        self.to_distances = nn.Linear(scores, distances, bias=False)

    def forward(self, values: Tensor) -> Tensor:
        logits = self.head(self.encoder(self.pictures(values)))
        if self.members:
            logits = torch.stack([logits[:, own].amax(1) for own in self.members], 1)
        scores = self.to_scores(_in_form(values, *self.screen_form))
        return torch.cat([logits, self.to_distances(scores * scores)], 1)


def build_network(**options: Any) -> ClusterNetwork:
    return ClusterNetwork(**options)
