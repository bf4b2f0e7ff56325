"""An inventory on its plane: the landslides, and the ground that was seen."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from landslip.errors import DatasetError
from landslip.exposure.plane import Plane
from landslip.exposure.sources import Source, read_areas
from landslip.exposure.tables import Indices, Table
from landslip.imagery.placing import Numbers
from landslip.imagery.polygons import Polygons, Shapes, read_polygons
from landslip.imagery.vector_layers import _layers, tell
from landslip.imagery.vector_paths import LAYER, PICK, file_of
from landslip.inventory.layers import CONFIRMED, COVERAGE, DRAWN, EDITED, STATUSES, stated_statuses

EDGE = 0.05
"""Metres by which a feature may overstep the seen ground, as one that was clipped to it does."""

_STALE = 0.2
"""A stored area that differs from the outline's by more than this share is from before an edit."""


@dataclass(frozen=True)
class Ground:
    plane: Plane
    stored_crs: CRS
    landslides: Shapes
    areas: Numbers
    ids: list[int | str]
    id_column: str | None
    confirmed: NDArray[np.bool_] | None
    """None for an inventory that does not say."""
    seen: Any
    """One geometry, or None if nothing says what was mapped."""

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.landslides)

    @cached_property
    def seen_with_edge(self) -> Any:
        grown = shapely.buffer(self.seen, EDGE, join_style="mitre")
        shapely.prepare(grown)
        return grown

    def crs_of(self, source: Source) -> CRS:
        if source.crs is None:
            message = f"has no CRS, and is taken to be in the inventory's ({self.stored_crs})."
            tell(source.path, logging.WARNING, message)
        return source.crs or self.stored_crs


def read_ground(inventory: Path, aoi: Sequence[Path]) -> Ground:
    """`aoi` says what was mapped, or narrows what a result's coverage says."""
    source, table, shapes, rows = read_areas(inventory)
    if source.crs is None:
        raise DatasetError(
            f"{inventory} has no CRS, so nothing can be laid over it or measured in metres. "
            "Assign its CRS, or for a result, georeference the scene and map it again."
        )
    ours = source.layer == LAYER and {"id", "area_m2", "confidence"} <= set(table.columns)
    landslides = Polygons(inventory, shapes, source.crs)
    stated = [read_polygons(path) for path in aoi]
    claims = [
        [own._replace(crs=own.crs or source.crs) for own in claim]
        for claim in (_coverage(source), stated)
        if claim
    ]
    plane = Plane.around([landslides, *(claims[0] if claims else ())])
    laid, _ = plane.laid(landslides)
    seen = None
    for claim in claims:
        union = shapely.union_all(np.concatenate([plane.laid(own)[0] for own in claim]))
        seen = union if seen is None else shapely.intersection(seen, union)
    shapely.prepare(seen)
    if aoi and len(laid) and not shapely.intersects(seen, laid).any():
        raise DatasetError(
            f"{' with '.join(map(str, aoi))} holds none of the landslides of {inventory}. "
            "Check that it is the right file and has the right CRS."
        )
    areas = plane.areas(laid)
    if ours:  # so that zones add up to the result's own total, which is of pixels
        stored = np.ma.filled(table.columns["area_m2"].astype(float), np.nan)
        areas = np.where(abs(stored - areas) <= _STALE * areas, stored, areas)
    return Ground(plane, source.crs, laid, areas, *_ids(table, rows), _confirmed(table, ours), seen)


def _coverage(source: Source) -> list[Polygons]:
    file = file_of(source.path)
    if source.layer != LAYER or COVERAGE not in {layer.name for layer in _layers(file)}:
        return []
    return [read_polygons(Path(f"{file}{PICK}{COVERAGE}"), where="state = 'mapped'")]


def _ids(table: Table, rows: Indices) -> tuple[list[int | str], str | None]:
    """From a column in which every landslide has its own, or else their rows, from 1."""
    for name in filter(None, (table.named("id"), table.named("objectid"), table.key)):
        column = table.columns[name]
        if len(set(column.compressed().tolist())) == len(rows):
            whole = column.dtype.kind in "iuf" and not np.any(column % 1)
            return column.astype(int if whole else str).tolist(), name
    return (rows + 1).tolist(), None


def _confirmed(table: Table, ours: bool) -> NDArray[np.bool_] | None:
    """In another's inventory, `status` may mean something else."""
    name = table.named("status")
    statuses = stated_statuses(
        table.columns[name].tolist() if name else [None] * len(table.geometry)
    )
    said = set(statuses) - {""}
    if not ours and not (said and said <= set(STATUSES)):
        return None
    return np.isin(statuses, [CONFIRMED, EDITED, DRAWN])
