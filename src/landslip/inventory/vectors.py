"""Writing the draft's polygons into `landslides.gpkg`."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray

from landslip.imagery.grid import Grid
from landslip.imagery.placing import to_degrees
from landslip.imagery.polygons import vector_path
from landslip.imagery.warping import to_map
from landslip.inventory.landslides import Fields
from landslip.inventory.layers import LANDSLIDES


def append_landslides(path: Path, grid: Grid, geometry: NDArray[Any], fields: Fields) -> None:
    """Add features from WKB, making the file if there is none. NaN is null."""
    with writing_vectors(path):
        pyogrio.raw.write(
            vector_path(path),
            geometry,
            list(fields.values()),
            list(fields),
            append=path.exists(),
            layer=LANDSLIDES,
            geometry_type="Polygon",
            crs=grid.crs.to_wkt() if grid.crs else None,
            dataset_options={"VERSION": "1.2"},  # older QGIS warns of anything newer
        )
        require_count(path, fields["id"].max(initial=0))


def write_shapes(path: Path, shapes: Any, grid: Grid) -> Path:
    """Polygons in a grid's columns and rows, for a step that takes them as a file."""
    geometry, crs = shapely.to_wkb(to_map(shapes, grid)), grid.crs and grid.crs.to_wkt()
    with writing_vectors(path):
        pyogrio.raw.write(vector_path(path), geometry, [], [], geometry_type="Unknown", crs=crs)
    return path


def positions(grid: Grid, polygons: NDArray[Any]) -> Fields:
    """A point inside each polygon: in WGS 84, or else in the scene's own coordinates."""
    columns, rows = shapely.get_coordinates(shapely.point_on_surface(polygons)).T
    if place := to_degrees(grid):
        return dict(zip(("longitude", "latitude"), np.round(place(columns, rows), 7), strict=True))
    return dict(zip("xy", grid.transform @ (columns, rows), strict=True))


def require_count(path: Path, count: int, layer: str | int = 0) -> None:
    """GDAL can close a file on a full disk without an error."""
    if pyogrio.read_info(vector_path(path), layer, force_feature_count=True)["features"] != count:
        raise OSError(errno.EIO, "some rows were lost; the disk may be full")


@contextmanager
def writing_vectors(path: Path) -> Iterator[None]:
    try:
        yield
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        cause = f"the polygons failed as {path.suffix} ({error}); the disk may be full"
        raise OSError(errno.EIO, cause) from error
