"""Networks by name."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from landslip.errors import ModelError, OptionError
from landslip.files import Settings, parse_settings
from landslip.networks import baselines, lights, local, mix_transformer, mobile, uperattn, van
from landslip.networks.base import Network
from landslip.networks.weights import Pretrained


class _Entry(NamedTuple):
    builder: Callable[..., Network]
    settings: type[Settings] | None


def _family(
    name: str,
    members: Iterable[str],
    builder: Callable[..., Network],
    settings: type[Settings] | None = None,
) -> dict[str, _Entry]:
    return {name.format(member): _Entry(partial(builder, member), settings) for member in members}


_NETWORKS = {
    **_family("{}-local", local.ENCODERS, local.local, local.LocalSettings),
    **_family("{}-fpn", mobile.ENCODERS, mobile.mobile_fpn),
    **_family("van-uperattn-{}", van.SIZES, uperattn.van_uperattn, uperattn.UPerAttnSettings),
    **_family("lights-{}", mix_transformer.SIZES, lights.lights, lights.LightsSettings),
    **_family("segformer-{}", mix_transformer.SIZES, lights.segformer),
    **_family("{}", baselines.SMP, baselines.from_smp),
    **_family("{}", baselines.UNETS, baselines.from_unets),
}


def names() -> list[str]:
    return list(_NETWORKS)


def build(name: str, bands: int = 3, pretrained: Pretrained = False, **settings: object) -> Network:
    """Build a network. Nothing is downloaded unless `pretrained` is True.

    `pretrained` may also be the path of the encoder's weights, as they are published: a
    safetensors or PyTorch file, or a folder from Hugging Face.
    """
    if bands < 1:
        raise OptionError(f"A network needs at least one band, not {bands}.")
    checked = check(name, settings, pretrained)
    builder = _NETWORKS[name].builder
    return builder(bands, pretrained) if checked is None else builder(bands, pretrained, checked)


def check(name: str, settings: Mapping[str, object], pretrained: Pretrained) -> Settings | None:
    """Refuse an unknown name or setting, without the cost of building anything."""
    if name not in _NETWORKS:
        raise OptionError(f"There is no network {name!r}. Choose from: {', '.join(names())}.")
    if name in baselines.UNETS and pretrained is not False:
        raise ModelError(
            f"There are no pretrained weights for {name}. "
            "Start it from random weights with --no-pretrained."
        )
    kind = _NETWORKS[name].settings
    known = list(kind.model_fields) if kind else []
    for key in settings:
        if key not in known:
            choices = f"Choose from: {', '.join(known)}." if known else "It has none at all."
            raise OptionError(f"The network {name} has no setting {key!r}. {choices}")
    return parse_settings(kind, settings, f"The network {name}") if kind else None
