"""The contract that every network keeps."""

from collections.abc import Sequence
from typing import Annotated, Self

import torch
from pydantic import Field, StrictInt
from torch import Tensor, nn
from torch.nn import functional as F

from landslip.networks.layers import BatchNorm

CLASSES = 2
"""Background, then landslide."""

Width = Annotated[StrictInt, Field(ge=1, le=2048)]
"""A decoder's channels, as a setting."""


class Network(nn.Module):
    """An encoder and a decoder: normalised images (N, bands, H, W) to logits (N, 2, H, W).

    The encoder returns feature maps from fine to coarse. The decoder turns that list into
    logits at whatever stride it likes. A network that also finds cloud has a third logit, which
    stands by itself: its sigmoid is the probability.
    """

    multiple = 32
    """`coarse_logits` needs sides that are a multiple of this."""

    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    """How the encoder's pretraining normalised red, green and blue, on a scale of 0 to 1."""

    terms = ""
    """What the pretrained weights' publishers ask of models that are made from them."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder

    def streamline(self) -> Self:
        """For inference: let the decoder depart from its paper's order of operations."""
        if hasattr(self.decoder, "streamlined"):
            self.decoder.streamlined = True  # type: ignore[assignment]
        return self

    def coarse_logits(self, images: Tensor) -> Tensor:
        """Logits at the decoder's own stride."""
        return self.decoder(self.encoder(images))

    def forward(self, images: Tensor) -> Tensor:
        """Logits for every pixel of images of any size."""
        height, width = images.shape[-2:]
        if height % self.multiple or width % self.multiple:
            padding = (0, -width % self.multiple, 0, -height % self.multiple)
            images = F.pad(images, padding, mode="replicate")
        logits = self.coarse_logits(images).contiguous()  # channels-last enlarges two slowly
        return resized(logits, like=images)[..., :height, :width]


def log_odds(logits: Tensor) -> Tensor:
    """From logits (N, 2 or 3, H, W) to the log odds of landslide and, if it is there, of cloud."""
    # A softmax over two classes is the sigmoid of their difference.
    landslide = logits[:, 1:CLASSES] - logits[:, :1]
    return (
        torch.cat([landslide, logits[:, CLASSES:]], 1) if logits.shape[1] > CLASSES else landslide
    )


def resized(features: Tensor, like: Tensor) -> Tensor:
    """Features brought bilinearly to the height and width of `like`."""
    return F.interpolate(features, size=like.shape[-2:], mode="bilinear", align_corners=False)


def conv_bn_relu(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        BatchNorm(outputs),
        nn.ReLU(inplace=True),
    )


class Pyramid(nn.Module):
    """A top-down pyramid that narrows as it gets finer, where a channel costs most."""

    def __init__(
        self,
        inputs: Sequence[int],
        widths: Sequence[int],
        mode: str = "nearest",
        logits: int = CLASSES,
    ) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(
            conv_bn_relu(given, width, 1) for given, width in zip(inputs, widths, strict=True)
        )
        self.mixers = nn.ModuleList(
            conv_bn_relu(width, finer, 3)
            for width, finer in zip(widths, (widths[0], *widths[:-1]), strict=True)
        )
        self.head = nn.Conv2d(widths[0], logits, 1)
        self._mode = mode

    def forward(self, levels: list[Tensor]) -> Tensor:
        merged = self.mixers[-1](self.laterals[-1](levels[-1]))
        for index in reversed(range(len(levels) - 1)):
            coarser = F.interpolate(merged, scale_factor=2.0, mode=self._mode)
            merged = self.mixers[index](self.laterals[index](levels[index]) + coarser)
        return self.head(merged)
