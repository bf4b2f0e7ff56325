"""What people have decided in a result, on the grid of each of its scenes, for a model to learn."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.errors import SceneError
from landslip.imagery.grid import Grid
from landslip.imagery.polygons import mended
from landslip.imagery.raster import grid_of
from landslip.imagery.source import Source
from landslip.imagery.warping import Warp
from landslip.inventory.geopackage import GeoPackage
from landslip.inventory.layers import CHECKED, LANDSLIDES, REJECTED, UNCHECKED, stated_statuses
from landslip.inventory.rasterized import ground_of, runs_of
from landslip.inventory.result import Result
from landslip.inventory.summary import SceneFacts, scenes_of

Shapes = NDArray[Any]


class Decisions(NamedTuple):
    """Polygons in a scene's columns and rows, of the ground that was mapped from it."""

    facts: SceneFacts
    source: Source
    grid: Grid
    checked: Shapes
    landslides: Shapes
    """All that reach checked ground, and those elsewhere that a person vouched for."""
    rejected: Shapes


def decisions_of(result: Result, file: GeoPackage) -> list[Decisions]:
    """For each scene that has any. `file` is the result's GeoPackage, on its grid."""
    rows, checked = file.read(LANDSLIDES), shapely.union_all(_valid(file.read(CHECKED).shapes))
    shapely.prepare(checked)
    status = stated_statuses(own or UNCHECKED for own in rows["status"])
    counts = (status != UNCHECKED) | shapely.intersects(checked, rows.shapes)
    landslides = _valid(rows.shapes[counts & (status != REJECTED)])
    rejected = _valid(np.concatenate([file.read(REJECTED).shapes, rows.shapes[status == REJECTED]]))
    outlines = [(shapes, runs_of(shapes, result.grid)) for shapes in (landslides, rejected)]
    scenes, found = scenes_of(result.summary), []
    for facts in scenes:
        coverage = result.coverage
        ground = coverage.mapped_from(facts["name"]) if scenes[1:] else coverage.mapped
        own = [
            shapely.get_parts(coverage.shape_of(ground_of(checked, result.grid) & ground)),
            *(shapes[runs.common(ground, len(shapes)) > 0] for shapes, runs in outlines),
        ]
        if not any(map(len, own)):
            continue
        if not (source := result.source_of(facts)):
            raise SceneError(
                f"The imagery of {facts['name']} is gone or has changed, so nothing can be learnt "
                "from it. Put it back where it was, or in the folder above the result."
            )
        with source.open() as dataset:
            grid = grid_of(dataset)
        warp = Warp.between(grid, result.grid, facts.get("shift", (0, 0)))
        found.append(
            Decisions(facts, source, grid, *(_valid(warp.backward(shapes)) for shapes in own))
        )
    return found


def _valid(shapes: Shapes) -> Shapes:
    return mended(shapes[shapely.area(shapes) > 0], keep_collapsed=False)
