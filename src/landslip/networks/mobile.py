"""The fast networks: a mobile encoder from timm under a thin feature pyramid."""

from typing import Any

import timm
from torch import Tensor, nn

from landslip.networks.base import Network, Pyramid
from landslip.networks.timm_weights import load_timm, timm_terms
from landslip.networks.weights import Pretrained

ENCODERS = {
    # MobileNetV4 pools nothing over the window, so its answer does not depend on window size.
    "mobilenetv4": "mobilenetv4_conv_small.e2400_r224_in1k",
    "mobilenetv3": "mobilenetv3_large_100.ra_in1k",
}


class MobileEncoder(nn.Module):
    """Features at strides 4, 8, 16 and 32, without the wide last layer that serves a classifier."""

    def __init__(self, name: str, bands: int, pretrained: Pretrained) -> None:
        super().__init__()
        donor: Any = timm.create_model(ENCODERS[name], in_chans=bands)
        donor.reset_classifier(0)  # so that a local file may have any number of classes
        load_timm(donor, ENCODERS[name], pretrained)
        ends = [int(level["module"].split(".")[1]) for level in donor.feature_info[-4:-1]]
        self.ends = [*ends, len(donor.blocks) - 2]
        self.widths = [level["num_chs"] for level in donor.feature_info[-4:-1]]
        self.widths.append(donor.blocks[-1][0].conv.in_channels)
        self.stem = nn.Sequential(donor.conv_stem, donor.bn1)
        self.stages = donor.blocks[:-1]

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.stem(images)
        levels = []
        for index, stage in enumerate(self.stages):
            features = stage(features)
            if index in self.ends:
                levels.append(features)
        return levels


def mobile_fpn(encoder: str, bands: int, pretrained: Pretrained) -> Network:
    features = MobileEncoder(encoder, bands, pretrained)
    network = Network(features, Pyramid(features.widths, (24, 32, 64, 64)))
    network.terms = timm_terms(ENCODERS[encoder])
    return network
