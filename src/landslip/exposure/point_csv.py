"""A CSV of points in longitude and latitude, as a spreadsheet saves it."""

import csv
import re
from io import StringIO
from itertools import islice
from pathlib import Path

import numpy as np
import shapely

from landslip.errors import DatasetError
from landslip.exposure.tables import Table, texts
from landslip.inventory.formats import distinct

SUFFIXES = (".csv", ".tsv", ".txt")

_AXES = (
    ("longitude", "longitud", "lon", "long", "lng", "経度", "经度", "經度", "x"),
    ("latitude", "latitud", "lat", "緯度", "纬度", "y"),
)
"""In order of preference."""

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null")
_TITLE_ROWS = 20
_DEGREES = re.compile(r"([+\-−]?)(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?\s*°?\s*([nsew]?)")


def read_points(path: Path) -> Table:
    """Every column stays text, so that a code keeps its leading zeros."""
    try:
        return _table(path, path.read_bytes().decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except csv.Error as error:
        raise DatasetError(f"{path} is not valid CSV ({error}). Save it again.") from error


def _table(path: Path, text: str) -> Table:
    delimiter, skipped, axes = _layout(path, text)
    reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter, strict=True)
    header = next(islice(reader, skipped, None))
    rows, points = [], []
    for row in reader:
        if not "".join(row).strip():
            continue
        if "".join(row[len(header) :]).strip():
            raise DatasetError(
                f"{path}, line {reader.line_num}, has more values than there are columns. "
                f"Put quotes around values that hold a {delimiter!r}."
            )
        row += [""] * (len(header) - len(row))
        rows.append(row)
        points.append([_degrees(row[axes[axis]], axis, path, reader.line_num) for axis in (0, 1)])
    coordinates = np.reshape(points, (-1, 2))
    geometry = shapely.to_wkb(shapely.points(coordinates))
    geometry[np.isnan(coordinates).any(axis=1)] = None
    names = distinct([name.strip() or f"column_{n}" for n, name in enumerate(header, 1)])
    columns = {name: texts([row[n] or None for row in rows]) for n, name in enumerate(names)}
    return Table(geometry, columns)


def _layout(path: Path, text: str) -> tuple[str, int, list[int]]:
    """The delimiter, the rows above the header, and the columns of longitude and latitude."""
    for delimiter in ",;\t|":
        rows = csv.reader(StringIO(text[:100_000], newline=""), delimiter=delimiter)
        for number, row in enumerate(islice(rows, _TITLE_ROWS)):
            names = [re.sub(r"[(\[].*|[\W_]|deg$|dd$|wgs.?84", "", own.casefold()) for own in row]
            found = [[names.index(name) for name in axis if name in names] for axis in _AXES]
            if all(found):
                return delimiter, number, [columns[0] for columns in found]
    raise DatasetError(
        f"{path} has no columns of coordinates. Name them longitude and latitude, "
        "and give them in decimal degrees of WGS 84."
    )


def _degrees(cell: str, axis: int, path: Path, line: int) -> float:
    """NaN for an empty cell."""
    if cell.strip().lower() in _MISSING:
        return np.nan
    if match := _DEGREES.fullmatch(cell.strip().lower()):
        sign, digits, exponent, side = match.groups("")
        value = float(digits.replace(",", ".") + exponent)
        if value <= (360, 90)[axis] and side in ("ew", "ns")[axis]:
            return -value if sign in ("-", "−") or side in ("w", "s") else value
    raise DatasetError(
        f"{path}, line {line}: {cell!r} is not a {_AXES[axis][0]} in decimal degrees. Check that "
        "the two columns are not swapped. For another CRS, save the points as a GeoPackage."
    )
