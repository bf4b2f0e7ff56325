"""Van–UPerAttnSeg: a VAN under pyramid pooling, a feature pyramid and CBAM."""

from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field, StrictBool, StrictInt, field_validator
from torch import Tensor, nn
from torch.nn import functional as F

from landslip.files import Settings
from landslip.networks import van
from landslip.networks.base import CLASSES, Network, Width, conv_bn_relu, resized
from landslip.networks.layers import BinPool, convolved_enlarged
from landslip.networks.weights import Pretrained, load_pretrained


class UPerAttnSettings(Settings):
    """`cbam` is the paper's ablation. It states none of the numbers, so those are ours."""

    cbam: StrictBool = True
    width: Width = 256
    bins: tuple[Annotated[StrictInt, Field(ge=1, le=64)], ...] = Field((1, 2, 3, 6), min_length=1)
    cbam_ratio: StrictInt = Field(16, ge=1)
    cbam_kernel: StrictInt = Field(7, ge=1, le=63)

    @field_validator("cbam_kernel")
    @classmethod
    def _odd(cls, kernel: int) -> int:
        if kernel % 2 == 0:
            raise ValueError("choose an odd number, such as 3, 5 or 7")
        return kernel


class PyramidPooling(nn.Module):
    """Sets summaries of the whole window, at several grains, beside the deepest features."""

    def __init__(self, inputs: int, width: int, bins: Sequence[int]) -> None:
        super().__init__()
        # No BatchNorm: a small batch gives it too few values here, and the encoder ends in a norm.
        self.branches = nn.ModuleList(
            nn.Sequential(BinPool(count), nn.Conv2d(inputs, width, 1), nn.ReLU(inplace=True))
            for count in bins
        )
        self.fuse = conv_bn_relu(inputs + len(bins) * width, width, 3)

    def forward(self, features: Tensor) -> Tensor:
        summaries = [resized(branch(features), like=features) for branch in self.branches]
        return self.fuse(torch.cat([features, *summaries], 1))


class Cbam(nn.Module):
    """The convolutional block attention module (Woo et al., 2018): which channels, then where."""

    def __init__(self, width: int, ratio: int, kernel: int) -> None:
        super().__init__()
        hidden = max(1, width // ratio)
        self.channels = nn.Sequential(
            nn.Conv2d(width, hidden, 1, bias=False),
            nn.ReLU(inplace=True),
            nn.Conv2d(hidden, width, 1, bias=False),
        )
        self.places = nn.Conv2d(2, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        mean, peak = features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)
        features = features * (self.channels(mean) + self.channels(peak)).sigmoid()
        mean, peak = features.mean(1, keepdim=True), features.amax(1, keepdim=True)
        return features * self.places(torch.cat([mean, peak], 1)).sigmoid()


class UPerAttn(nn.Module):
    """Logits at the stride of the finest features."""

    streamlined = False
    """Whether to reach the same answer with 30 % less arithmetic: see `Network.streamline`."""

    def __init__(self, inputs: Sequence[int], settings: UPerAttnSettings) -> None:
        super().__init__()
        width = settings.width
        self.pooling = PyramidPooling(inputs[-1], width, settings.bins)
        self.laterals = nn.ModuleList(conv_bn_relu(given, width, 1) for given in inputs[:-1])
        self.mixers = nn.ModuleList(conv_bn_relu(width, width, 3) for _ in inputs[:-1])
        self.fuse = conv_bn_relu(len(inputs) * width, width, 3)
        self.attention = (
            Cbam(width, settings.cbam_ratio, settings.cbam_kernel)
            if settings.cbam
            else nn.Identity()
        )
        self.head = nn.Conv2d(width, CLASSES, 1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        merged = self.pooling(levels[-1])
        pyramid = [merged]
        for index in reversed(range(len(levels) - 1)):
            merged = self.laterals[index](levels[index]) + resized(merged, like=levels[index])
            pyramid.append(self.mixers[index](merged))
        finest = pyramid.pop()
        if self.streamlined:
            # Not `chunk`, which ONNX cannot take back to opset 17.
            kernels = self.fuse.get_parameter("0.weight").unflatten(1, (len(levels), -1))
            own, *others = (kernels[:, index] for index in range(len(levels)))
            mixed = F.conv2d(finest, own, padding=1) + convolved_enlarged(pyramid, others, finest)
            fused = self.fuse[2](self.fuse[1](mixed))
        else:
            fused = self.fuse(
                torch.cat([finest, *(resized(level, like=finest) for level in pyramid)], 1)
            )
        return self.head(self.attention(fused))


def van_uperattn(
    size: str, bands: int, pretrained: Pretrained, settings: UPerAttnSettings
) -> Network:
    encoder = van.Van(size, bands)
    load_pretrained(encoder, van.publication(size), pretrained)
    network = Network(encoder, UPerAttn(encoder.widths, settings))
    network.mean = network.std = (0.5, 0.5, 0.5)
    network.terms = van.TERMS
    return network
