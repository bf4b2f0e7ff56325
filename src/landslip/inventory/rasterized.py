"""Any polygons as runs of pixels. GDAL's rasterizer takes them one by one, through GeoJSON."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.inventory.runs import NO_RUNS, Runs, pitch_of, ramps


def runs_of(polygons: Any, grid: Grid) -> Runs:
    """The pixels whose centres each holds, with ids from 1. Where polygons overlap, so do runs."""
    (height, width), pitch = grid.shape, pitch_of(grid.shape[1])
    parts, owner = shapely.get_parts(np.atleast_1d(polygons), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    if not len(points):
        return NO_RUNS
    x, y = points.T
    below = np.ceil(y - 0.5).clip(0, height).astype(np.int64)
    counts = np.abs(np.diff(below)) * (np.diff(ring) == 0)
    edge, rows = (
        np.arange(len(counts)).repeat(counts),
        ramps(np.minimum(below[:-1], below[1:]), counts),
    )
    across = x[edge] + (rows + 0.5 - y[edge]) * (x[edge + 1] - x[edge]) / (y[edge + 1] - y[edge])
    indices = rows * pitch + np.ceil(across - 0.5).clip(0, width).astype(np.int64)
    # In order along each polygon's rows, its edges go in and out by turns.
    ids, indices = np.divmod(
        np.sort(owner[part][ring[edge]] * (height * pitch) + indices), height * pitch
    )
    runs = Runs(indices[::2], indices[1::2], (ids[::2] + 1).astype(np.int32))
    runs = runs.take(runs.starts < runs.stops)
    return runs.take(np.argsort(runs.starts))


def ground_of(polygons: Any, grid: Grid) -> Runs:
    """The pixels that any of them holds."""
    return runs_of(polygons, grid).flattened()


def area_of(runs: Runs, grid: Grid) -> float:
    """Square metres, or NaN. A pixel's area varies almost linearly over a band of rows."""
    rows, columns = np.divmod(runs.starts, pitch_of(grid.shape[1]))
    bands, lengths = np.unique(rows // 1024, return_inverse=True)[1], runs.lengths
    pixels = np.bincount(bands, lengths)
    centres = (
        np.bincount(bands, lengths * at) / pixels for at in (rows + 0.5, columns + lengths / 2)
    )
    return float(pixels @ grid.pixel_area(*centres)) if grid.measurable else np.nan


@dataclass(frozen=True)
class Rasterized:
    """`count` landslides, as the `Footprints` of runs that are all in memory."""

    grid: Grid
    runs: Runs
    count: int

    @classmethod
    def of(cls, polygons: NDArray[Any], grid: Grid) -> "Rasterized":
        return cls(grid, runs_of(polygons, grid), len(polygons))

    def __len__(self) -> int:
        return self.count

    @property
    def tiles(self) -> range:
        return range(len(self._boxes))

    def marked(self, tile: int) -> tuple[Box, Runs]:
        pitch = pitch_of(self.grid.shape[1])
        runs = self.runs.within(self._boxes[tile], pitch)
        return runs.box(pitch), runs

    @cached_property
    def _boxes(self) -> list[Box]:
        return self.runs.box(pitch_of(self.grid.shape[1])).tiles()
