"""What `summary.json` holds, and what `inspect` says of a scene."""

from dataclasses import asdict
from math import sqrt
from typing import Any, NotRequired, TypedDict

from landslip import __version__
from landslip.detection.detector import working_shape
from landslip.errors import SceneError
from landslip.imagery.box import Shape
from landslip.imagery.grid import Grid
from landslip.imagery.scene import Scene
from landslip.inventory.landslides import Criteria, Landslides
from landslip.model.card import Card

FAR_COARSER = 1.25
"""Times the model's coarsest pixel, after a scene has been enlarged as far as it will be."""

NO_PIXEL_SIZE = (
    "The pixel size is unknown, so the work is in pixels: measures in metres are empty, and no "
    "minimum area applies. Give --pixel-size in metres."
)


class Summary(TypedDict):
    """One scene's result. docs/outputs.md describes every key; these are the most used."""

    name: str
    count: int
    area_m2: float | None
    mapped_area_m2: float | None
    threshold: float
    min_area_m2: float
    seconds: float
    working_pixel_size_m: float | None
    resumed_blocks: int
    warnings: list[str]
    files: dict[str, str]
    folder: NotRequired[str]
    skipped: NotRequired[bool]


def describe(scene: Scene, card: Card, shape: Shape | None = None) -> dict[str, Any]:
    """How a scene is read for a model. `shape` is the working one, if a trial has found it."""
    grid, shape = scene.grid, shape or working_shape(scene.grid, card)
    size = working = None
    warnings = [NO_PIXEL_SIZE]
    if grid.pixel_size is not None:
        size = sqrt(grid.pixel_size[0] * grid.pixel_size[1])
        working = size * sqrt(grid.shape[0] * grid.shape[1] / (shape[0] * shape[1]))
        warnings = []
        if card.pixel_size and working > FAR_COARSER * card.pixel_size[1]:
            warnings.append(
                f"The pixels are {size:.3g} m, far coarser than the model's range, which ends at "
                f"{2 * card.pixel_size[1]:.3g} m. Expect many missed and false landslides."
            )
    if scene.synthetic:
        warnings.append("This scene is synthetic. It shows no real ground, and proves no accuracy.")
    return {
        "name": scene.source.name,
        "scene": [str(file.resolve()) for file in scene.source.files],
        "width": grid.shape[1],
        "height": grid.shape[0],
        "crs": grid.crs.to_string() if grid.crs else None,
        "pixel_size_m": size,
        "working_pixel_size_m": working,
        "working_width": shape[1],
        "working_height": shape[0],
        "bands": scene.bands,
        "scaling": asdict(scene.scaling),
        "nodata": scene.nodata_marks,
        "warnings": warnings,
    }


def totals(landslides: Landslides, criteria: Criteria) -> dict[str, Any]:
    return {
        "format_version": 1,
        "version": __version__,
        "count": len(landslides),
        "area_m2": landslides.area,
        "mapped_area_m2": landslides.mapped_area,
        "landslide_pixels": int(landslides.components.regions.pixels.sum()),
        "mapped_pixels": landslides.mapped_pixels,
        "threshold": criteria.threshold,
        "min_area_m2": criteria.min_area,
    }


def require_metres(grid: Grid, min_area: float | None, path: object) -> None:
    """A minimum area that the user asked for must not be dropped in silence."""
    if min_area and not grid.measurable:
        raise SceneError(f"{path} has no pixel size, which --min-area needs. Give --pixel-size.")
