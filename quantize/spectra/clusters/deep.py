"""Deep clustering: a VAE, DEC (Xie, Girshick and Farhadi, 2016) and GAF-ConvDuc."""

import warnings
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge.core.reading import Floats
from quantize.data.progress import Progress, portion
from quantize.spectra.clusters.network import decoder, encoder
from quantize.spectra.clusters.partitions import centres_of, kmeans

_BATCH = 64
_RATE = 1e-3
_KL_WEIGHT = 0.1  # β
_MARGIN_WEIGHT = 0.1  # γ
_FIRST_MARGIN = 0.5  # m₀
_MARGIN_GROWTH = 0.5  # α
_RETARGET_STEPS = 50


def soft_assignment(points: Tensor, centres: Tensor) -> Tensor:
    """Q: Student's t with one degree of freedom, (points, clusters)."""
    closeness = 1 / (1 + (points[:, None] - centres).square().sum(2))
    return closeness / closeness.sum(1, keepdim=True)


def target_distribution(soft: Tensor) -> Tensor:
    """P: Q squared, and weighed against large clusters."""
    weights = soft.square() / soft.sum(0)
    return weights / weights.sum(1, keepdim=True)


def margin_loss(points: Tensor, labels: Tensor) -> Tensor:
    """Pairs within a cluster should be nearer than a margin, and all others farther.

    The paper's equation 9 has no lower bound, and its hinge has the wrong sign. Here distances
    are shares of the mean distance between clusters, which takes the place of its second term,
    and the margin is wider while the clusters are loose.
    """
    first, second = torch.triu_indices(len(points), len(points), 1)
    same, distances = labels[first] == labels[second], torch.pdist(points)
    if same.all() or not same.any():
        return points.new_zeros(())
    distances = distances / distances[~same].mean().clamp(min=1e-12)
    within, between = distances[same], distances[~same]
    margin = _FIRST_MARGIN + _MARGIN_GROWTH * within.mean().detach()
    return (
        within.square().mean() + (within - margin).relu().mean() + (margin - between).relu().mean()
    )


def train_vae(series: Tensor, dim: int, steps: int, on_progress: Progress) -> nn.Sequential:
    """The encoder, to the posterior's mean, of a variational autoencoder."""
    encode, spread = (encoder("dense", series.shape[1:], dim) for _ in range(2))
    decode = decoder("dense", series.shape[1:], dim)

    def loss(rows: Tensor, _: int) -> Tensor:
        mean, log_variance = encode(series[rows]), spread(series[rows]).clamp(max=10)
        drawn = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        divergence = mean.square() + log_variance.exp() - log_variance - 1
        total: Tensor = (decode(drawn) - series[rows]).square().sum() + divergence.sum()
        return total / len(rows)

    _descend(
        nn.ModuleList([encode, spread, decode]).parameters(), loss, len(series), steps, on_progress
    )
    return encode


def train_embedding(
    pictures: Tensor,
    dim: int,
    count: int,
    steps: int,
    seed: int,
    on_progress: Progress,
    *,
    convduc: bool,
) -> tuple[nn.Sequential, Floats]:
    """An encoder and its cluster centres.

    DEC starts from K-means and follows the KL loss alone. GAF-ConvDuc starts from K-means++ on a
    UMAP of the embedding, and adds the reconstruction and margin losses.
    """
    encode, decode = (build("conv", pictures.shape[1:], dim) for build in (encoder, decoder))
    weights = [*encode.parameters(), *decode.parameters()]

    def reconstruction(rows: Tensor, _: int) -> Tensor:
        return functional.mse_loss(decode(encode(pictures[rows])), pictures[rows])

    _descend(weights, reconstruction, len(pictures), steps, portion(on_progress, 0, 0.5))
    on_progress(0.5, "finding the first centres")
    points = encode(pictures).detach().double().numpy()
    mapped = _umap(points, count, seed) if convduc else points
    labels = kmeans(mapped, count, seed).assign(mapped)
    first = centres_of(points, labels)
    # Student's t has a fixed width, so it is given distances in the clusters' own radius.
    squares = np.sum((points[:, None] - first) ** 2, axis=2).min(axis=1)
    radius = float(np.sqrt(squares.mean() + 1e-6 * points.var(axis=0).sum()))
    centres = nn.Parameter(torch.tensor(first / radius, dtype=torch.float32))
    target = torch.empty(len(pictures), len(first))

    def joint(rows: Tensor, step: int) -> Tensor:
        if step % _RETARGET_STEPS == 0:
            with torch.no_grad():
                target[:] = target_distribution(soft_assignment(encode(pictures) / radius, centres))
        embedded = encode(pictures[rows])
        soft = soft_assignment(embedded / radius, centres)
        divergence = functional.kl_div(soft.log(), target[rows], reduction="batchmean")
        if not convduc:
            return divergence
        return (
            functional.mse_loss(decode(embedded), pictures[rows])
            + _KL_WEIGHT * divergence
            + _MARGIN_WEIGHT * margin_loss(embedded, target[rows].argmax(1))
        )

    _descend([*weights, centres], joint, len(pictures), steps // 2, portion(on_progress, 0.7, 1))
    return encode, centres.detach().double().numpy() * radius


def _umap(points: Floats, count: int, seed: int) -> Floats:
    threads = torch.get_num_threads()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About TensorFlow's absence, and a seed's cost in threads.
        from umap.umap_ import UMAP

        neighbours = int(np.clip(len(points) // count // 2, 3, 15))
        mapping = UMAP(neighbours, min_dist=0.0, n_epochs=200, init="pca", random_state=seed)
        mapped: Floats = mapping.fit_transform(points)
    torch.set_num_threads(threads)  # UMAP sets OpenMP, which torch shares, to every core
    return mapped.astype(float)


def _descend(
    parameters: Iterable[Tensor],
    loss: Callable[[Tensor, int], Tensor],
    rows: int,
    steps: int,
    on_progress: Progress,
) -> None:
    optimiser = torch.optim.Adam(parameters, _RATE, fused=True)
    for step in range(steps):
        on_progress(step / steps, "training the network")
        optimiser.zero_grad()
        loss(torch.randperm(rows)[:_BATCH], step).backward()
        optimiser.step()
