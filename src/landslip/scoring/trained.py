"""Which ground of a stored result its model was trained on."""

import json
import logging
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely
from rasterio.crs import CRS

from landslip.datasets.ground import Ground
from landslip.errors import ModelError
from landslip.imagery.grid import Grid
from landslip.imagery.overlay import PolygonOverlay
from landslip.imagery.raster import open_raster
from landslip.imagery.vector_paths import file_of, is_vector
from landslip.inventory.contents import summary_beside
from landslip.inventory.rasters import TAG
from landslip.model.file import load_model

log = logging.getLogger(__name__)


def trained_part(prediction: Path, grid: Grid) -> PolygonOverlay | None:
    """As the result states it; or else as its model does, if that is still where it was."""
    origin: Any = summary_beside(file_of(prediction))
    if origin is None and not is_vector(prediction):
        with open_raster(prediction) as dataset:
            origin = json.loads(dataset.tags().get(TAG, "{}")).get("origin")
    if not origin or "model" not in origin:
        return None
    model = origin["model"]
    if "trained_on" in model:
        crs = CRS.from_user_input(origin["crs"]) if origin["crs"] else grid.crs
        return PolygonOverlay.of(shapely.from_wkt(model["trained_on"]), crs, grid, prediction)
    part = _ground_of(model["file"], model["sha256"]).within(Path(origin["scene"][0]), grid)
    return PolygonOverlay.of(part, grid.crs, grid, prediction)


@lru_cache(4)
def _ground_of(file: str, sha256: str) -> Ground:
    for path in (file, None):
        try:
            model = load_model(path)
        except ModelError:
            continue
        if model.sha256 == sha256:
            return Ground.of(model.card.training)
    log.warning("%s is gone or has changed, so ground that it learnt from is not told apart.", file)
    return Ground()
