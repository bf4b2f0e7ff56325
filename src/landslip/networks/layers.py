"""Stand-ins for PyTorch layers that fail on a batch of one, or that export badly."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class BatchNorm(nn.BatchNorm2d):
    """Falls back on its running statistics for one 1 × 1 map, which has no variance of its own."""

    def forward(self, features: Tensor) -> Tensor:
        if self.training and features.numel() == self.num_features:
            return F.batch_norm(
                features, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
            )
        return super().forward(features)


class BinPool(nn.Module):
    """Adaptive average pooling to `bins` × `bins`, as two matrix products.

    ONNX has no operator for PyTorch's own where the map does not divide into the bins.
    """

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.bins = bins

    def forward(self, features: Tensor) -> Tensor:
        if self.bins == 1:
            return features.mean((2, 3), keepdim=True)
        rows = self._shares(features.shape[2], features)
        columns = self._shares(features.shape[3], features)
        return rows @ features @ columns.transpose(2, 3)

    def _shares(self, length: int, like: Tensor) -> Tensor:
        """(1, 1, bins, length): a bin is the mean of every pixel that it touches."""
        pixel = torch.arange(length, device=like.device).view(1, 1, 1, -1) * self.bins
        start = torch.arange(self.bins, device=like.device).view(1, 1, -1, 1) * length
        touches = ((pixel + self.bins > start) & (pixel < start + length)).to(like.dtype)
        return touches / touches.sum(3, keepdim=True)


def enlarged(maps: Tensor, factor: int) -> Tensor:
    """Maps (N, H, W) enlarged bilinearly, as plain sums: OpenVINO's own is slow on one channel."""
    if factor == 1:
        return maps
    offsets = (torch.arange(factor, device=maps.device) + 0.5) / factor - 0.5
    back, own, on = (-offsets).clamp(min=0), 1 - offsets.abs(), offsets.clamp(min=0)
    edged = torch.cat([maps[:, :1], maps, maps[:, -1:]], 1)
    edged = torch.cat([edged[..., :1], edged, edged[..., -1:]], 2)[..., None]
    wide = (edged[:, :, :-2] * back + edged[:, :, 1:-1] * own + edged[:, :, 2:] * on).flatten(2)[
        :, :, None
    ]
    tall = wide[:, :-2] * back[:, None] + wide[:, 1:-1] * own[:, None] + wide[:, 2:] * on[:, None]
    return tall.flatten(1, 2)


def convolved_enlarged(levels: Sequence[Tensor], kernels: Sequence[Tensor], like: Tensor) -> Tensor:
    """The sum of 3 × 3 convolutions of maps, each first enlarged bilinearly to match `like`.

    Both steps are linear, so the channels can be mixed before the enlarging, on far fewer pixels.
    What is left, to enlarge and shift each tap's map, is one matrix product along each axis.
    """
    height, width = like.shape[2], like.shape[3]
    rows, downwards = [], []
    for level, kernel in zip(levels, kernels, strict=True):
        pixels = level.permute(0, 2, 3, 1)
        across = _shifted_enlarging(level.shape[3], width, level).flatten(1)
        down = _shifted_enlarging(level.shape[2], height, level)
        for tap in range(3):
            mixed = F.linear(pixels, kernel[:, :, tap].permute(2, 0, 1).flatten(0, 1))
            rows.append((across @ mixed.unflatten(3, (3, -1)).flatten(2, 3)).flatten(2))
            downwards.append(down[:, :, tap])
    summed = torch.cat(downwards, 1) @ torch.cat(rows, 1)
    return summed.unflatten(2, (-1, len(kernels[0]))).permute(0, 3, 1, 2)


def _shifted_enlarging(source: int, target: int, like: Tensor) -> Tensor:
    """(target, source, 3): each source pixel's share in the pixel before, at and after a target."""
    sources, targets, taps = (torch.arange(n, device=like.device) for n in (source, target, 3))
    seen = targets[:, None, None] + taps - 1
    # In whole numbers of `unit` to a source pixel, since bf16 could not tell the places apart.
    unit = 2 * target
    place = ((2 * seen + 1) * source - target).clamp(min=0).minimum(unit * sources[-1])
    share = (unit - (place - unit * sources[:, None]).abs()).clamp(min=0)
    return (share * ((seen >= 0) & (seen < target))).float() / unit


def use_stand_ins(module: nn.Module) -> None:
    """Put these layers into a library's network. Its keys and its answers stay the same."""
    for name, child in module.named_children():
        if type(child) is nn.BatchNorm2d:
            norm = BatchNorm(child.num_features, child.eps, child.momentum)
            norm.load_state_dict(child.state_dict(), assign=True)
            setattr(module, name, norm)
        elif isinstance(child, nn.AdaptiveAvgPool2d):
            size = child.output_size
            bins = size[0] if isinstance(size, tuple) else size
            assert bins is not None
            setattr(module, name, BinPool(bins))
        else:
            use_stand_ins(child)
