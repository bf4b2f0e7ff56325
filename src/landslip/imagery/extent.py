"""Where on a scene to look: inside the area of interest, and outside what is excluded."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp

from landslip.errors import DatasetError
from landslip.files import hash_of
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.overlay import PolygonOverlay, RasterOverlay, is_vector
from landslip.imagery.raster import grid_of, open_raster
from landslip.imagery.resample import resample
from landslip.imagery.source import Source


class RasterArea:
    """The pixels at which a raster is neither zero nor no data."""

    def __init__(self, path: Path, grid: Grid) -> None:
        self._path, self._overlay = path, RasterOverlay(path, grid)
        with open_raster(path) as dataset:
            self._nodata, self._own = dataset.nodata, grid_of(dataset)
            self._alpha = np.array([colour == ColorInterp.alpha for colour in dataset.colorinterp])

    def read(self, box: Box) -> NDArray[np.bool_]:
        bands, reached = self._overlay.read(box)
        marked = (bands != 0) & (bands != self._nodata) & ~np.isnan(bands)
        return reached & marked[~self._alpha].any(axis=0) & marked[self._alpha].all(axis=0)

    def touches(self, box: Box) -> bool:
        return any(self.read(tile).any() for tile in box.tiles() if self._overlay.touches(tile))

    def fingerprint(self) -> str:
        return hash_of(Source.of(self._path).fingerprint(), repr(self._own), repr(self._nodata))


def _area(path: Path, grid: Grid) -> PolygonOverlay | RasterArea:
    return PolygonOverlay.open(path, grid) if is_vector(path) else RasterArea(path, grid)


def _any(areas: Sequence[PolygonOverlay | RasterArea], box: Box) -> NDArray[np.bool_]:
    return reduce(np.logical_or, (area.read(box) for area in areas))


def reach_of(aoi: Sequence[Path], grid: Grid) -> Any:
    """A shape, in a grid's columns and rows, that holds all of some areas that is near it."""
    import shapely

    from landslip.imagery.polygons import in_pixels, read_polygons
    from landslip.imagery.warping import Warp

    shapes = []
    for path in aoi:
        if is_vector(path):
            shapes += list(in_pixels(read_polygons(path), grid))
        else:
            with open_raster(path) as dataset:
                shapes.append(Warp.between(grid_of(dataset), grid).footprint)
    return shapely.union_all(shapely.make_valid(shapes))


class OutsideError(DatasetError):
    """The area of interest lies elsewhere than a scene."""


class Extent:
    """Several areas of interest, or several exclusions, are taken together.

    `within`, if it is not empty, narrows it to those boxes of the grid.
    """

    def __init__(
        self,
        grid: Grid,
        aoi: Sequence[Path],
        exclude: Sequence[Path],
        scene: Path,
        within: Sequence[Box] = (),
    ) -> None:
        self._within, self._shape = within, grid.shape
        self._aoi, self._exclude = ([_area(path, grid) for path in own] for own in (aoi, exclude))
        if aoi and not any(area.touches(grid.box) for area in self._aoi):
            raise OutsideError(
                f"{' with '.join(map(str, aoi))} marks no part of {scene}. Check that it is the "
                "right file and has the right CRS."
            )

    def fingerprints(self) -> dict[str, str | None]:
        return {
            name: " ".join(sorted(area.fingerprint() for area in areas)) or None
            for name, areas in {"aoi": self._aoi, "exclude": self._exclude}.items()
        }

    def touches(self, box: Box) -> bool:
        """False only where nothing in the box is wanted."""
        if self._within and all(place.overlap(box).empty for place in self._within):
            return False
        return not self._aoi or any(area.touches(box) for area in self._aoi)

    def read(self, box: Box) -> NDArray[np.bool_]:
        wanted = np.full(box.shape, not self._within)
        for place in self._within:
            if not place.overlap(box).empty:
                wanted[place.overlap(box).within(box)] = True
        if self._aoi and wanted.any():
            wanted &= _any(self._aoi, box)
        if self._exclude:
            wanted &= ~_any(self._exclude, box)
        return wanted

    def parts(self, box: Box) -> tuple[NDArray[np.bool_] | None, NDArray[np.bool_] | None]:
        """The area of interest and the excluded ground, each None if none was given."""
        aoi, exclude = (_any(areas, box) if areas else None for areas in (self._aoi, self._exclude))
        return aoi, exclude

    def read_at(self, box: Box, shape: Shape) -> NDArray[np.bool_]:
        """On the grid resampled to `shape`: the pixels of which any part is wanted."""
        if shape == self._shape or not (self._aoi or self._exclude or self._within):
            return self.read(box)
        under = box.rescaled(shape, self._shape).grown(1).overlap(Box.of(self._shape))
        if not self.touches(under):
            return np.zeros(box.shape, bool)
        return resample(lambda part: self.read(part)[None], self._shape, shape, box)[0] > 0
