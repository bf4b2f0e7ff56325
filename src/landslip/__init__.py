"""Aerial and satellite imagery in, landslide inventory out.

    import landslip

    result = landslip.detect("scene.tif", "out")
    print(result["count"], result["area_m2"])

GDAL, OpenVINO and PyTorch are loaded only when an operation needs them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from landslip.api.assessing import evaluate, inspect, score
from landslip.api.learning import compare, export, train
from landslip.api.mapping import demo, detect, vectorize
from landslip.api.opening import Inventory, open
from landslip.api.reviewing import review
from landslip.api.revising import impact, sample, update
from landslip.errors import LandslipError
from landslip.version import __version__

__all__ = [
    "Inventory",
    "LandslipError",
    "__version__",
    "compare",
    "demo",
    "detect",
    "evaluate",
    "export",
    "impact",
    "inspect",
    "open",
    "review",
    "sample",
    "score",
    "train",
    "update",
    "vectorize",
]

if TYPE_CHECKING:
    from landslip import networks as networks
    from landslip import training as training
else:

    def __getattr__(name: str) -> object:
        if name in ("networks", "training"):
            return import_module(f"landslip.{name}")
        raise AttributeError(f"module 'landslip' has no attribute {name!r}")
