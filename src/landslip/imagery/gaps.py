"""No data that a file does not declare: stand-in values, and the holes in a mosaic.

Each kind says, through `covers`, which pixels it makes no data, of `bands` that were read from a
`box` of the scene at a `shape`.
"""

from dataclasses import dataclass
from typing import Annotated, Any
from xml.etree import ElementTree as xml

import numpy as np
from numpy.typing import NDArray

from landslip.imagery.box import Box, Shape
from landslip.imagery.packing import PACKED
from landslip.imagery.raster import Dataset

STAND_INS = (-99_999, -32_768, -32_767, -9999, -999, 9999, 32_767, 65_535)
"""What software writes for no data, beside the ends of a type's range."""


@dataclass(frozen=True)
class StandIns:
    """Values that are far from all the real ones. Zero counts only in all bands at once."""

    below: float
    above: float
    zero: bool
    seen: tuple[float, ...]

    @property
    def description(self) -> str:
        return ", ".join(f"undeclared value {value:g}" for value in self.seen)

    def covers(self, bands: NDArray[Any], box: Box, shape: Shape) -> NDArray[np.bool_]:
        hit = np.zeros(box.shape, bool)
        if self.zero:
            hit |= ~bands.any(axis=0)
        far = (bands < self.below) | (bands > self.above)
        if far.any():
            hit |= (far & _is_stand_in(bands)).any(axis=0)
        return hit


def _is_stand_in(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.isin(values, STAND_INS) | (values >= 2.0**31 - 1) | (values <= -(2.0**31))


def find_stand_ins(sample: NDArray[Any]) -> StandIns | None:
    """From a sample (bands, n) of a scene that is not 8-bit."""
    suspect, blank = _is_stand_in(sample), ~sample.any(axis=0)
    real = sample[:, ~suspect.any(axis=0) & ~blank]
    if not real.size:
        return None
    low, high = float(real.min()), float(real.max())
    reach = 1.5 * max(high - low, abs(high))
    below, above, zero = low - reach / 3, high + reach, low > 0.1 * (high - low)
    seen = np.unique(sample[suspect & ((sample < below) | (sample > above))]).tolist()
    return StandIns(below, above, zero, (*seen, *[0] * bool(zero and blank.any())))


@dataclass(frozen=True)
class Holes:
    """Where no tile of a VRT lies. `tiles` holds left, top, width and height, as shares."""

    tiles: Annotated[NDArray[np.float64], PACKED]
    description = "between the tiles of the mosaic"

    def tiles_in(self, box: Box, shape: Shape) -> NDArray[np.int64]:
        """Left, top, right and bottom, within `box` of the scene at `shape`, of the tiles there."""
        corners = np.column_stack([self.tiles[:, :2], self.tiles[:, :2] + self.tiles[:, 2:]])
        corners = np.rint(corners * (shape[::-1] * 2)) - (box.left, box.top) * 2
        inside = corners.clip(0, box.shape[::-1] * 2).astype(int)
        return inside[(inside[:, :2] < inside[:, 2:]).all(axis=1)]

    def covers(self, bands: NDArray[Any], box: Box, shape: Shape) -> NDArray[np.bool_]:
        hole = np.ones(box.shape, bool)
        for left, top, right, bottom in self.tiles_in(box, shape):
            hole[top:bottom, left:right] = False
        return hole & ~bands.any(axis=0) if hole.any() else hole


def find_holes(dataset: Dataset, band: int) -> Holes | None:
    if dataset.driver != "VRT":
        return None
    sources = dataset.tags(band, "vrt_sources").values()
    places = [xml.fromstring(source).find("DstRect") for source in sources]
    keys = ("xOff", "yOff", "xSize", "ySize")
    tiles = [[float(place.attrib[key]) for key in keys] for place in places if place is not None]
    if not tiles or len(tiles) < len(places) or [0, 0, *dataset.shape[::-1]] in tiles:
        return None
    return Holes(np.array(tiles) / (dataset.shape[::-1] * 2))
