"""Polygons, and rasters on other grids, laid over a scene's grid."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.vrt import WarpedVRT

from landslip.errors import DatasetError
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.raster import Dataset, Handles, grid_of, open_raster
from landslip.imagery.values import has_mask
from landslip.imagery.vector_paths import is_vector as is_vector

if TYPE_CHECKING:
    from landslip.imagery.polygons import Polygons


class PolygonOverlay:
    """The pixels of a grid whose centres lie in some polygons."""

    def __init__(self, polygons: "Polygons", grid: Grid) -> None:
        import shapely

        from landslip.imagery.polygons import in_pixels

        self._tree = shapely.STRtree(in_pixels(polygons, grid))
        self._frame = shapely.box
        self.empty = not len(polygons.shapes)
        if polygons.crs is None and grid.crs and not self.empty and not self.touches(grid.box):
            raise DatasetError(
                f"{polygons.path} has no CRS, and in the image's it lies elsewhere. Assign its CRS."
            )

    @classmethod
    def open(cls, path: Path, grid: Grid, *, where: str | None = None) -> "PolygonOverlay":
        from landslip.imagery.polygons import read_polygons

        return cls(read_polygons(path, where=where), grid)

    @classmethod
    def of(cls, shape: Any, crs: CRS | None, grid: Grid, path: Path) -> "PolygonOverlay | None":
        """One shape that came from `path`, unless it is None."""
        if shape is None:
            return None
        from landslip.imagery.polygons import Polygons

        return cls(Polygons(path, np.array([shape]), crs), grid)

    def touches(self, box: Box) -> bool:
        return bool(len(self._near(box, "intersects")))

    def read(self, box: Box) -> NDArray[np.bool_]:
        shapes = self._near(box, None)
        if not len(shapes):
            return np.zeros(box.shape, bool)
        corner = Affine.translation(box.left, box.top)
        return rasterize(shapes, box.shape, transform=corner, dtype="uint8").view(bool)

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(shape.wkb for shape in self._tree.geometries)).hexdigest()

    def _near(self, box: Box, predicate: str | None) -> NDArray[Any]:
        frame = self._frame(box.left, box.top, box.right, box.bottom)
        return self._tree.geometries[self._tree.query(frame, predicate)]


def on_one_grid(path: Path, own: Grid, grid: Grid) -> bool:
    """Whether the raster at `path` has an image's very pixels. If not, both need a CRS."""
    if own.matches(grid) if own.placed and grid.placed else own.shape == grid.shape:
        return True
    if own.crs is None or grid.crs is None:
        raise DatasetError(
            f"{path} is {own.shape[1]} × {own.shape[0]} px and is not on the grid of its "
            f"image, which is {grid.shape[1]} × {grid.shape[0]} px. "
            "Give both the same grid, or give both a CRS."
        )
    return False


def unwrapped(own: Grid, grid: Grid) -> CRS | None:
    """`own`'s CRS, in which longitudes go on past 180° if either grid's do."""

    def longitudes(of: Grid) -> list[float]:
        corners = (0, 0), of.shape[::-1]
        return [(of.transform @ at)[0] for at in corners if of.crs and of.crs.is_geographic]

    ends = longitudes(own)
    if own.crs is None or not ends or max(map(abs, ends + longitudes(grid))) <= 180:
        return own.crs
    return CRS.from_dict(own.crs.to_dict() | {"lon_wrap": sum(ends) / 2})


class RasterOverlay:
    """A raster's bands on another grid, by nearest neighbour, and where it reaches."""

    def __init__(self, path: Path, grid: Grid) -> None:
        self._path, self._grid = path, grid
        with open_raster(path) as dataset:
            own = grid_of(dataset)
        self._footprint: PolygonOverlay | None = None
        self._handles = Handles(path, self._open)
        if on_one_grid(path, own, grid):
            return
        from landslip.imagery.polygons import Polygons, outline

        self._footprint = PolygonOverlay(Polygons(path, np.array([outline(own)]), own.crs), grid)

    def touches(self, box: Box) -> bool:
        return self._footprint is None or self._footprint.touches(box)

    def read(self, box: Box) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        def read(dataset: Dataset) -> tuple[NDArray[Any], NDArray[np.bool_]]:
            reached = self._footprint.read(box) if self._footprint else np.ones(box.shape, bool)
            if has_mask(dataset, 1):
                reached &= dataset.read_masks(1, window=box.window) > 0
            return dataset.read(window=box.window), reached

        return self._handles.use(read)

    def close(self) -> None:
        self._handles.close()

    def _open(self) -> Dataset:
        dataset = open_raster(self._path)
        if self._footprint is None:
            return dataset
        return WarpedVRT(
            dataset,
            src_crs=unwrapped(grid_of(dataset), self._grid),
            crs=self._grid.crs,
            transform=self._grid.transform,
            height=self._grid.shape[0],
            width=self._grid.shape[1],
            src_nodata=None,
            nodata=None,
            tolerance=0.01,
        )
