"""The fields of each landslide, in true ground metres."""

import numpy as np
import shapely

from landslip.inventory.landslides import Fields, Landslides
from landslip.inventory.outlines import Outlines


def measure(landslides: Landslides, outlines: Outlines) -> Fields:
    """Lengths and areas are NaN where the pixel size is unknown."""
    regions = landslides.components.regions.take(outlines.ids - 1)
    perimeter = length = width = np.full(len(regions), np.nan)
    if landslides.grid.measurable and len(regions):
        rows, columns = regions.centres
        steps = landslides.grid.ground_steps(rows, columns)
        points, owner = shapely.get_coordinates(outlines.polygons, return_index=True)
        points -= np.column_stack([columns, rows])[owner]
        metres = steps[owner, :, 0] * points[:, :1] + steps[owner, :, 1] * points[:, 1:]
        ground = shapely.set_coordinates(outlines.polygons.copy(), metres)
        corners = shapely.get_coordinates(shapely.oriented_envelope(ground)).reshape(-1, 5, 2)
        sides = np.linalg.norm(corners[:, 1:3] - corners[:, :2], axis=2)
        perimeter, length, width = shapely.length(ground), sides.max(axis=1), sides.min(axis=1)
    return {
        "id": outlines.ids,
        "area_m2": landslides.areas[outlines.ids - 1],
        "perimeter_m": perimeter,
        "length_m": length,
        "width_m": width,
        "confidence": regions.value_sum / regions.pixels / 100,
        "truncated": regions.gaps > 0,
        **{name: column[outlines.ids - 1] for name, column in landslides.fields.items()},
    }
