"""The fields of each landslide, in true ground metres."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.grid import Grid
from landslip.imagery.placing import Numbers
from landslip.inventory.components import Regions
from landslip.inventory.landslides import Fields


def measure(polygons: NDArray[Any], regions: Regions, grid: Grid) -> Fields:
    """Of the outlines of some regions. Lengths are NaN where the pixel size is unknown."""
    return {
        **lengths(polygons, grid, *regions.centres),
        "confidence": regions.value_sum / regions.pixels / 100,
        "truncated": regions.gaps > 0,
    }


def lengths(polygons: NDArray[Any], grid: Grid, rows: Numbers, columns: Numbers) -> Fields:
    """Of polygons whose centres are at these rows and columns."""
    perimeter = length = width = np.full(len(polygons), np.nan)
    if grid.measurable and len(polygons):
        steps = grid.ground_steps(rows, columns)
        points, owner = shapely.get_coordinates(polygons, return_index=True)
        points -= np.column_stack([columns, rows])[owner]
        metres = steps[owner, :, 0] * points[:, :1] + steps[owner, :, 1] * points[:, 1:]
        ground = shapely.set_coordinates(polygons.copy(), metres)
        corners = shapely.get_coordinates(shapely.oriented_envelope(ground)).reshape(-1, 5, 2)
        sides = np.linalg.norm(corners[:, 1:3] - corners[:, :2], axis=2)
        perimeter, length, width = shapely.length(ground), sides.max(axis=1), sides.min(axis=1)
    return {"perimeter_m": perimeter, "length_m": length, "width_m": width}
