"""The networks that the two papers compare themselves with."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from torch import nn

from landslip.errors import MissingExtraError
from landslip.networks.base import CLASSES, Network
from landslip.networks.layers import use_stand_ins
from landslip.networks.timm_weights import load_timm, timm_terms
from landslip.networks.unets import UNet, attention_unet
from landslip.networks.weights import Pretrained


class Smp(NamedTuple):
    """A class of segmentation-models-pytorch on an encoder of timm."""

    architecture: str
    encoder: str
    options: dict[str, Any] | None = None
    licence: str = "Apache-2.0"


_RESNET34 = "resnet34.a1_in1k"

SMP = {
    # Van–UPerAttnSeg's baselines.
    "unet-resnet34": Smp("Unet", _RESNET34),
    "pspnet-resnet34": Smp("PSPNet", _RESNET34),
    "unetplusplus-resnet34": Smp("UnetPlusPlus", _RESNET34),
    "linknet-resnet34": Smp("Linknet", _RESNET34),
    "deeplabv3-resnet34": Smp("DeepLabV3", _RESNET34),
    "deeplabv3plus-resnet34": Smp("DeepLabV3Plus", _RESNET34),
    "fpn-resnet34": Smp("FPN", _RESNET34),
    "manet-resnet34": Smp("MAnet", _RESNET34),
    # Lights-Transformer's paper gives only the size of its baselines: these come nearest to its
    # DeepLabv3 (39 M parameters), ResU-Net (54 M), HRNet (70 M) and UPerNet (93 M).
    "deeplabv3-resnet50": Smp("DeepLabV3", "resnet50.a1_in1k"),
    "unet-resnet101": Smp("Unet", "resnet101.a1_in1k"),
    "fpn-hrnet48": Smp("FPN", "hrnet_w48.ms_in1k", licence="MIT"),
    "upernet-resnet152": Smp("UPerNet", "resnet152.a1_in1k", {"decoder_channels": 512}),
}

UNETS: dict[str, Callable[[int], nn.Module]] = {"unet": UNet, "attention-unet": attention_unet}
"""The same paper's U-Net (13 M) and Attention U-Net (35 M). These have no pretrained weights."""


def from_smp(name: str, bands: int, pretrained: Pretrained) -> Network:
    row = SMP[name]
    model = getattr(_library("segmentation_models_pytorch", name), row.architecture)(
        encoder_name=f"tu-{row.encoder}",
        encoder_weights=None,
        in_channels=bands,
        classes=CLASSES,
        **row.options or {},
    )
    load_timm(model.encoder.model, row.encoder, pretrained)
    network = Network(model.encoder, nn.Sequential(model.decoder, model.segmentation_head))
    use_stand_ins(network)
    network.terms = timm_terms(row.encoder, row.licence)
    return network


def from_unets(name: str, bands: int, pretrained: Pretrained) -> Network:
    return Network(UNETS[name](bands), nn.Identity())  # they do not come apart into two halves


def _library(module: str, network: str) -> ModuleType:
    """Imported only when needed, since it takes seconds."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"The network {network} needs {error.name}. "
            'In the Landslip source folder, run: pip install ".[train]"'
        ) from error
