"""The user's vector files: every geometry at once, and columns only for the rows that matter."""

import logging
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.crs import CRS

from landslip.errors import DatasetError
from landslip.exposure import point_csv
from landslip.exposure.plane import WGS84
from landslip.exposure.tables import DATABASES, Indices, Table, read_table, stacked
from landslip.imagery.polygons import Shapes, mended
from landslip.imagery.vector_layers import Layer, _chosen, _content, _layers, _rows, tell
from landslip.imagery.vector_paths import file_of, layer_of, require_file

BATCH = 50_000
"""Features that are held as geometries at a time."""

_INDEXED = (".shp", *DATABASES)
"""Formats in which any row can be fetched quickly."""

_LANGUAGE_BYTE = 29
_COLLECTION = shapely.GeometryType.GEOMETRYCOLLECTION
_KINDS = {0: "Point", 1: "LineString", 3: "Polygon", 4: "Point", 5: "LineString", 6: "Polygon"}


class Source(NamedTuple):
    path: Path
    layer: str
    """Empty where the whole file is meant."""
    geometry: NDArray[Any]
    """WKB without heights, or None."""
    crs: CRS | None
    has_z: bool
    take: Callable[[Indices], Table]

    def shapes(self, rows: slice = slice(None)) -> Shapes:
        """Valid and flat. A row with no geometry, or an empty one, is None."""
        shapes = shapely.from_wkb(self.geometry[rows], on_invalid="fix")
        shapes[shapely.is_empty(shapes)] = None
        bounds = np.abs(shapely.bounds(shapes))
        if self.crs is not None and self.crs.is_geographic and np.any(bounds > 400):
            raise DatasetError(
                f"{self.path} is said to be in degrees, but its coordinates are not. "
                "Assign the right CRS."
            )
        shapes[~np.isfinite(bounds).all(axis=1)] = None
        for row in np.flatnonzero(shapely.get_type_id(mended(shapes)) == _COLLECTION):
            shapes[row] = shapely.union_all(shapes[row])  # its members may overlap
        return shapes

    def kind(self) -> str:
        """The narrowest type of layer that holds every geometry."""
        ids = set()
        for batch in batches(len(self.geometry)):
            shapes = shapely.from_wkb(self.geometry[batch], on_invalid="fix")
            ids |= set(np.unique(shapely.get_type_id(shapes)).tolist()) - {-1}
        kinds = {_KINDS.get(own) for own in ids}
        if len(kinds) != 1 or None in kinds:
            return "Unknown"
        return f"{'Multi' * (max(ids) > 3)}{kinds.pop()}{' Z' * self.has_z}"


def batches(count: int) -> list[slice]:
    """At least one, so that no rows still make a layer."""
    return [slice(start, start + BATCH) for start in range(0, max(count, 1), BATCH)]


def asset_layers(path: Path) -> list[tuple[str, Callable[[], Source]]]:
    """The name of each layer that a path means, and how to open it. KML's folders are one."""
    require_file(path)
    if path.suffix.lower() in point_csv.SUFFIXES:
        return [("", lambda: _of_points(path))]
    with _reading(path):
        layers = _layers(file_of(path))
        one = len({own.member if own.is_kml_folder else own for own in layers}) <= 1
        if one or layer_of(path):
            chosen = _chosen(path)
            return [(layer_of(path) or "", lambda: _open(path, chosen, layer_of(path) or ""))]
    return [(own.name, partial(_open, path, [own], own.name)) for own in layers]


def read_areas(path: Path) -> tuple[Source, Table, Shapes, Indices]:
    """A file of polygons: the rows that have an area, their shapes, and their places in it."""
    require_file(path)
    with _reading(path):
        layers = _chosen(path)
    source = _open(path, layers, layers[0].name)
    shapes = source.shapes()
    for row in np.flatnonzero(shapely.get_type_id(shapes) == _COLLECTION):
        parts = shapely.get_parts(shapes[row])
        shapes[row] = shapely.union_all(parts[shapely.get_dimensions(parts) == 2])
    kept = shapely.area(shapes) > 0
    flat = shapely.from_wkb(source.geometry[~kept], on_invalid="fix")
    if others := int(np.isin(shapely.get_dimensions(flat), (0, 1)).sum()):
        raise DatasetError(
            f"{path} holds {others:,} points or lines. Only polygons mark an area. "
            "Remove them, or draw them as polygons."
        )
    rows = np.flatnonzero(kept)
    if blank := len(shapes) - len(rows):
        message = f"has {blank:,} rows with no geometry or no area. They are left out."
        tell(path, logging.WARNING, message)
    return source, source.take(rows), shapes[rows], rows


def _encoding(layer: Layer) -> str | None:
    """None where the file states its own. pyogrio would take any other Shapefile for Latin-1."""
    with suppress(StopIteration):
        if layer.suffix != ".shp" or _content(layer, ".cpg").strip():
            return None
    with suppress(StopIteration):
        if _content(layer, ".dbf")[_LANGUAGE_BYTE]:
            return None
    return "UTF-8"


def _of_points(path: Path) -> Source:
    table = point_csv.read_points(path)
    return Source(path, "", table.geometry, WGS84, False, table.take)


def _open(path: Path, layers: list[Layer], name: str) -> Source:
    first = layers[0]
    has_z = first.kind.endswith(" Z")
    with _reading(path):
        read = [_rows(path, layer, None, False) for layer in layers]
        encoding = _encoding(first)
        geometry = np.concatenate([rows.geometry for rows in read])
        if first.suffix in _INDEXED and not first.member and len(geometry):
            opened = (first.source, first.number, encoding)
            fids = pyogrio.raw.read(*opened, columns=[], return_fids=True, read_geometry=False)[1]

            def take(rows: Indices) -> Table:
                with _reading(path):
                    return read_table(first, encoding, fids[rows])
        else:
            table = stacked([read_table(layer, encoding) for layer in layers])
            take, has_z = table.take, bool(np.any(table.geometry != geometry))
    crs = CRS.from_user_input(read[0].crs) if read[0].crs else None
    return Source(path, name, geometry, crs, has_z, take)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise DatasetError(
            f"{path} has text that is not in the encoding that it states, or else in UTF-8. Put "
            "the right one in a Shapefile's .cpg file, or export it again as UTF-8."
        ) from error
    except (DataSourceError, DataLayerError, zipfile.BadZipFile) as error:
        raise DatasetError(
            f"{path} cannot be read as a vector file ({error}). Copy or export it again."
        ) from error
