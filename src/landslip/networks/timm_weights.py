"""Pretrained weights for timm's encoders, by the same strict path as for ours.

timm's own loader forgives missing keys in some feature extractors, HRNet's among them.
"""

import timm
import torch
from torch import nn

from landslip.networks.weights import USUAL_FILES, Pretrained, Publication, load_pretrained


def load_timm(encoder: nn.Module, name: str, pretrained: Pretrained) -> None:
    """Fill `encoder`, which is timm's model `name` or a part of it under the same keys."""
    if pretrained is False:
        return
    with torch.device("meta"):
        whole = timm.create_model(name)
    cut_off = whole.state_dict().keys() - encoder.state_dict().keys()
    first = next(key for key, layer in encoder.named_modules() if isinstance(layer, nn.Conv2d))
    publication = Publication(
        repository=f"timm/{name}",
        files=USUAL_FILES,
        first_conv=f"{first}.weight",
        published_key=lambda key: key,
        spare=lambda key: key in cut_off,
    )
    load_pretrained(encoder, publication, pretrained)


def timm_terms(name: str, licence: str = "Apache-2.0") -> str:
    return (
        f"The encoder's pretrained weights, timm/{name}, are tagged {licence}; they were trained "
        "on ImageNet, whose images are offered for non-commercial research."
    )
