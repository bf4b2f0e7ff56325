"""The layers of `landslides.gpkg`, and their fields."""

import numpy as np
import shapely

from landslip.imagery.grid import Grid
from landslip.imagery.vector_paths import LAYER
from landslip.inventory.coverage import STATES, Coverage, Part, ground_areas
from landslip.inventory.geopackage import GeoPackage, Table
from landslip.inventory.rasterized import area_of

LANDSLIDES, REJECTED, CHECKED, COVERAGE, SAMPLE = LAYER, "rejected", "checked", "coverage", "sample"
REPLACED = "landslip_replaced"
"""Outlines as they were before a person reshaped, split or merged them. A GIS does not list it."""

UNCHECKED, CONFIRMED, EDITED, DRAWN = STATUSES = "unchecked", "confirmed", "edited", "drawn"
NEW, GROWN, UNCHANGED = CHANGES = "new", "grown", "unchanged"

SHAPE_FIELDS = dict.fromkeys(
    ("area_m2", "perimeter_m", "length_m", "width_m", "confidence"), "REAL"
)
USUAL_FIELDS = {
    "id": "INTEGER",
    **SHAPE_FIELDS,
    "truncated": "BOOLEAN",
    "status": "TEXT",
    "scene": "TEXT",
    "first_seen": "DATE",
}
TERRAIN_FIELDS = ("slope_deg", "aspect_deg", "elevation_min_m", "elevation_max_m")
OWN_FIELDS = (
    USUAL_FIELDS | dict.fromkeys((*TERRAIN_FIELDS, "new_fraction"), "REAL") | {"change": "TEXT"}
)
"""Any other field is a user's."""


def add_layers(file: GeoPackage, coverage: Coverage | None) -> None:
    """Whatever is missing. The coverage, if one is given, takes the place of what was there."""
    file.create(LANDSLIDES, "POLYGON", USUAL_FIELDS)
    file.create(REJECTED, "POLYGON", {"id": "INTEGER"})
    file.create(CHECKED, "POLYGON", {})
    file.create(COVERAGE, "MULTIPOLYGON", {"state": "TEXT", "scene": "TEXT", "area_m2": "REAL"})
    if coverage is not None:
        file.delete(COVERAGE, file.read(COVERAGE, shapes=False).fids)
        states, scenes, shapes = np.array(coverage.parts, object).reshape(-1, 3).T
        grid = coverage.grid
        areas = [area_of(runs, grid) for runs in coverage.runs.values()]
        areas += [
            ground_areas(shapely.get_parts(part.shape), grid).sum() for part in coverage.beyond
        ]
        columns = {"state": states, "scene": scenes, "area_m2": areas}
        file.insert(COVERAGE, shapes, columns)


def coverage_of(rows: Table, grid: Grid) -> Coverage | None:
    parts = map(Part, rows["state"], rows["scene"], rows.shapes)
    known = [part for part in parts if part.state in STATES and part.shape]
    return Coverage.of_parts(grid, known) if known else None
