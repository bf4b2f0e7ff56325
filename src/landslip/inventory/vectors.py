"""`landslides.gpkg`, and the same landslides as GeoJSON, Shapefile and CSV."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray

from landslip.datasets.labels import LAYER
from landslip.imagery.grid import Grid
from landslip.imagery.placing import to_degrees
from landslip.imagery.polygons import vector_path
from landslip.inventory import style
from landslip.inventory.landslides import Fields
from landslip.inventory.outlines import Outlines

SHORT_NAMES = {
    "perimeter_m": "perim_m",
    "elevation_min_m": "elev_min_m",
    "elevation_max_m": "elev_max_m",
    "new_fraction": "new_frac",
}
"""A Shapefile's field has ten letters at most."""


def append_landslides(path: Path, grid: Grid, outlines: Outlines, fields: Fields) -> None:
    """Add features in the scene's coordinates, making the file if there is none. NaN is null."""
    polygons = shapely.transform(
        outlines.polygons, lambda points: np.column_stack(grid.transform @ tuple(points.T))
    )
    first = not path.exists()
    with _writing(path):
        _append(
            path,
            shapely.to_wkb(polygons),
            fields,
            layer=LAYER,
            geometry_type="Polygon",
            crs=grid.crs.to_wkt() if grid.crs else None,
            dataset_options={"VERSION": "1.2"},  # older QGIS warns of anything newer
        )
        if first:
            _append(path, None, style.style_row("new_fraction" in fields), layer=style.TABLE)
        _require(path, outlines.ids.max(initial=0))


def append_rows(path: Path, grid: Grid, outlines: Outlines, fields: Fields) -> None:
    """Add to a table that has, for geometry, a point inside each landslide."""
    rounded = {n: c.round(4) if c.dtype.kind == "f" else c for n, c in fields.items()}
    with _writing(path):
        _append(path, None, rounded | positions(grid, outlines.polygons))


def positions(grid: Grid, polygons: NDArray[Any]) -> Fields:
    """A point inside each polygon: in WGS 84, or else in the scene's own coordinates."""
    columns, rows = shapely.get_coordinates(shapely.point_on_surface(polygons)).T
    if place := to_degrees(grid):
        return dict(zip(("longitude", "latitude"), np.round(place(columns, rows), 7), strict=True))
    return dict(zip("xy", grid.transform @ (columns, rows), strict=True))


def copy_landslides(source: Path, path: Path, count: int) -> None:
    """Stream a GeoPackage's landslides into GeoJSON or a Shapefile."""
    geojson = path.suffix == ".geojson"
    # RFC 7946 has GDAL reproject to WGS 84 and cut at 180°. Its usual 1 cm is coarse for drones.
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": "9"} if geojson else {}
    with _writing(path):
        names = pyogrio.read_info(vector_path(source), layer=LAYER)["fields"]
        listed = ", ".join(f"{n} AS {n if geojson else SHORT_NAMES.get(n, n)}" for n in names)
        query = f"SELECT geom, {listed} FROM {LAYER}"
        with pyogrio.raw.open_arrow(vector_path(source), sql=query, batch_size=2000) as opened:
            meta, stream = opened
            pyogrio.raw.write_arrow(
                stream,
                vector_path(path),
                layer=LAYER,
                geometry_name="geom",
                geometry_type="Unknown" if geojson else "Polygon",
                crs=meta["crs"],
                layer_options=options,
            )
        _require(path, count)


def require_rows(path: Path, count: int) -> None:
    with _writing(path):
        _require(path, count)


def _append(path: Path, geometry: NDArray[Any] | None, fields: Fields, **options: Any) -> None:
    values, names = list(fields.values()), list(fields)
    pyogrio.raw.write(vector_path(path), geometry, values, names, append=path.exists(), **options)


def _require(path: Path, count: int) -> None:
    """GDAL can close a file on a full disk without an error."""
    if pyogrio.read_info(vector_path(path), 0, force_feature_count=True)["features"] != count:
        raise OSError(errno.EIO, "some polygons were lost; the disk may be full")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        cause = f"the polygons failed as {path.suffix} ({error}); the disk may be full"
        raise OSError(errno.EIO, cause) from error
