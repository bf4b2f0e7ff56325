"""The layers of `landslides.gpkg`, and their fields."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.grid import Grid
from landslip.imagery.vector_paths import LAYER
from landslip.inventory.coverage import STATES, Coverage, Part, ground_areas
from landslip.inventory.geopackage import GeoPackage, Table
from landslip.inventory.rasterized import area_of
from landslip.inventory.summary import Summary

LANDSLIDES, REJECTED, CHECKED, COVERAGE, SAMPLE = LAYER, "rejected", "checked", "coverage", "sample"
REPLACED = "landslip_replaced"
"""Outlines as they were before a person reshaped, split or merged them. A GIS does not list it."""
RETIRED = "retired"
"""Drafts that a later draft dropped, and on which a user had filled in a column."""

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
SAMPLE_FIELDS = {"id": "INTEGER", "stratum": "TEXT", "reference": "INTEGER"}
TERRAIN_FIELDS = ("slope_deg", "aspect_deg", "elevation_min_m", "elevation_max_m")
OWN_FIELDS = (
    USUAL_FIELDS | dict.fromkeys((*TERRAIN_FIELDS, "new_fraction"), "REAL") | {"change": "TEXT"}
)


def fields_of(summary: Summary) -> dict[str, str]:
    """Those that Landslip fills in this result. Any other is a user's."""
    optional = {"dem": TERRAIN_FIELDS, "new_count": ["new_fraction"], "changes": ["change"]}
    names = [name for key, own in optional.items() if key in summary for name in own]
    return USUAL_FIELDS | {name: OWN_FIELDS[name] for name in names}


def stated_statuses(texts: Iterable[Any]) -> NDArray[Any]:
    """However they were typed. Empty for a row that has none."""
    return np.array([str(text or "").strip().lower() for text in texts], object)


def are_statuses(texts: Iterable[Any]) -> NDArray[np.bool_]:
    return np.isin(stated_statuses(texts), ["", *STATUSES, REJECTED])


def add_layers(file: GeoPackage, coverage: Coverage | None) -> None:
    """Whatever is missing but measures. A coverage takes the place of what was there."""
    file.create(
        LANDSLIDES, "POLYGON", {n: k for n, k in USUAL_FIELDS.items() if n not in SHAPE_FIELDS}
    )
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
