"""The Visual Attention Network (Guo et al., 2022): attention by large depthwise kernels."""

import re
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from landslip.networks.layers import BatchNorm
from landslip.networks.weights import Publication, renamed

TERMS = (
    "The encoder's pretrained VAN weights are tagged Apache-2.0, and their authors ask commercial "
    "users to write to them; they were trained on ImageNet, whose images are offered for "
    "non-commercial research."
)


class Size(NamedTuple):
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    title: str
    file: str


SIZES = {
    "b0": Size((32, 64, 160, 256), (3, 3, 5, 2), "Tiny", "van_tiny_754.pth.tar"),
    "b1": Size((64, 128, 320, 512), (2, 2, 4, 2), "Small", "van_small_811.pth.tar"),
    "b2": Size((64, 128, 320, 512), (3, 3, 12, 3), "Base", "van_base_828.pth.tar"),
    "b3": Size((64, 128, 320, 512), (3, 5, 27, 3), "Large", "van_large_839.pth.tar"),
}
MLP_RATIOS = (8, 8, 4, 4)


class LargeKernelAttention(nn.Module):
    """Weighs features by a large convolution of themselves, made of three cheap ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = nn.Conv2d(width, width, 1)
        self.near = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.far = nn.Conv2d(width, width, 7, padding=9, dilation=3, groups=width)
        self.across = nn.Conv2d(width, width, 1)
        self.leave = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        values = F.gelu(self.enter(features))
        weighed = values * self.across(self.far(self.near(values)))
        # The block adds a residual too. The official weights were trained with both.
        return self.leave(weighed) + features


class ConvMlp(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.widen = nn.Conv2d(width, hidden, 1)
        self.mix = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.narrow = nn.Conv2d(hidden, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.narrow(F.gelu(self.mix(self.widen(features))))


class Block(nn.Module):
    def __init__(self, width: int, ratio: int) -> None:
        super().__init__()
        self.attention_norm = BatchNorm(width)
        self.attention = LargeKernelAttention(width)
        self.attention_scale = nn.Parameter(torch.full((width,), 0.01))
        self.mlp_norm = BatchNorm(width)
        self.mlp = ConvMlp(width, width * ratio)
        self.mlp_scale = nn.Parameter(torch.full((width,), 0.01))

    def forward(self, features: Tensor) -> Tensor:
        attended = self.attention(self.attention_norm(features))
        features = features + attended * self.attention_scale.view(1, -1, 1, 1)
        return features + self.mlp(self.mlp_norm(features)) * self.mlp_scale.view(1, -1, 1, 1)


class Stage(nn.Module):
    def __init__(self, inputs: int, width: int, depth: int, ratio: int, stride: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(inputs, width, 2 * stride - 1, stride, padding=stride - 1)
        self.embed_norm = BatchNorm(width)
        self.blocks = nn.Sequential(*(Block(width, ratio) for _ in range(depth)))
        self.norm = nn.LayerNorm(width, eps=1e-6)

    def forward(self, features: Tensor) -> Tensor:
        features = self.blocks(self.embed_norm(self.embed(features)))
        return self.norm(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Van(nn.Module):
    """Features at strides 4, 8, 16 and 32."""

    def __init__(self, size: str, bands: int) -> None:
        super().__init__()
        self.widths, depths = SIZES[size].widths, SIZES[size].depths
        inputs = (bands, *self.widths[:-1])
        rows = zip(inputs, self.widths, depths, MLP_RATIOS, (4, 2, 2, 2), strict=True)
        self.stages = nn.ModuleList(Stage(*row) for row in rows)

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = [images]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:]


_PUBLISHED = (
    (r"^(\d)\.embed\.", r"patch_embed\1.proj."),
    (r"^(\d)\.embed_norm\.", r"patch_embed\1.norm."),
    (r"^(\d)\.norm\.", r"norm\1."),
    (r"^(\d)\.blocks\.", r"block\1."),
    (r"attention_norm", "norm1"),
    (r"mlp_norm", "norm2"),
    (r"attention_scale", "layer_scale_1"),
    (r"mlp_scale", "layer_scale_2"),
    (r"attention\.enter", "attn.proj_1"),
    (r"attention\.near", "attn.spatial_gating_unit.conv0"),
    (r"attention\.far", "attn.spatial_gating_unit.conv_spatial"),
    (r"attention\.across", "attn.spatial_gating_unit.conv1"),
    (r"attention\.leave", "attn.proj_2"),
    (r"mlp\.widen", "mlp.fc1"),
    (r"mlp\.mix", "mlp.dwconv.dwconv"),
    (r"mlp\.narrow", "mlp.fc2"),
)


def published_key(key: str) -> str:
    _, stage, rest = key.split(".", 2)
    return renamed(f"{int(stage) + 1}.{rest}", _PUBLISHED)  # the files count stages from 1


def publication(size: str) -> Publication:
    return Publication(
        repository=f"Visual-Attention-Network/VAN-{SIZES[size].title}-original",
        files=[SIZES[size].file],
        first_conv="stages.0.embed.weight",
        published_key=published_key,
        spare=re.compile(r"head\.(weight|bias)").fullmatch,
    )
