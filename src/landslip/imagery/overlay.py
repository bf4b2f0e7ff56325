"""Polygons, and rasters on other grids, laid over a scene's grid."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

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

VECTOR_SUFFIXES = ".gpkg .shp .geojson .json .fgb .kml .kmz .gml .sqlite .zip".split()


def is_vector(path: Path) -> bool:
    return path.suffix.lower() in VECTOR_SUFFIXES


class Polygons(NamedTuple):
    shapes: NDArray[Any]
    crs: CRS | None


def read_polygons(path: Path) -> Polygons:
    """A file's polygons, with invalid rings mended."""
    import pyogrio  # these take a while to import, and most runs read no vectors
    import shapely

    if not path.exists():
        raise DatasetError(f"{path} does not exist. Check the name and the folder.")
    try:
        layers = [name for name, kind in pyogrio.list_layers(path) if kind is not None]
        if len(layers) != 1 and "landslides" not in layers:
            raise DatasetError(
                f"{path} has {len(layers)} layers of geometry ({', '.join(layers)}). "
                "Save the one you mean as a file of its own, or name it 'landslides'."
            )
        layer = "landslides" if "landslides" in layers else layers[0]
        meta, _, geometry, _ = pyogrio.raw.read(path, layer=layer, columns=[], force_2d=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise DatasetError(f"{path} cannot be read as polygons ({error}).") from error

    shapes = shapely.from_wkb(geometry, on_invalid="fix")
    shapes = shapes[~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)]
    if others := int(np.sum(shapely.get_dimensions(shapes) < 2)):
        raise DatasetError(f"{path} holds {others} points or lines. Only polygons mark an area.")
    shapes = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    crs = CRS.from_user_input(meta["crs"]) if meta["crs"] else None
    return Polygons(shapes[~shapely.is_empty(shapes)], crs)


def in_crs(polygons: Polygons, crs: CRS | None, path: Path) -> NDArray[Any]:
    """The shapes in another CRS. Those with no CRS are taken to be in it already."""
    import shapely

    if polygons.crs is None or polygons.crs == crs or not len(polygons.shapes):
        return polygons.shapes
    if crs is None:
        raise DatasetError(
            f"{path} has a CRS, but the image has none, so they cannot be laid over each other. "
            "Georeference the image, or give polygons with no CRS in the image's coordinates."
        )
    # A long straight side is a curve in another projection.
    dense = shapely.segmentize(polygons.shapes, 0.005 if polygons.crs.is_geographic else 500)
    moved = shapely.transform(dense, _transformer(polygons.crs, crs).transform, interleaved=False)
    if not np.isfinite(shapely.get_coordinates(moved)).all():
        raise DatasetError(
            f"{path} has coordinates that are impossible in its CRS ({polygons.crs}), or that the "
            "image's CRS cannot hold. Assign the right CRS, or clip it to the image."
        )
    return moved


def _transformer(source: CRS, target: CRS) -> Any:
    import pyproj

    return pyproj.Transformer.from_crs(source.to_wkt(), target.to_wkt(), always_xy=True)


def _to_pixels(grid: Grid, x: NDArray[Any], y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if grid.crs is not None and grid.crs.is_geographic:
        centre = (grid.transform @ (grid.shape[1] / 2, grid.shape[0] / 2))[0]
        if abs(centre) > 170:  # the scene may run past 180°, where others start again at −180°
            x = (x - centre + 180) % 360 + centre - 180
    return ~grid.transform @ (x, y)


def _burn(shapes: Any, box: Box) -> NDArray[np.bool_]:
    corner = Affine.translation(box.left, box.top)
    return rasterize(shapes, box.shape, transform=corner, dtype="uint8").view(bool)


class PolygonOverlay:
    """The pixels of a grid whose centres lie in a file's polygons."""

    def __init__(self, path: Path, grid: Grid) -> None:
        import shapely

        shapes = in_crs(read_polygons(path), grid.crs, path)
        shapes = shapely.transform(shapes, partial(_to_pixels, grid), interleaved=False)
        self._tree = shapely.STRtree(shapes)
        self.empty = not len(shapes)

    def touches(self, box: Box) -> bool:
        return bool(len(self._near(box, "intersects")))

    def read(self, box: Box) -> NDArray[np.bool_]:
        shapes = self._near(box, None)
        return _burn(shapes, box) if len(shapes) else np.zeros(box.shape, bool)

    def _near(self, box: Box, predicate: str | None) -> NDArray[Any]:
        import shapely

        frame = shapely.box(box.left, box.top, box.right, box.bottom)
        return self._tree.geometries[self._tree.query(frame, predicate)]


class RasterOverlay:
    """A raster's bands on another grid, by nearest neighbour, and where it reaches."""

    def __init__(self, path: Path, grid: Grid) -> None:
        self._path, self._grid = path, grid
        with open_raster(path) as dataset:
            own = grid_of(dataset)
        plain = not (own.placed and grid.placed)
        self._warped = not (own.shape == grid.shape if plain else own.matches(grid))
        if self._warped and (own.crs is None or grid.crs is None):
            raise DatasetError(
                f"{path} is {own.shape[1]} × {own.shape[0]} px and is not on the grid of its "
                f"image, which is {grid.shape[1]} × {grid.shape[0]} px. "
                "Give both the same grid, or give both a CRS."
            )
        self._own = own
        self._handles = Handles(path, self._open)

    def _open(self) -> Dataset:
        dataset = open_raster(self._path)
        if not self._warped:
            return dataset
        return WarpedVRT(
            dataset,
            crs=self._grid.crs,
            transform=self._grid.transform,
            height=self._grid.shape[0],
            width=self._grid.shape[1],
            src_nodata=None,
            nodata=None,
            tolerance=0.01,
        )

    def read(self, box: Box) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        with self._handles.borrow() as dataset:
            bands = dataset.read(window=box.window)
            masked = [flag.name for flag in dataset.mask_flag_enums[0]] == ["per_dataset"]
            reached = dataset.read_masks(1, window=box.window) > 0 if masked else None
        if self._warped:
            reached = self._footprint(box) if reached is None else reached & self._footprint(box)
        return bands, np.ones(box.shape, bool) if reached is None else reached

    def touches(self, box: Box) -> bool:
        if not self._warped:
            return True
        (left, top), (right, bottom) = self._outline.min(axis=0), self._outline.max(axis=0)
        return bool(left < box.right and box.left < right and top < box.bottom and box.top < bottom)

    def _footprint(self, box: Box) -> NDArray[np.bool_]:
        return _burn([{"type": "Polygon", "coordinates": [self._outline.tolist()]}], box)

    @cached_property
    def _outline(self) -> NDArray[np.float64]:
        """The raster's edge as a ring of (column, row) on the grid."""
        along = np.linspace(0, 4, 257)
        columns = np.interp(along, range(5), [0, 1, 1, 0, 0]) * self._own.shape[1]
        rows = np.interp(along, range(5), [0, 0, 1, 1, 0]) * self._own.shape[0]
        x, y = self._own.transform @ (columns, rows)
        x, y = _transformer(self._own.crs, self._grid.crs).transform(x, y)
        return np.transpose(_to_pixels(self._grid, x, y))

    def close(self) -> None:
        self._handles.close()
