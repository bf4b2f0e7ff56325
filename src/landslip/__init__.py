"""Aerial and satellite imagery in, landslide inventory out.

    import landslip

    result = landslip.detect("scene.tif", "out")
    print(result["count"], result["area_m2"])

Each name is imported when it is first used, so that `import landslip` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from landslip.errors import LandslipError

if TYPE_CHECKING:
    from landslip import networks as networks
    from landslip import training as training
    from landslip.api.comparison import compare
    from landslip.api.demonstration import demo
    from landslip.api.detection import detect
    from landslip.api.evaluation import evaluate
    from landslip.api.exporting import export
    from landslip.api.inspection import inspect
    from landslip.api.scoring import score
    from landslip.api.training import train
    from landslip.api.vectorizing import vectorize

__version__ = "0.2.0"
__all__ = [
    "LandslipError",
    "compare",
    "demo",
    "detect",
    "evaluate",
    "export",
    "inspect",
    "score",
    "train",
    "vectorize",
]

_HOMES = {
    "compare": "comparison",
    "demo": "demonstration",
    "detect": "detection",
    "evaluate": "evaluation",
    "export": "exporting",
    "inspect": "inspection",
    "score": "scoring",
    "train": "training",
    "vectorize": "vectorizing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(f"landslip.api.{_HOMES[name]}"), name)
        if name in ("networks", "training"):
            return import_module(f"landslip.{name}")
        raise AttributeError(f"module 'landslip' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
