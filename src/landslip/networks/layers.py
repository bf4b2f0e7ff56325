"""Stand-ins for PyTorch layers that fail on a batch of one, or that export badly."""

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
