"""Features with their own columns: reading them as they are, and writing them to a GeoPackage."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
from numpy.typing import DTypeLike, NDArray

from landslip.imagery.vector_layers import Layer, vector_path
from landslip.inventory.formats import distinct
from landslip.inventory.geopackage import quoted

Column = np.ma.MaskedArray[Any, Any]
Indices = NDArray[np.intp]

DATABASES = (".gpkg", ".gdb", ".sqlite")

_GDAL_UTC = 100
_NAMING = re.compile(r"(?i)name|^nom|naam|nazwa|^adm\d_[a-z]{2}$|district|title|label|名|назв")


@dataclass(frozen=True)
class Table:
    geometry: NDArray[Any]
    """WKB, or None."""
    columns: dict[str, Column]
    """Masked where null."""
    datetimes: frozenset[str] = frozenset()
    """Columns that are held as ISO text, since NumPy has no time zones."""
    key: str | None = None
    """The column that was a database's primary key."""

    def take(self, rows: Indices) -> "Table":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, geometry=self.geometry[rows], columns=columns)

    def named(self, name: str) -> str | None:
        """The column of this name, in any case."""
        return next((own for own in self.columns if own.casefold() == name.casefold()), None)

    def name_column(self) -> str | None:
        """`name`, or else of the likely columns of text the one that tells most rows apart."""
        variety = {
            name: len(set(column.compressed()) - {""})
            for name, column in self.columns.items()
            if column.dtype == object and name not in self.datetimes
        }
        if (exact := self.named("name")) and variety.get(exact):
            return exact
        filled = [name for name in variety if variety[name]]
        likely = [name for name in filled if _NAMING.search(name)]
        worded = [name for name in filled if not self.columns[name].compressed()[0].isdigit()]
        return max(likely or worded, key=variety.__getitem__, default=None)


def texts(values: Sequence[str | None]) -> Column:
    column = np.array(values, object)
    return np.ma.array(column, mask=np.equal(column, np.array(None)))


def nulls(count: int, dtype: DTypeLike) -> Column:
    return np.ma.array(np.zeros(count, dtype), mask=True)


def read_table(layer: Layer, encoding: str | None, fids: NDArray[np.int64] | None = None) -> Table:
    """A layer's rows, or those with these feature ids."""
    opened = (layer.source, layer.number, encoding)
    meta, ids, geometry, arrays = pyogrio.raw.read(
        *opened, fids=fids, return_fids=True, datetime_as_string=True
    )
    columns = {}
    for name, kind, dtype, values in zip(
        meta["fields"], meta["ogr_types"], meta["dtypes"], arrays, strict=True
    ):
        column = _typed(values, kind, dtype)
        if kind == "OFTInteger64" and values.dtype.kind == "f" and np.any(abs(values) >= 2**53):
            # For the sake of its nulls it came as floats, which have lost digits.
            _, known, _, (whole,) = pyogrio.raw.read(
                *opened, [name], False, where=f"{quoted(name)} IS NOT NULL", return_fids=True
            )
            exact = dict(zip(known.tolist(), whole.tolist(), strict=True))
            column[~column.mask] = [exact[own] for own in ids[~column.mask].tolist()]
        columns[name] = column
    key = pyogrio.read_info(*opened)["fid_column"] if layer.suffix in DATABASES else None
    if key:
        (key,) = distinct(["source_fid" if key == "fid" else key], columns)
    timed = frozenset(meta["fields"][np.equal(meta["ogr_types"], "OFTDateTime")] if columns else ())
    return Table(geometry, ({key: np.ma.array(ids)} if key else {}) | columns, timed, key)


def _typed(values: NDArray[Any], kind: str, dtype: str) -> Column:
    if kind in ("OFTInteger", "OFTInteger64", "OFTReal"):
        null = np.isnan(values)
        return np.ma.array(np.where(null, 0, values).astype(dtype), mask=null)
    if kind == "OFTDate":
        days = values.astype("M8[D]")
        return np.ma.array(days, mask=np.isnat(days))
    return texts([own if own is None or type(own) is str else _as_text(own) for own in values])


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.hex().upper()
    if isinstance(value, np.ndarray):
        return json.dumps(value.tolist(), ensure_ascii=False)
    return str(value)


def stacked(tables: Sequence[Table]) -> Table:
    """One after another, with nulls where one lacks a column."""
    if len(tables) == 1:
        return tables[0]
    dtypes = {name: column.dtype for table in tables for name, column in table.columns.items()}
    columns = {}
    for name, dtype in dtypes.items():
        parts = [own.columns.get(name, nulls(len(own.geometry), dtype)) for own in tables]
        null = np.concatenate([np.ma.getmaskarray(part) for part in parts])
        columns[name] = np.ma.array(np.concatenate([part.data for part in parts]), mask=null)
    datetimes = frozenset(name for table in tables for name in table.datetimes)
    return Table(np.concatenate([table.geometry for table in tables]), columns, datetimes)


def append_table(path: Path, layer: str, table: Table, kind: str, crs: str | None) -> None:
    """Add rows to a GeoPackage's layer of this kind of geometry, making either if need be."""
    names = distinct(list(table.columns))
    values, offsets = [], {}
    for name, (own, column) in zip(names, table.columns.items(), strict=True):
        data = np.ma.getdata(column)
        if own in table.datetimes:
            data, offsets[name] = _times(column)
        values.append(data)
    key, geometry = distinct(["fid", "geom"], names)
    pyogrio.raw.write(
        vector_path(path),
        table.geometry,
        values,
        names,
        [np.ma.getmaskarray(column) for column in table.columns.values()],
        layer=layer,
        driver="GPKG",
        geometry_type=kind,
        promote_to_multi=kind.startswith("Multi"),
        crs=crs,
        append=path.exists(),
        dataset_options={} if path.exists() else {"VERSION": "1.2"},
        layer_options={"FID": key, "GEOMETRY_NAME": geometry},
        gdal_tz_offsets=offsets,
    )


def _times(column: Column) -> tuple[NDArray[Any], NDArray[Any]]:
    """With GDAL's codes for their zones. A GeoPackage holds those that have one in UTC."""
    times, zones = np.full(len(column), "NaT", "M8[ms]"), np.zeros(len(column), int)
    for row in np.flatnonzero(~np.ma.getmaskarray(column)):
        time = datetime.fromisoformat(column[row])
        if time.tzinfo:
            time, zones[row] = time.astimezone(UTC), _GDAL_UTC
        times[row] = time.replace(tzinfo=None)
    return times, zones
