"""Reading polygons, and bringing them into a grid's pixel coordinates.

Most runs read no vectors, and these libraries take a while to import, so import this module late.
"""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from landslip.errors import DatasetError
from landslip.imagery.grid import Grid
from landslip.imagery.vector_layers import read_rows, tell
from landslip.imagery.vector_layers import vector_path as vector_path

Shapes = NDArray[Any]


class Polygons(NamedTuple):
    path: Path
    shapes: Shapes
    crs: CRS | None


def read_polygons(path: Path, *, where: str | None = None) -> Polygons:
    """The polygons of a file's rows, or of those that meet `where`, with invalid rings mended."""
    layers = read_rows(path, where)
    stored = np.concatenate([rows.geometry for rows in layers])
    shapes = shapely.from_wkb(stored, on_invalid="fix")
    if lost := int(np.sum(shapely.is_missing(shapes) & stored.astype(bool))):
        raise DatasetError(
            f"{path} has {lost:,} features that cannot be read as polygons. Mend or remove them."
        )
    shapes = shapes[~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)]
    if others := int(np.sum(shapely.get_dimensions(shapes) < 2)):
        raise DatasetError(
            f"{path} holds {others} points or lines. Only polygons mark an area. "
            "Remove them, or draw them as polygons."
        )
    mixed = np.flatnonzero(shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION)
    strays = 0
    for index in mixed:
        parts = shapely.get_parts(shapely.get_parts(shapes[index]))
        areas = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
        shapes[index], strays = shapely.multipolygons(parts[areas]), strays + int(np.sum(~areas))
    shapes = mended(shapes, keep_collapsed=False)
    shapes = shapes[~shapely.is_empty(shapes)]
    if strays:
        tell(
            path,
            logging.WARNING,
            f"has {strays:,} points or lines as parts of its polygons. They are left out.",
        )
    if blank := len(stored) - len(shapes):
        tell(
            path,
            logging.WARNING,
            f"has {blank:,} rows with no geometry or no area. They are left out.",
        )
    if any(rows.layer.kind.endswith(" Z") for rows in layers):
        tell(path, logging.INFO, "has heights (Z), which are not used.")
    crs = CRS.from_user_input(layers[0].crs) if layers[0].crs else None
    if crs is not None and crs.is_geographic and np.any(np.abs(shapely.bounds(shapes)) > 400):
        raise DatasetError(
            f"{path} is said to be in degrees, but its coordinates are not. Assign the right CRS."
        )
    return Polygons(path, shapes, crs)


def mended(shapes: Shapes, keep_collapsed: bool = True) -> Shapes:
    """In place. A polygon with no area becomes a line or a point, or else empty."""
    wrong = ~shapely.is_valid(shapes)
    shapes[wrong] = shapely.make_valid(
        shapes[wrong], method="structure", keep_collapsed=keep_collapsed
    )
    return shapes


def outline(grid: Grid, margin: float = 0) -> Any:
    """A grid's edge in its own CRS, grown by `margin` pixels."""
    frame = shapely.box(-margin, -margin, grid.shape[1] + margin, grid.shape[0] + margin)
    return shapely.transform(frame, lambda x, y: grid.transform @ (x, y), interleaved=False)


def in_crs(polygons: Polygons, crs: CRS | None) -> Shapes:
    """The shapes in another CRS. Those with no CRS are taken to be in it already."""
    if polygons.crs is None or polygons.crs == crs or not len(polygons.shapes):
        return polygons.shapes
    # A long straight side is a curve in another projection.
    dense = shapely.segmentize(polygons.shapes, 0.005 if polygons.crs.is_geographic else 500)
    moved = shapely.transform(dense, _transformer(polygons, crs).transform, interleaved=False)
    if not np.isfinite(shapely.get_coordinates(moved)).all():
        raise DatasetError(
            f"{polygons.path} has coordinates that cannot be brought from its CRS "
            f"({polygons.crs}) into {crs}. Check that its CRS is the right one."
        )
    return moved


def in_pixels(polygons: Polygons, grid: Grid) -> Shapes:
    """The shapes that are near a grid, as (column, row)."""
    if polygons.crs is not None and (polygons.crs != grid.crs or polygons.crs.is_geographic):
        polygons = polygons._replace(shapes=_near(polygons, grid))

    def to_pixels(x: NDArray[Any], y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        if grid.crs is not None and grid.crs.is_geographic:
            # The scene may run past 180°, where other files start again at −180°.
            centre = (grid.transform @ (grid.shape[1] / 2, grid.shape[0] / 2))[0]
            x = x - 360 * np.round((x - centre) / 360)
        return ~grid.transform @ (x, y)

    return shapely.transform(in_crs(polygons, grid.crs), to_pixels, interleaved=False)


def _near(polygons: Polygons, grid: Grid) -> Shapes:
    """Clip to the grid's surroundings: a projection makes nonsense of the far side of the world."""
    assert polygons.crs is not None
    left, bottom, right, top = outline(grid, 2 + 0.05 * max(grid.shape)).bounds
    back = _transformer(polygons, grid.crs).transform_bounds
    left, bottom, right, top = back(left, bottom, right, top, direction="INVERSE")
    if not np.isfinite([left, bottom, right, top]).all():
        return polygons.shapes[:0]
    if polygons.crs.is_geographic:
        right += 360 * (right < left)
        frames = [shapely.box(left + turn, bottom, right + turn, top) for turn in (-360, 0, 360)]
    else:
        frames = [shapely.box(left, bottom, right, top)]
    pieces = []
    for frame in frames:
        shapes = polygons.shapes[shapely.intersects(frame, polygons.shapes)]
        crossing = ~shapely.covers(frame, shapes)
        shapes[crossing] = shapely.intersection(shapes[crossing], frame)
        pieces.append(shapely.get_parts(shapes))
    parts = np.concatenate(pieces)
    return parts[shapely.get_dimensions(parts) == 2]


def _transformer(polygons: Polygons, crs: CRS | None) -> pyproj.Transformer:
    assert polygons.crs is not None
    if crs is None:
        raise DatasetError(
            f"{polygons.path} has a CRS, but the image has none, so they cannot be laid over each "
            "other. Georeference the image, or give polygons with no CRS in its coordinates."
        )
    try:
        return pyproj.Transformer.from_crs(polygons.crs.to_wkt(), crs.to_wkt(), always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise DatasetError(
            f"{polygons.path} cannot be brought into the image's CRS, since one of the two is a "
            "local grid with no place on the Earth. Give both the same CRS."
        ) from error
