"""Finding the black or white fill around a scene whose file does not declare it.

Fresh scars are often pure white and deep shadow pure black, so colour alone decides nothing. A
collar is also large, joined to the edge, and ends abruptly, where glare and shadow fade out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from landslip.imagery.box import Box, Shape
from landslip.imagery.raster import Dataset
from landslip.imagery.values import ValueReader, Values, shrunk

MAP_SIDE = 1536
"""Collars are mapped on a copy of the scene thinned to this many pixels."""

LEAST_CONTACT = 24
"""Pixels along the scene's edge."""

RINGING = {"black": 3, "white": 10}
"""Near its edge, lossy fill strays by this many times what it does elsewhere. A white fringe would
look like a scar, so more of it is taken."""

LARGE = {"black": (0.02, 0.005), "white": (0.08, 0.05)}
"""A collar holds this share of the scene's edge, or this share of its area."""


@dataclass(frozen=True)
class Collar:
    """Fill of one value, and a coarse map of where that value means no data."""

    colour: str
    value: float
    tolerance: float
    region: NDArray[np.bool_]

    def covers(self, bands: NDArray[Any], box: Box, shape: Shape) -> NDArray[np.bool_]:
        """Which pixels are collar, of `bands` read from `box` of the scene at `shape`."""
        rows = (np.arange(box.top, box.bottom) + 0.5) * self.region.shape[0] / shape[0]
        columns = (np.arange(box.left, box.right) + 0.5) * self.region.shape[1] / shape[1]
        near = self.region[rows.astype(int)].take(columns.astype(int), axis=1)
        return near & _is_fill(bands, self.value, self.tolerance) if near.any() else near


def find_collars(dataset: Dataset, reader: ValueReader) -> list[Collar]:
    """A scene's collars. Only its edge is read unless that looks like one."""
    lossy = {dataset.driver.lower(), dataset.profile.get("compress")} & {"jpeg", "webp"}
    tolerance = 6 if lossy and reader.dtype == np.uint8 else 0
    fills = _fills_on(_edge(dataset, reader), tolerance)
    if not fills:
        return []
    thin = reader.read(dataset, Box.of(dataset.shape), shrunk(dataset.shape, MAP_SIDE))
    found = (_trace(thin, value, tolerance, dataset.shape) for value in fills)
    return [collar for collar in found if collar is not None]


def _is_fill(bands: NDArray[Any], value: float, tolerance: float) -> NDArray[np.bool_]:
    return (bands.min(axis=0) >= value - tolerance) & (bands.max(axis=0) <= value + tolerance)


def _edge(dataset: Dataset, reader: ValueReader) -> Values:
    height, width = dataset.shape
    rows, columns = min(height, 256), min(width, 256)
    sides = [
        reader.read(dataset, Box(0, 0, 1, width), (1, columns)),
        reader.read(dataset, Box(0, 0, height, 1), (rows, 1)),
        reader.read(dataset, Box(height - 1, 0, height, width), (1, columns)),
        reader.read(dataset, Box(0, width - 1, height, width), (rows, 1)),
    ]
    return Values(
        np.concatenate([side.bands.reshape(len(side.bands), -1) for side in sides], axis=1),
        np.concatenate([side.valid.ravel() for side in sides]),
    )


def _fills_on(edge: Values, tolerance: float) -> list[float]:
    """The extreme values that fill all bands along a stretch of the edge."""
    bands = edge.bands[:, edge.valid]
    if not bands.size:
        return []
    extremes = {0, 255} if bands.dtype == np.uint8 else {0, bands.min().item(), bands.max().item()}
    enough = 0.01 * edge.valid.size
    return [value for value in sorted(extremes) if _is_fill(bands, value, tolerance).sum() > enough]


def _trace(thin: Values, value: float, tolerance: float, shape: Shape) -> Collar | None:
    fill = _is_fill(thin.bands, value, tolerance) & thin.valid
    ground = thin.valid & ~fill
    brightness = thin.bands.mean(axis=0, dtype=np.float64)
    typical = np.median(brightness[ground]) if ground.any() else 1
    colour = "white" if value > typical else "black"

    parts, count = ndimage.label(fill)
    edge = np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])
    contact = np.bincount(edge, minlength=count + 1) / edge.size
    area = np.bincount(parts.ravel(), minlength=count + 1) / parts.size
    large = (contact >= LARGE[colour][0]) | (area >= LARGE[colour][1])
    large &= contact * 2 * sum(shape) >= LEAST_CONTACT

    # JPEG rings beside a sharp edge, so what is nearly fill says nothing of the ground.
    nearly = _is_fill(thin.bands, value, RINGING[colour] * tolerance)
    ground &= ~nearly
    region = np.zeros_like(fill)
    for part in np.flatnonzero(large[1:]) + 1:
        # The margin takes in that ringing, and the fill that thinning stepped over.
        widened = ndimage.maximum_filter(parts == part, size=11 if tolerance else 5)
        beside = brightness[widened & ground]
        if not beside.size or _abrupt(np.median(beside), value, typical):
            region |= widened
    if not region.any():
        return None
    # A collar's tips run on along the edge, too thin to keep their value or to be on the map.
    rim = np.ones_like(region)
    rim[8:-8, 8:-8] = False
    region = ndimage.binary_propagation(region, mask=rim & nearly)
    if region.shape != shape:
        region[[0, -1]] = region[:, [0, -1]] = True
    return Collar(colour, value, RINGING[colour] * tolerance, region)


def _abrupt(beside: float, fill: float, typical: float) -> bool:
    """Whether the ground beside the fill is well on the way to the scene's typical brightness."""
    return abs(beside - fill) > 0.3 * abs(typical - fill)
