"""A GeoPackage's landslides as GeoJSON, Shapefile, CSV and KMZ, with any columns a user added."""

import csv
import re
from collections.abc import Collection, Iterable, Sequence
from io import StringIO
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely

from landslip.errors import SceneError
from landslip.imagery.grid import Grid
from landslip.imagery.placing import to_degrees
from landslip.imagery.polygons import Shapes, vector_path
from landslip.imagery.vector_paths import LAYER
from landslip.inventory.geopackage import GeoPackage, opened, quoted
from landslip.inventory.kmz import MEASURES, Columns, write_kmz
from landslip.inventory.vectors import positions, require_count, writing_vectors

SHORT_NAMES = {
    "perimeter_m": "perim_m",
    "elevation_min_m": "elev_min_m",
    "elevation_max_m": "elev_max_m",
    "new_fraction": "new_frac",
}
DBF_NAME_BYTES = 10

_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)([\t\r]|\s*[=+\-@])")
_LONE_RETURN = re.compile(r"\r(?!\n)")
"""Readers end a row at it, and yet the writer would not quote it."""


def write_formats(geopackage: Path, grid: Grid, folder: Path, files: Collection[str]) -> None:
    """Write those of landslides.geojson, .shp, .csv and .kmz that are among `files`."""
    paths = {
        suffix: folder / f"{LAYER}{suffix}"
        for suffix in (".geojson", ".shp", ".csv", ".kmz")
        if f"{LAYER}{suffix}" in files
    }
    if not paths:
        return
    info = pyogrio.read_info(vector_path(geopackage), LAYER, force_feature_count=True)
    for suffix in (".geojson", ".shp"):
        if suffix in paths:
            _copy(geopackage, info, paths[suffix])
    if paths.keys() & {".csv", ".kmz"}:
        with opened(geopackage, grid) as file:
            polygons, columns = file.read(LAYER).shapes, _columns(file, info)
        if ".csv" in paths:
            _write_csv(paths[".csv"], grid, polygons, columns)
        if ".kmz" in paths:
            write_kmz(paths[".kmz"], _in_degrees(polygons, grid, geopackage), columns)


def distinct(names: Sequence[str], taken: Iterable[str] = (), most: int | None = None) -> list[str]:
    """Names that differ in more than case, of at most `most` bytes. Clashes gain _2, _3 and so on.

    A name that can stay as it is does so.
    """

    def cut(name: str, end: str = "") -> str:
        return name.encode()[: most and most - len(end)].decode(errors="ignore").rstrip() + end

    used, chosen = {name.casefold() for name in taken}, {}
    for index, name in enumerate(names):
        if name == cut(name) and name.casefold() not in used:
            chosen[index] = name
            used.add(name.casefold())
    for index, name in enumerate(names):
        if index not in chosen:
            choices = (cut(name, f"_{number}" * (number > 1)) for number in count(1))
            chosen[index] = next(choice for choice in choices if choice.casefold() not in used)
            used.add(chosen[index].casefold())
    return [chosen[index] for index in range(len(names))]


def _selected(info: dict[str, Any]) -> list[str]:
    """Each field in SQL. Only a GeoPackage holds bytes, so those become hexadecimal text."""
    return [
        f"nullif(hex({quoted(name)}), '')" if kind == "OFTBinary" else quoted(name)
        for name, kind in zip(info["fields"], info["ogr_types"], strict=True)
    ]


def _copy(geopackage: Path, info: dict[str, Any], path: Path) -> None:
    """Stream the layer into GeoJSON or a Shapefile."""
    geojson, names = path.suffix == ".geojson", list(info["fields"])
    if not geojson:
        # GDAL would change these characters itself, and names might then clash.
        short = [re.sub(r"[:\s]", "_", SHORT_NAMES.get(name, name)) for name in names]
        names = distinct(short, most=DBF_NAME_BYTES)
    (geometry,) = distinct(["geom"], names)
    pairs = zip([quoted(info["geometry_name"]), *_selected(info)], [geometry, *names], strict=True)
    query = f"SELECT {', '.join(f'{own} AS {quoted(name)}' for own, name in pairs)} FROM {LAYER}"
    # RFC 7946 has GDAL reproject to WGS 84 and cut at 180°. Its usual 1 cm is coarse for drones.
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": "9"} if geojson else {}
    with writing_vectors(path):
        with pyogrio.raw.open_arrow(vector_path(geopackage), sql=query, batch_size=2000) as source:
            meta, stream = source
            pyogrio.raw.write_arrow(
                stream,
                vector_path(path),
                layer=LAYER,
                geometry_name=meta["geometry_name"] or "wkb_geometry",
                geometry_type="Unknown" if geojson else "Polygon",
                crs=info["crs"],
                layer_options=options,
            )
        require_count(path, info["features"])


def _columns(file: GeoPackage, info: dict[str, Any]) -> Columns:
    """Through SQLite, since NumPy has no null for an integer, a truth or a date."""
    query = f"SELECT {', '.join(_selected(info))} FROM {LAYER} ORDER BY rowid"
    rows = file.sql.execute(query).fetchall()
    columns = {}
    for index, (name, dtype) in enumerate(zip(info["fields"], info["dtypes"], strict=True)):
        values = [row[index] for row in rows]
        columns[name] = [v if v is None else bool(v) for v in values] if dtype == "bool" else values
    return columns


def _in_degrees(polygons: Shapes, grid: Grid, geopackage: Path) -> Shapes:
    place = to_degrees(grid)
    if place is None:
        raise SceneError(
            f"{geopackage.name} has no place on the Earth, which KMZ needs. "
            "Give the scene a CRS, or choose another format."
        )
    return shapely.transform(polygons, place, interleaved=False)


def _write_csv(path: Path, grid: Grid, polygons: Shapes, columns: Columns) -> None:
    """A point inside each landslide stands for its outline."""
    drawn = shapely.get_num_coordinates(polygons) > 0
    points = positions(grid, polygons[drawn])
    cells = [[_cell(v, name in MEASURES) for v in values] for name, values in columns.items()]
    for values in points.values():
        column = np.full(len(polygons), "", object)
        column[drawn] = [f"{value:.15g}" for value in values.tolist()]
        cells.append(list(column))
    table = StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow([*distinct([_cell(name) for name in columns], points), *points])
    writer.writerows(zip(*cells, strict=True))
    text = table.getvalue()
    # Excel needs the mark to see UTF-8, and simple readers take it for part of the first name.
    path.write_text(text, "ascii" if text.isascii() else "utf-8-sig", newline="")


def _cell(value: object, rounded: bool = False) -> str:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if isinstance(value, float):
        return f"{round(value, 4) if rounded else value:.15g}"
    if isinstance(value, str):
        text = _LONE_RETURN.sub("\n", value)
        return f"'{text}" if _FORMULA.match(value) else text
    return "" if value is None else f"{value:d}"
