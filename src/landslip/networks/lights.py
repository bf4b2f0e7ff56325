"""Lights-Transformer, a Mix Transformer under Fusion Blocks and a light head; and SegFormer."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import StrictBool
from torch import Tensor, nn

from landslip.files import Settings
from landslip.networks import mix_transformer
from landslip.networks.base import CLASSES, Network, Width, conv_bn_relu, resized
from landslip.networks.layers import BatchNorm
from landslip.networks.weights import Pretrained, load_pretrained


class LightsSettings(Settings):
    """The paper removes four parts in turn without saying what replaces them: that is ours."""

    reduction: StrictBool = True
    mix_ffn: StrictBool = True
    fusion: Literal["gate", "sum"] = "gate"
    head: Literal["light", "segformer"] = "light"
    width: Width = 128
    """Of the Fusion Blocks and the light head. SegFormer's head keeps its own."""


class FusionBlock(nn.Module):
    """Equations 4 and 5: coarse features say how much of the fine ones to let through."""

    def __init__(self, fine: int, coarse: int, width: int, gate: bool) -> None:
        super().__init__()
        self.gate = gate
        self.fine = nn.Sequential(nn.Conv2d(fine, width, 1, bias=False), BatchNorm(width))
        self.coarse = nn.Sequential(nn.Conv2d(coarse, width, 1, bias=False), BatchNorm(width))

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        fine, coarse = self.fine(fine), self.coarse(coarse)
        if self.gate:
            return fine * resized(coarse.sigmoid(), like=fine)
        return fine + resized(coarse, like=fine)


class LightHead(nn.Module):
    """Two convolutions on the finest map. A 3 × 3 kernel would overshoot the paper's cost."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = conv_bn_relu(width, width, 1)
        self.classify = nn.Conv2d(width, CLASSES, 1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        return self.classify(self.mix(levels[0]))


class SegFormerHead(nn.Module):
    """Every map is brought to one width and to the finest stride, and they are mixed there."""

    def __init__(self, inputs: Sequence[int], size: str) -> None:
        super().__init__()
        width = 256 if size in ("b0", "b1") else 768
        self.projections = nn.ModuleList(nn.Conv2d(given, width, 1) for given in inputs)
        self.mix = conv_bn_relu(len(inputs) * width, width, 1)
        self.dropout = nn.Dropout2d(0.1)
        self.classify = nn.Conv2d(width, CLASSES, 1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        finest, *coarser = (
            project(level) for project, level in zip(self.projections, levels, strict=True)
        )
        stacked = torch.cat([finest, *(resized(level, like=finest) for level in coarser)], 1)
        return self.classify(self.dropout(self.mix(stacked)))


class LightsDecoder(nn.Module):
    """Fuses from coarse to fine. The head gets the three fused maps and the encoder's deepest."""

    def __init__(self, inputs: Sequence[int], size: str, settings: LightsSettings) -> None:
        super().__init__()
        width = settings.width
        fused = [*(width for _ in inputs[:-1]), inputs[-1]]
        self.blocks = nn.ModuleList(
            FusionBlock(fine, coarse, width, gate=settings.fusion == "gate")
            for fine, coarse in zip(inputs[:-1], fused[1:], strict=True)
        )
        self.head = LightHead(width) if settings.head == "light" else SegFormerHead(fused, size)

    def forward(self, levels: list[Tensor]) -> Tensor:
        fused = [levels[-1]]
        for index in reversed(range(len(self.blocks))):
            fused.insert(0, self.blocks[index](levels[index], fused[0]))
        return self.head(fused)


def lights(size: str, bands: int, pretrained: Pretrained, settings: LightsSettings) -> Network:
    parts = settings.reduction, settings.mix_ffn
    encoder = mix_transformer.MixTransformer(size, bands, *parts)
    load_pretrained(encoder, mix_transformer.publication(size, *parts), pretrained)
    network = Network(encoder, LightsDecoder(encoder.widths, size, settings))
    network.terms = mix_transformer.TERMS
    return network


def segformer(size: str, bands: int, pretrained: Pretrained) -> Network:
    """The baseline: unlike `lights` with `head="segformer"`, it has no Fusion Blocks."""
    encoder = mix_transformer.MixTransformer(size, bands)
    load_pretrained(encoder, mix_transformer.publication(size), pretrained)
    network = Network(encoder, SegFormerHead(encoder.widths, size))
    network.terms = mix_transformer.TERMS
    return network
