"""From one grid's pixels to another's, and to longitude and latitude."""

from collections.abc import Callable
from dataclasses import replace
from math import sqrt
from pathlib import Path

import numpy as np
import pyproj
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS

from landslip.errors import SceneError
from landslip.imagery.grid import Grid

Numbers = NDArray[np.float64]
Placer = Callable[[Numbers, Numbers], tuple[Numbers, Numbers]]
"""Takes columns and rows. It gives infinity for a point that has no place."""


def placer(grid: Grid, other: Grid, path: Path) -> Placer:
    """From a scene's columns and rows to those of the raster at `path`."""
    if grid.crs is None or other.crs is None:
        if not (grid.placed and other.placed) and grid.shape == other.shape:
            return lambda columns, rows: (columns, rows)
        if not (grid.placed and other.placed) or (other.crs and not grid.matches(other)):
            raise SceneError(
                f"{path} cannot be laid over the scene, since they are not on one grid and one "
                "of them has no CRS. Give both the same grid, or give both a CRS."
            )
    project: Placer | None = None
    if grid.crs and other.crs and grid.crs != other.crs:
        try:
            ours, theirs = (
                pyproj.CRS.from_wkt(crs.to_wkt()).to_2d() for crs in (grid.crs, other.crs)
            )
            project = pyproj.Transformer.from_crs(ours, theirs, always_xy=True).transform
        except pyproj.exceptions.ProjError as error:
            raise SceneError(
                f"{path} cannot be laid over the scene, since one of the two is on a local grid "
                "with no place on the Earth. Give both the same CRS."
            ) from error
    middle = (other.transform @ (other.shape[1] / 2, other.shape[0] / 2))[0]
    in_degrees = other.crs is not None and other.crs.is_geographic

    def place(columns: Numbers, rows: Numbers) -> tuple[Numbers, Numbers]:
        x, y = grid.transform @ (columns, rows)
        if project:
            x, y = project(x, y)
        with np.errstate(invalid="ignore"):
            if in_degrees:  # either raster may run past 180°
                x = x - 360 * np.round((x - middle) / 360)
            return ~other.transform @ (x, y)

    return place


def to_degrees(grid: Grid) -> Placer | None:
    """To WGS 84 longitudes and latitudes, or None for a scene with no place on the Earth."""
    if grid.crs is None:
        return None
    try:
        place = placer(grid, Grid((0, 0), Affine.identity(), CRS.from_epsg(4326)), Path())
    except SceneError:
        return None
    _, latitude = place(np.array([grid.shape[1] / 2]), np.array([grid.shape[0] / 2]))
    return place if abs(latitude[0]) <= 90 else None  # its CRS is wrong


def in_terms_of(grid: Grid, other: Grid) -> Grid:
    """`other`, with the scene's CRS if it has none, and then with the scene's stated pixel size."""
    if other.crs not in (None, grid.crs):
        return other
    placed = grid.placed and other.placed
    ratio = sqrt(abs(other.transform.determinant / grid.transform.determinant)) if placed else 1
    size = grid.stated_pixel_size and grid.stated_pixel_size * ratio
    return replace(other if placed else grid, crs=grid.crs, stated_pixel_size=size)
