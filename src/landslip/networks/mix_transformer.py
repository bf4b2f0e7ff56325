"""The Mix Transformer (Xie et al., 2021): overlapping patches, reduced attention and Mix-FFN."""

import re
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

from landslip.networks.weights import USUAL_FILES, Publication, renamed

TERMS = (
    "The encoder's pretrained Mix Transformer weights are NVIDIA's, for non-commercial use only, "
    "and so is a model that is trained from them."
)


class Size(NamedTuple):
    widths: tuple[int, ...]
    depths: tuple[int, ...]


SIZES = {
    "b0": Size((32, 64, 160, 256), (2, 2, 2, 2)),
    "b1": Size((64, 128, 320, 512), (2, 2, 2, 2)),
    "b2": Size((64, 128, 320, 512), (3, 4, 6, 3)),
    "b3": Size((64, 128, 320, 512), (3, 4, 18, 3)),
    "b4": Size((64, 128, 320, 512), (3, 8, 27, 3)),
    "b5": Size((64, 128, 320, 512), (3, 6, 40, 3)),
}
HEADS = (1, 2, 5, 8)
REDUCTIONS = (8, 4, 2, 1)
MLP_RATIO = 4


# Features stay tokens (N, H × W, C) through a stage, and are maps only for a convolution. In
# channels-last memory, which PyTorch and OpenVINO both use for these, the two are the same bytes.
def _as_map(tokens: Tensor, shape: tuple[int, int]) -> Tensor:
    return tokens.unflatten(1, shape).permute(0, 3, 1, 2)


def _as_tokens(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(1, 2)


class Attention(nn.Module):
    """Every token asks, but of a map that is `reduction` times smaller each way."""

    def __init__(self, width: int, heads: int, reduction: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.query, self.key, self.value, self.leave = (nn.Linear(width, width) for _ in range(4))
        self.reduce = nn.Conv2d(width, width, reduction, reduction) if reduction > 1 else None
        self.reduce_norm = nn.LayerNorm(width) if reduction > 1 else nn.Identity()

    def forward(self, tokens: Tensor, shape: tuple[int, int]) -> Tensor:
        context = tokens
        if self.reduce is not None:
            context = self.reduce_norm(_as_tokens(self.reduce(_as_map(tokens, shape))))
        # Fused, so that without reduction the scores (4 billion at 1024 px) are never all held.
        attended = F.scaled_dot_product_attention(
            self._by_head(self.query(tokens)),
            self._by_head(self.key(context)),
            self._by_head(self.value(context)),
        )
        return self.leave(attended.transpose(1, 2).flatten(2))

    def _by_head(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(2, (self.heads, self.head_width)).transpose(1, 2)


class FeedForward(nn.Module):
    """Mix-FFN, whose depthwise convolution stands in for a position code; or a plain MLP."""

    def __init__(self, width: int, mix: bool) -> None:
        super().__init__()
        hidden = width * MLP_RATIO
        self.widen = nn.Linear(width, hidden)
        self.mix = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden) if mix else None
        self.narrow = nn.Linear(hidden, width)

    def forward(self, tokens: Tensor, shape: tuple[int, int]) -> Tensor:
        hidden = self.widen(tokens)
        if self.mix is None:
            return self.narrow(F.gelu(hidden))
        # GELU comes before the change of layout so that OpenVINO fuses it into the convolution.
        return self.narrow(_as_tokens(F.gelu(self.mix(_as_map(hidden, shape)))))


class Block(nn.Module):
    def __init__(self, width: int, heads: int, reduction: int, mix: bool) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = Attention(width, heads, reduction)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = FeedForward(width, mix)

    def forward(self, tokens: Tensor, shape: tuple[int, int]) -> Tensor:
        tokens = tokens + self.attention(self.attention_norm(tokens), shape)
        return tokens + self.mlp(self.mlp_norm(tokens), shape)


class Stage(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, blocks: list[Block]) -> None:
        super().__init__()
        self.embed = nn.Conv2d(inputs, width, 2 * stride - 1, stride, padding=stride - 1)
        self.embed_norm = nn.LayerNorm(width)
        self.blocks = nn.ModuleList(blocks)
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor) -> Tensor:
        features = self.embed(features)
        shape = features.shape[2], features.shape[3]
        tokens = self.embed_norm(_as_tokens(features))
        for block in self.blocks:
            tokens = block(tokens, shape)
        return _as_map(self.norm(tokens), shape)


class MixTransformer(nn.Module):
    """Features at strides 4, 8, 16 and 32."""

    def __init__(self, size: str, bands: int, reduction: bool = True, mix_ffn: bool = True) -> None:
        super().__init__()
        self.widths, depths = SIZES[size]
        self.stages = nn.ModuleList()
        for index, width in enumerate(self.widths):
            ratio = REDUCTIONS[index] if reduction else 1
            blocks = [Block(width, HEADS[index], ratio, mix_ffn) for _ in range(depths[index])]
            inputs, stride = (self.widths[index - 1], 2) if index else (bands, 4)
            self.stages.append(Stage(inputs, width, stride, blocks))
        for layer in self.modules():
            # Small branches keep each block near the identity, which a deep random start needs.
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = [images]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:]


_PUBLISHED = (
    (r"^stages\.(\d)\.embed\.", r"patch_embeddings.\1.proj."),
    (r"^stages\.(\d)\.embed_norm\.", r"patch_embeddings.\1.layer_norm."),
    (r"^stages\.(\d)\.norm\.", r"layer_norm.\1."),
    (r"^stages\.(\d)\.blocks\.", r"block.\1."),
    (r"attention_norm", "layer_norm_1"),
    (r"mlp_norm", "layer_norm_2"),
    (r"attention\.(query|key|value)", r"attention.self.\1"),
    (r"attention\.reduce_norm", "attention.self.layer_norm"),
    (r"attention\.reduce", "attention.self.sr"),
    (r"attention\.leave", "attention.output.dense"),
    (r"mlp\.widen", "mlp.dense1"),
    (r"mlp\.mix", "mlp.dwconv.dwconv"),
    (r"mlp\.narrow", "mlp.dense2"),
)


def publication(size: str, reduction: bool = True, mix_ffn: bool = True) -> Publication:
    spare = ["classifier"]
    if not reduction:
        spare.append(r".*\.attention\.self\.(sr|layer_norm)")
    if not mix_ffn:
        spare.append(r".*\.mlp\.dwconv\.dwconv")
    return Publication(
        repository=f"nvidia/mit-{size}",
        files=USUAL_FILES,
        first_conv="stages.0.embed.weight",
        published_key=lambda key: f"segformer.encoder.{renamed(key, _PUBLISHED)}",
        spare=re.compile(rf"({'|'.join(spare)})\.(weight|bias)").fullmatch,
    )
