"""Polygons of the landslides, in pixel coordinates, one each however many tiles it spans."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import shapes
from rasterio.transform import Affine

from landslip.imagery.box import Box
from landslip.inventory.components import Regions


class Outlines(NamedTuple):
    ids: NDArray[np.int64]
    polygons: NDArray[Any]


NO_OUTLINES = Outlines(np.empty(0, np.int64), np.empty(0, object))


def trace(ids: NDArray[np.int32], box: Box) -> Outlines:
    """The pieces of landslides in one tile."""
    marked = ids > 0
    rows, columns = np.flatnonzero(marked.any(axis=1)), np.flatnonzero(marked.any(axis=0))
    if not rows.size:
        return NO_OUTLINES
    used = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    corner = Affine.translation(box.left + columns[0], box.top + rows[0])
    found = list(shapes(ids[used], marked[used], connectivity=4, transform=corner))
    rings = [ring for geometry, _ in found for ring in geometry["coordinates"]]
    points = np.fromiter(chain.from_iterable(chain.from_iterable(rings)), float).reshape(-1, 2)
    offsets = (
        np.cumsum([0, *map(len, rings)]),
        np.cumsum([0, *(len(geometry["coordinates"]) for geometry, _ in found)]),
    )
    polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, offsets)
    return Outlines(np.array([value for _, value in found], np.int64), polygons)


class Assembler:
    """Takes tiles' pieces in reading order, and gives up each landslide once it is whole."""

    def __init__(self, regions: Regions, width: int) -> None:
        self._last, self._width = regions.last, width
        self._waiting: list[Outlines] = []

    def add(self, pieces: Outlines, box: Box) -> Iterator[Outlines]:
        """Yield, in order of id, the landslides that this tile completes."""
        self._waiting.append(pieces)
        if box.right < self._width:
            return
        ids, polygons = map(np.concatenate, zip(*self._waiting, strict=True))
        whole = self._last[ids - 1] < box.bottom * self._width
        self._waiting = [Outlines(ids[~whole], polygons[~whole])]
        if whole.any():
            yield _joined(ids[whole], polygons[whole])


def _joined(ids: NDArray[np.int64], pieces: NDArray[Any]) -> Outlines:
    order = np.argsort(ids, kind="stable")
    pieces = pieces[order]
    unique, firsts, counts = np.unique(ids[order], return_index=True, return_counts=True)
    polygons = pieces[firsts]
    for index in np.flatnonzero(counts > 1):
        union = shapely.union_all(pieces[firsts[index] : firsts[index] + counts[index]])
        polygons[index] = shapely.simplify(union, 0, preserve_topology=False)  # the seams' points
    return Outlines(unique, polygons)
