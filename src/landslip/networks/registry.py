"""Networks by name."""

from collections.abc import Callable
from functools import partial

from landslip.errors import OptionError
from landslip.networks import mobile
from landslip.networks.base import Network

_BUILDERS: dict[str, Callable[..., Network]] = {
    f"{encoder}-fpn": partial(mobile.mobile_fpn, encoder) for encoder in mobile.ENCODERS
}


def names() -> list[str]:
    return list(_BUILDERS)


def build(name: str, bands: int = 3, pretrained: bool = False, **settings: object) -> Network:
    """Build a network. Nothing is downloaded unless `pretrained` asks for it."""
    if name not in _BUILDERS:
        raise OptionError(f"There is no network {name!r}. Choose from: {', '.join(names())}.")
    return _BUILDERS[name](bands, pretrained, **settings)
