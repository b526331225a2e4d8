"""A whole network: from prepared fields to each target's logits and a distance from training."""

import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from edge.vision.fields import LEVELS_PER_SD, MID_GRAY
from quantize.micrographs.architectures import COMPACT, STOCK
from quantize.micrographs.texture import TextureNet

_COMPONENTS = 24
# Shares of the mean variance, added to all, so that no direction counts as perfectly steady.
_DISTANCE_SHRINKAGE = 0.002
_HEAD_SHRINKAGE = 0.1  # times the features for each picture: few pictures say little of so many


class FieldNetwork(nn.Module):
    """Gray levels (rows, side, side) to a bundle's output rows.

    `sizes` are the targets' numbers of classes. With `power_set`, training sees one class for
    each combination of them, and a target's logits are its marginals.
    """

    def __init__(self, backbone: nn.Module, width: int, sizes: Sequence[int], power_set: bool):
        super().__init__()
        self.sizes, self.power_set = list(sizes), power_set and len(sizes) > 1
        self.head_sizes = [math.prod(sizes)] if self.power_set else self.sizes
        self.backbone = backbone
        self.head = nn.Linear(width, sum(self.head_sizes))
        self.distance = FeatureDistance(width)

    def forward(self, levels: Tensor) -> Tensor:
        return self.outputs(self.backbone(levels))

    def outputs(self, features: Tensor) -> Tensor:
        logits = self.head(features)
        if self.power_set:
            cube, axes = logits.reshape(-1, *self.sizes), range(1, len(self.sizes) + 1)
            logits = torch.cat([cube.logsumexp([a for a in axes if a != kept]) for kept in axes], 1)
        return torch.cat([logits, self.distance(features)], 1)

    def head_logits(self, features: Tensor) -> list[Tensor]:
        """The logits that training sees, for each softmax."""
        return list(self.head(features).float().split(self.head_sizes, 1))

    def head_targets(self, labels: Tensor) -> list[Tensor]:
        """What each softmax should give for class numbers (rows, targets). Unknown, -1, is even."""
        targets = [
            torch.cat([torch.eye(size), torch.full((1, size), 1 / size)]).to(labels.device)[column]
            for size, column in zip(self.sizes, labels.T, strict=True)
        ]
        while self.power_set and len(targets) > 1:
            targets[:2] = [(targets[0][:, :, None] * targets[1][:, None]).flatten(1)]
        return targets

    def refit_head(self, features: Tensor, labels: Tensor, pictures: int) -> None:
        """Make the head the linear discriminant of these features, for equally likely classes.

        Means over a whole field are far steadier than over a small crop, so differences that
        training could not use become usable. The rows are crops of `pictures` different ones.
        """
        shrinkage = _HEAD_SHRINKAGE * features.shape[1] / pictures
        weights, biases = self.head.weight.data, self.head.bias.data
        heads = zip(
            self.head_targets(labels),
            weights.split(self.head_sizes),
            biases.split(self.head_sizes),
            strict=True,
        )
        for targets, weight, bias in heads:
            known = targets.amax(1) == 1
            members, points = targets[known].double(), features[known].double()
            if not members.sum(0).all():
                continue  # a class that these fields lack has no mean
            centre = points.mean(0)
            means = members.T @ (points - centre) / members.sum(0)[:, None]
            scatter = torch.cov((points - centre - members @ means).T)
            scatter.diagonal().add_(shrinkage * scatter.diagonal().mean() + 1e-9)
            directions = torch.linalg.solve(scatter, means.T).T
            weight.copy_(directions)
            bias.copy_(-(directions * (means / 2 + centre)).sum(1))


class FeatureDistance(nn.Module):
    """Mahalanobis distance from the training fields, about 1 for one of them.

    Beyond the main components, all directions share one variance (probabilistic PCA).
    """

    centre: Tensor
    components: Tensor
    weights: Tensor
    rest_weight: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("components", torch.zeros(width, _COMPONENTS))
        self.register_buffer("weights", torch.zeros(_COMPONENTS))
        self.register_buffer("rest_weight", torch.ones(1))

    def fit(self, features: Tensor) -> None:
        self.centre = features.mean(0)
        deviations = (features - self.centre).double()
        variances, vectors = torch.linalg.eigh(deviations.T @ deviations / len(features))
        floor = _DISTANCE_SHRINKAGE * variances.mean() + 1e-9
        self.components = vectors[:, -_COMPONENTS:].float().contiguous()
        self.weights = (1 / (variances[-_COMPONENTS:] + floor) / len(variances)).float()
        self.rest_weight = (1 / (variances[:-_COMPONENTS].mean() + floor) / len(variances)).float()[
            None
        ]

    def forward(self, features: Tensor) -> Tensor:
        deviations = features - self.centre
        scores = deviations @ self.components
        rest = deviations - scores @ self.components.T
        squares = (scores * scores * self.weights).sum(1, keepdim=True)
        return torch.sqrt(squares + (rest * rest).sum(1, keepdim=True) * self.rest_weight)


class _StockBackbone(nn.Module):
    """A timm model on one gray channel. Its summed colour filters equal three copies of gray."""

    def __init__(self, arch: str, side_px: int, pretrained: bool) -> None:
        import timm

        super().__init__()
        name, attentive = STOCK[arch]
        sized: dict[str, Any] = {"img_size": side_px} if attentive else {}
        self.model = timm.create_model(name, pretrained, num_classes=0, in_chans=1, **sized)
        self.num_features = cast(int, self.model.head_hidden_size)

    def forward(self, levels: Tensor) -> Tensor:
        pictures = (levels[:, None].float() - MID_GRAY) / LEVELS_PER_SD
        features: Tensor = self.model(pictures)
        return features


def build_network(
    arch: str, sizes: Sequence[int], side_px: int, power_set: bool = False, pretrained: bool = False
) -> FieldNetwork:
    backbone = TextureNet(side_px) if arch == COMPACT else _StockBackbone(arch, side_px, pretrained)
    return FieldNetwork(backbone, backbone.num_features, sizes, power_set)


def has_weights(arch: str) -> bool:
    """Whether the architecture's pretrained weights are here or can be downloaded."""
    if arch == COMPACT:
        return False
    import timm

    try:
        timm.create_model(STOCK[arch].timm_name, pretrained=True)
    except OSError:
        return False
    return True
