"""The default network: small, made for fine texture and for int8.

It sees every pixel, unscaled, through filters on 8 x 8 blocks, then four more layers. It reports
the logarithm of each channel's mean, so that a linear head can form ratios of energies, which
lamps and cameras disturb less than the energies. No layer pads, so a small training crop and
a whole field give the same means. Every layer is a plain convolution with ReLU: depthwise
ones, gates and smooth activations are slow or inexact in int8.
"""

import torch
from torch import Tensor, nn

from edge.vision.fields import LEVELS_PER_SD, MID_GRAY
from quantize.micrographs.recipe import MIN_CROP_PX

_BLOCK = 8
_FILTERS = 32
_LAYERS = ((32, 1, 1), (48, 3, 2), (48, 3, 2), (48, 3, 2))  # channels, kernel, stride
_WEIGHT_LEVELS = 64  # either side of zero, as quantize.export.int8 has them
_FLOOR = 0.05  # keeps the logarithm of a rarely active channel steady under quantization


class TextureNet(nn.Module):
    """Gray levels (rows, height, width), both sides multiples of 8, to (rows, `num_features`).

    For fields of `side_px` too small for the last layer, it goes without.
    """

    def __init__(self, side_px: int) -> None:
        super().__init__()
        layers = _LAYERS if side_px >= MIN_CROP_PX else _LAYERS[:-1]
        self.stages = nn.ModuleList([_stage(_BlockFilters(), _FILTERS)])
        before = _FILTERS
        for channels, kernel, stride in layers:
            convolution = nn.Conv2d(before, channels, kernel, stride, bias=False)
            self.stages.append(_stage(convolution, channels))
            before = channels
        self.num_features = sum(channels for channels, _, _ in layers)
        self.standardise = nn.BatchNorm1d(self.num_features, affine=False)

    def forward(self, levels: Tensor) -> Tensor:
        # A block's pixels become channels: runtimes convolve many channels far faster than one.
        down, across = (int(side) // _BLOCK for side in levels.shape[1:])
        blocks = levels.reshape(-1, _BLOCK, across, _BLOCK).transpose(1, 2)
        maps = blocks.reshape(-1, down, across, _BLOCK**2).permute(0, 3, 1, 2)
        maps, means = maps.float() - MID_GRAY, []
        for index, stage in enumerate(self.stages):
            maps = stage(maps)
            if index:
                means.append(maps.float().mean((2, 3)))
        features: Tensor = self.standardise(torch.log(torch.cat(means, 1) + _FLOOR))
        return features

    def round_weights(self) -> None:
        """Move the weights onto int8's grid, so that the head is fitted to what a unit computes."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = _rounded(layer.weight.data)
            elif isinstance(layer, _BlockFilters):
                filters = _rounded(layer.coefficients.data @ layer.basis)
                layer.coefficients.data = filters @ layer.basis.inverse()


class _BlockFilters(nn.Module):
    """Filters learnt as cosine coefficients, with the finer ones amplified.

    Pictures hold far more coarse than fine contrast; on raw pixels, gradient descent takes
    a long time to notice the fine.
    """

    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        steps = torch.arange(_BLOCK)
        cosines = nn.functional.normalize(
            torch.cos(steps[:, None] * (steps + 0.5) * torch.pi / _BLOCK)
        )
        gain = (0.3 + torch.hypot(steps[:, None].float(), steps.float())).clamp(
            max=4
        ) / LEVELS_PER_SD
        basis = torch.einsum("uv,uy,vx->uvyx", gain, cosines, cosines)
        self.register_buffer("basis", basis.reshape(_BLOCK**2, _BLOCK**2), persistent=False)
        self.coefficients = nn.Parameter(0.05 * torch.randn(_FILTERS, _BLOCK**2))

    def forward(self, maps: Tensor) -> Tensor:
        return nn.functional.conv2d(maps, (self.coefficients @ self.basis)[:, :, None, None])


def _rounded(weights: Tensor) -> Tensor:
    steps = weights.abs().amax(list(range(1, weights.ndim)), keepdim=True) / _WEIGHT_LEVELS
    return (weights / steps).round() * steps


def _stage(convolution: nn.Module, channels: int) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True))
