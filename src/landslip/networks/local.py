"""Local networks, in which a pixel's answer depends only on the ground near it.

The encoder stops at stride 16, and nothing pools over the window. So windows with a margin give
the same map wherever they fall. The bundled model and its teachers are of this family.
"""

from typing import Any

import timm
from pydantic import Field
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import Tensor, nn
from torch.nn import functional as F

from landslip.files import Settings
from landslip.networks.base import CLASSES, Network, Pyramid, Width
from landslip.networks.timm_weights import load_timm, timm_terms
from landslip.networks.weights import Pretrained

ENCODERS = {
    "mobilenetv3": "mobilenetv3_large_100.ra_in1k",
    "resnet18": "resnet18.a1_in1k",
    "convnext": "convnext_tiny.fb_in22k",
}
STRIDES = 4, 8, 16


class LocalSettings(Settings):
    cloud: bool = False
    """Whether a third logit says where there is cloud."""

    width: Width = 32
    """The decoder's channels at stride 4. They double at stride 16."""

    reach: int = Field(default=2, ge=0, le=16)
    """The cells on each side over which squeeze-and-excitation pools, where an encoder has it."""


class LocalExcitation(nn.Module):
    """Squeeze-and-excitation over a sliding square, with the weights of one that pools globally."""

    def __init__(self, whole: SqueezeExcite, reach: int) -> None:
        super().__init__()
        self.conv_reduce, self.act1 = whole.conv_reduce, whole.act1
        self.conv_expand, self.gate = whole.conv_expand, whole.gate
        self._reach = reach

    def forward(self, features: Tensor) -> Tensor:
        # Reducing and pooling are both linear, so the pooling can have the fewer channels.
        reduced, side = self.conv_reduce(features), 2 * self._reach + 1
        pooled = F.avg_pool2d(reduced, side, 1, self._reach, count_include_pad=False)
        return features * self.gate(self.conv_expand(self.act1(pooled)))


class LocalEncoder(nn.Module):
    """One of timm's classifiers, as far as stride 16: features at each of `STRIDES`."""

    def __init__(self, name: str, bands: int, pretrained: Pretrained, reach: int) -> None:
        super().__init__()
        model: Any = timm.create_model(name, in_chans=bands)
        levels = model.feature_info
        self.indices = [at for at, level in enumerate(levels) if level["reduction"] in STRIDES]
        self.widths = [levels[at]["num_chs"] for at in self.indices]
        model.prune_intermediate_layers(self.indices, prune_norm=True, prune_head=True)
        load_timm(model, name, pretrained)
        for block in list(model.modules()):
            if isinstance(getattr(block, "se", None), SqueezeExcite):
                block.se = LocalExcitation(block.se, reach)
        self.model = model

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.model.forward_intermediates(
            images, self.indices, stop_early=True, intermediates_only=True
        )


def local(encoder: str, bands: int, pretrained: Pretrained, settings: LocalSettings) -> Network:
    features = LocalEncoder(ENCODERS[encoder], bands, pretrained, settings.reach)
    widths = settings.width, settings.width * 3 // 2, settings.width * 2
    # Bilinear, so that no cell of a coarse level shows in the map.
    decoder = Pyramid(features.widths, widths, "bilinear", CLASSES + settings.cloud)
    network = Network(features, decoder)
    network.terms = timm_terms(ENCODERS[encoder])
    return network
