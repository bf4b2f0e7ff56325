"""A DEM in any CRS and resolution, asked about points of a scene.

It is never warped, since resampling flattens slopes. The points go to its own cells instead.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
from affine import Affine
from numpy.typing import NDArray
from rasterio.enums import ColorInterp

from landslip.errors import SceneError
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.limits import check_dataset
from landslip.imagery.placing import Numbers, in_terms_of, placer
from landslip.imagery.raster import Dataset, Handles, grid_of
from landslip.imagery.values import has_mask
from landslip.options import Unit

FOOT = 0.3048
ON_LAND = -500, 9000
"""Metres. Any other height is a mark for no data, such as −9999, whether it is declared or not."""

INLAND = 50
"""Metres. Where no ground is lower, a height of zero is the fill that reprojecting leaves."""

FINEST_CELL = 1.0
"""Metres. Below this, slope is that of boulders and trees."""

ROUNDING = 1.05
"""Metres. Rounding the heights makes steps on gentle ground too, but none higher than this."""

SAMPLE_SIDE = 512
MOST_CELLS = 3000**2
_AROUND = np.arange(-1, 2)
_HORN = np.array([1, 2, 1], np.float32)[:, None, None]


class Dem:
    """It may be asked from several threads at once."""

    def __init__(self, path: Path, scene: Grid, unit: Unit | None = None) -> None:
        self.path = path
        self._handles = Handles(path)
        with self._handles.borrow() as dataset:
            check_dataset(dataset, path)
            _require_heights(dataset, path)
            own = grid_of(dataset)
            metres = _metres_in_unit(dataset, own, path, unit)
            self._gain, self._offset = dataset.scales[0] * metres, dataset.offsets[0] * metres
        self._place = placer(scene, own, path)
        grid = in_terms_of(scene, own)
        if not grid.measurable:
            raise SceneError(f"{path} has no pixel size, which slope needs. Give --pixel-size.")

        self._stored = grid
        shares = np.array([[2, 1, 1, 3, 3], [2, 1, 3, 1, 3]]) / 4
        points = self._place(*shares * np.array(scene.shape[::-1])[:, None])[::-1]
        points = np.clip(np.nan_to_num(points), 0, np.subtract(grid.shape, 1)[:, None])
        cell = float(np.sqrt(grid.pixel_area(*points[:, :1])[0]))
        pixel = min(scene.pixel_size or [cell])
        # A finer DEM is decimated to the scene's pixels, as all that is read of it must be held.
        self._decimate(int(1.02 * max(pixel, FINEST_CELL) / cell))
        samples = self._samples(points.T.astype(int))
        self._decimate(self._step * _step_width(samples, ROUNDING / abs(self._gain)))
        self.cell_in_pixels = self._step * cell / pixel
        lowest = min((s[s > 0].min() * self._gain for s in samples if (s > 0).any()), default=0)
        self._void = 0 if lowest > INLAND else np.nan

    def at(self, columns: Numbers, rows: Numbers, groups: NDArray[np.integer]) -> Numbers:
        """For each point: its height, and the rise in a metre east and in a metre to true north.

        They are NaN without cover. The points of a group must lie close enough to share a north.
        """
        x, y = self._place(columns, rows)
        result = np.full((3, len(x)), np.nan)
        height, width = self._stored.shape
        inside = np.flatnonzero((x >= 0) & (x < width) & (y >= 0) & (y < height))
        if not len(inside):
            return result
        x = np.minimum(x[inside] / self._step, self._grid.shape[1] - 1e-6)
        y = np.minimum(y[inside] / self._step, self._grid.shape[0] - 1e-6)
        groups = groups[inside]
        heights, across, down = self._surface(x, y)
        sample = np.zeros(groups.max() + 1, np.int64)
        sample[groups] = np.arange(len(groups))
        cells_in_a_metre = np.linalg.inv(self._grid.ground_steps(y[sample], x[sample]))
        east, north = (
            across * cells_in_a_metre[groups, 0, axis] + down * cells_in_a_metre[groups, 1, axis]
            for axis in (0, 1)
        )
        result[:, inside] = heights, east, north
        return result

    def close(self) -> None:
        self._handles.close()

    def _decimate(self, step: int) -> None:
        """Use only every `step`th cell."""
        grid = self._stored
        self._step = step = max(1, min(step, min(grid.shape) // 3))
        self._grid = replace(
            grid,
            shape=(grid.shape[0] // step, grid.shape[1] // step),
            transform=grid.transform @ Affine.scale(step),
            stated_pixel_size=grid.stated_pixel_size and grid.stated_pixel_size * step,
        )

    def _samples(self, points: NDArray[np.int64]) -> list[NDArray[np.float32]]:
        """The squares that hold some rows and columns of the stored grid."""
        corners = SAMPLE_SIDE * np.unique(points // self._step // SAMPLE_SIDE, axis=0)
        boxes = (Box.of((SAMPLE_SIDE, SAMPLE_SIDE), *at).overlap(self._grid.box) for at in corners)
        return [self._read(box) for box in boxes if not box.empty]

    def _surface(self, x: Numbers, y: Numbers) -> NDArray[np.float32]:
        """The bilinear height, and the rise from cell to cell across and down, by Horn's method."""
        column, row = x.astype(np.int64), y.astype(np.int64)
        box = Box(row.min(), column.min(), row.max() + 1, column.max() + 1).grown(1)
        if box.shape[0] * box.shape[1] > MOST_CELLS:
            along = row if box.shape[0] > box.shape[1] else column
            first = along <= (along.min() + along.max()) // 2
            halves = np.empty((3, len(x)), np.float32)
            for half in (first, ~first):
                halves[:, half] = self._surface(x[half], y[half])
            return halves

        flat = (row - box.top) * box.shape[1] + column - box.left
        around = (_AROUND[:, None] * box.shape[1] + _AROUND)[..., None]
        cells = self._read(box).take(flat + around)
        void, cells = cells == self._void, cells * self._gain + self._offset
        cells[void | (cells < ON_LAND[0]) | (cells > ON_LAND[1])] = np.nan
        near_x, near_y = (
            np.maximum(1 - np.abs(part - 0.5 - _AROUND[:, None]), 0, dtype="f4")
            for part in (x - column, y - row)
        )
        surface = np.array(
            [
                _mean(cells, near_y[:, None] * near_x),
                _mean(np.diff(cells, axis=1), _HORN),
                _mean(np.diff(cells, axis=0).swapaxes(0, 1), _HORN),
            ]
        )
        surface[:, np.isnan(cells[1, 1])] = np.nan
        return surface

    def _read(self, box: Box) -> NDArray[np.float32]:
        """Stored values, with NaN for no data and beyond the edge."""
        values, part = np.full(box.shape, np.nan, np.float32), box.overlap(self._grid.box)
        where = {"window": Box(*(self._step * int(end) for end in part)).window}
        into = values[part.within(box)]

        def read(dataset: Dataset) -> tuple[NDArray[Any], Any]:
            stored = dataset.read(1, out_shape=part.shape, **where)
            known = stored != dataset.nodata if dataset.nodata is not None else True
            if has_mask(dataset, 1) or dataset.count > 1:
                known &= dataset.read_masks(1, out_shape=part.shape, **where) > 0
            return stored, known

        stored, known = self._handles.use(read)
        with np.errstate(over="ignore"):
            np.copyto(into, stored, "unsafe", known)
        return values


def _step_width(samples: list[NDArray[np.float32]], least: float) -> int:
    """How many cells wide the steps are, in a DEM that was enlarged by nearest neighbour.

    That is what a GIS does by default, and on its level treads most of the slope would be lost.
    """
    widths = []
    for lines in (*samples, *(sample.T for sample in samples)):
        line, column = np.nonzero((rises := np.abs(np.diff(lines[::8]))) > 0)
        high = rises[line, column] > least
        between = np.diff(column)[(np.diff(line) == 0) & high[1:] & high[:-1]]
        if len(between) > 3 * len(np.unique(line[high])):  # a cliff or two are no staircase
            widths.append(int(np.percentile(between, 25)))
    return min(widths, default=1)


def _mean(values: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """Over the first two axes, leaving out NaN."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values * weights, 0).sum((0, 1)) / (known * weights).sum((0, 1))


def _require_heights(dataset: Dataset, path: Path) -> None:
    bands = sum(colour != ColorInterp.alpha for colour in dataset.colorinterp)
    if bands != 1 or (dataset.dtypes[0] == "uint8" and dataset.scales[0] == 1):
        raise SceneError(
            f"{path} is a picture, such as a hillshade, and not a DEM. "
            "Give one band of heights, as 16-bit or floating-point numbers."
        )


def _metres_in_unit(dataset: Dataset, grid: Grid, path: Path, stated: Unit | None) -> float:
    name = (stated or dataset.units[0] or "").lower()
    if any(word in name for word in ("ft", "foot", "feet")):
        return FOOT
    if name == "m" or name.startswith("met") or grid.crs is None:
        return 1
    axes = pyproj.CRS.from_wkt(grid.crs.to_wkt()).axis_info
    if len(axes) > 2:
        return axes[2].unit_conversion_factor
    if name or "foot" in axes[0].unit_name.lower():
        cause = f"its heights are in {name!r}" if name else "its CRS is in feet"
        raise SceneError(
            f"{path}: {cause}, and it does not say that they are metres or feet. "
            "Give --dem-unit m or --dem-unit ft."
        )
    return 1
