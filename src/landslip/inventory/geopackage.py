"""Changing single rows of a GeoPackage where it lies, which pyogrio cannot do.

All else in the file stays as it is: a user's columns, layers and styles, and every row's fid.
"""

import sqlite3
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from landslip.errors import DatasetError, OutputError
from landslip.imagery.grid import Grid
from landslip.imagery.polygons import Polygons, in_crs
from landslip.imagery.vector_paths import LAYER
from landslip.imagery.warping import to_map, to_pixels

PATIENCE = 15
"""Seconds to wait while another program writes."""

Columns = Mapping[str, Any]
"""Each name has a value for every row, or one for all. None and NaN are null."""

Change = tuple[str, int, dict[str, Any] | None]
"""A layer, a fid, and that row as it was; None if there was none."""

_ENVELOPE_BYTES = 0, 32, 48, 48, 64


@dataclass(frozen=True)
class Table:
    """Rows of a layer, with values as SQLite holds them."""

    fids: NDArray[np.int64]
    shapes: NDArray[Any]
    columns: dict[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.fids)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """All None, if there is no such column."""
        return self.columns.get(name, np.full(len(self), None, object))

    def take(self, index: Any) -> "Table":
        columns = {name: values[index] for name, values in self.columns.items()}
        return Table(self.fids[index], self.shapes[index], columns)


NO_ROWS = Table(np.empty(0, np.int64), np.empty(0, object), {})


class GeoPackage:
    """With a `grid`, shapes come and go in its columns and rows. Use it on one thread."""

    def __init__(self, path: Path, grid: Grid | None = None) -> None:
        self.path, self.grid = path, grid
        self.changes: list[Change] | None = None
        """Set to a list, it collects what `revert` needs."""
        self.sql = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=rw", PATIENCE, uri=True, isolation_level=None
        )
        self.sql.text_factory = lambda text: text.decode(errors="replace")
        # GDAL's triggers keep the spatial index with these.
        self.sql.create_function("ST_IsEmpty", 1, lambda blob: blob[3] >> 4 & 1)
        for at, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY")):
            self.sql.create_function(name, 1, _bound(at))

    def close(self) -> None:
        self.sql.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.sql.execute("BEGIN IMMEDIATE")
        with self.sql:
            yield

    def copy_to(self, other: "Path | GeoPackage") -> None:
        """At one stroke, and with what is still in the journal. Others may have either open."""

        def heed(status: int, left: int, total: int) -> None:
            if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                raise sqlite3.OperationalError("database is locked")

        if isinstance(other, GeoPackage):
            self.sql.backup(other.sql, progress=heed)
            return
        with closing(sqlite3.connect(other)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            self.sql.backup(copy, progress=heed)
            copy.execute("PRAGMA journal_mode = DELETE")

    def fields(self, layer: str) -> dict[str, str]:
        """Names and types, without the fid and the geometry. Empty if there is no such layer."""
        described = self.sql.execute(f"PRAGMA table_info({quoted(layer)})").fetchall()
        own = self.keys(layer) if described else ()
        return {name: kind for _, name, kind, *_ in described if name not in own}

    def has(self, layer: str) -> bool:
        return bool(self.sql.execute(f"PRAGMA table_info({quoted(layer)})").fetchone())

    def read(
        self, layer: str, column: str | None = None, values: Sequence[int] = (), shapes: bool = True
    ) -> Table:
        """All rows, or those whose `column` has one of `values`. 'fid' always means the key."""
        if not self.has(layer):
            return NO_ROWS
        (key, geometry), names = self.keys(layer), list(self.fields(layer))
        listed = ", ".join(
            [quoted(key), quoted(geometry) if shapes else "NULL", *map(quoted, names)]
        )
        among = ",".join(str(int(value)) for value in values)
        where = f"WHERE {quoted(key if column == 'fid' else column)} IN ({among})" if column else ""
        rows = self.sql.execute(
            f"SELECT {listed} FROM {quoted(layer)} {where} ORDER BY 1"
        ).fetchall()
        cells = np.array(rows, object).reshape(len(rows), 2 + len(names))
        try:
            found = shapely.from_wkb(np.array(list(map(_wkb, cells[:, 1])), object), "fix")
        except NotImplementedError as error:
            raise DatasetError(
                f"The layer {layer} of {self.path.name} has curves. Make them straight segments, "
                "as with Segmentize in QGIS."
            ) from error
        if self.grid and shapes and len(rows):
            found = to_pixels(self._carried(found, self._crs_of(layer), self.grid.crs), self.grid)
        return Table(
            cells[:, 0].astype(np.int64), found, dict(zip(names, cells.T[2:], strict=True))
        )

    def create(self, layer: str, kind: str, fields: Mapping[str, str], listed: bool = True) -> None:
        """A layer in the landslides' CRS, or the fields it lacks. If `listed`, a GIS sees it."""
        if not self.has(layer):
            self.sql.execute(
                f"CREATE TABLE {quoted(layer)} "
                f"(fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom {kind})"
            )
            if listed:
                self.sql.execute(
                    "INSERT OR REPLACE INTO gpkg_contents (table_name, identifier, data_type, "
                    "srs_id) VALUES (:layer, :layer, 'features', :srs)",
                    values := {"layer": layer, "kind": kind, "srs": self._srs(LAYER)},
                )
                self.sql.execute(
                    "INSERT OR REPLACE INTO gpkg_geometry_columns "
                    "VALUES (:layer, 'geom', :kind, :srs, 0, 0)",
                    values,
                )
        there = {name.casefold() for name in (*self.fields(layer), *self.keys(layer))}
        for name in (name for name in fields if name.casefold() not in there):
            self.sql.execute(f"ALTER TABLE {quoted(layer)} ADD {quoted(name)} {fields[name]}")

    def rename(self, layer: str, field: str, name: str) -> None:
        self.sql.execute(f"ALTER TABLE {quoted(layer)} RENAME {quoted(field)} TO {quoted(name)}")

    def drop(self, layer: str, field: str) -> None:
        self.sql.execute(f"ALTER TABLE {quoted(layer)} DROP {quoted(field)}")

    def insert(self, layer: str, shapes: NDArray[Any], columns: Columns) -> NDArray[np.int64]:
        """Returns their fids."""
        names, rows = self._cells(layer, len(shapes), columns, shapes)
        marks = ", ".join("?" * len(names))
        statement = f"INSERT INTO {quoted(layer)} ({', '.join(names)}) VALUES ({marks})"
        fids = np.array([self.sql.execute(statement, row).lastrowid for row in rows], np.int64)
        if self.changes is not None:
            self.changes += [(layer, fid, None) for fid in fids.tolist()]
        return fids

    def update(
        self,
        layer: str,
        fids: NDArray[np.int64],
        columns: Columns,
        shapes: NDArray[Any] | None = None,
    ) -> None:
        if not len(fids):
            return
        names, rows = self._cells(layer, len(fids), columns, shapes)
        self._remember(layer, fids)
        self.sql.executemany(
            f"UPDATE {quoted(layer)} SET {' = ?, '.join(names)} = ? WHERE rowid = ?",
            ((*row, fid) for row, fid in zip(rows, fids.tolist(), strict=True)),
        )

    def delete(self, layer: str, fids: NDArray[np.int64]) -> None:
        self._remember(layer, fids)
        if len(fids):
            statement = f"DELETE FROM {quoted(layer)} WHERE rowid = ?"
            self.sql.executemany(statement, fids[:, None].tolist())

    def revert(self, changes: Sequence[Change]) -> None:
        """Put rows back as they were."""
        for layer, fid, row in reversed(changes):
            self.delete(layer, np.array([fid]))
            if row:
                names, marks = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
                statement = f"INSERT INTO {quoted(layer)} ({names}) VALUES ({marks})"
                self.sql.execute(statement, list(row.values()))

    def row(self, layer: str, fid: int) -> dict[str, Any] | None:
        """Just as it is stored."""
        found = self.sql.execute(f"SELECT * FROM {quoted(layer)} WHERE rowid = ?", (fid,))
        names, row = [column[0] for column in found.description], found.fetchone()
        return row and dict(zip(names, row, strict=True))

    def _remember(self, layer: str, fids: NDArray[np.int64]) -> None:
        if self.changes is not None:
            self.changes += [(layer, fid, self.row(layer, fid)) for fid in fids.tolist()]

    def _cells(
        self, layer: str, count: int, columns: Columns, shapes: NDArray[Any] | None
    ) -> tuple[list[str], list[tuple[Any, ...]]]:
        cells = {
            name: np.broadcast_to(np.asarray(values, object), count).tolist()
            for name, values in columns.items()
        }
        if shapes is not None and count:
            if self.grid:
                shapes = self._carried(
                    to_map(shapes, self.grid), self.grid.crs, self._crs_of(layer)
                )
            header = b"GP\0\3" + struct.pack("<i", self._srs(layer))
            envelopes = shapely.bounds(shapes)[:, [0, 2, 1, 3]].astype("<f8", order="C")
            pairs = zip(envelopes, shapely.to_wkb(shapes), strict=True)
            cells[self.keys(layer)[1]] = [header + e.tobytes() + wkb for e, wkb in pairs]
            # GDAL works the extent out again. QGIS would draw nothing outside a stale one.
            self.sql.execute(
                "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL "
                "WHERE table_name = ?",
                (layer,),
            )
        return list(map(quoted, cells)), list(zip(*cells.values(), strict=True))

    def keys(self, layer: str) -> tuple[str, str]:
        """The names of the fid and of the geometry."""
        described = self.sql.execute(f"PRAGMA table_info({quoted(layer)})").fetchall()
        key = next((name for _, name, *_, primary in described if primary), "rowid")
        return key, self._listed(layer, "column_name") or "geom"

    def _srs(self, layer: str) -> int:
        stated = self._listed(layer, "srs_id")
        return self._listed(LAYER, "srs_id") if stated is None else stated

    def _listed(self, layer: str, column: str) -> Any:
        query = f"SELECT {column} FROM gpkg_geometry_columns WHERE table_name = ? COLLATE NOCASE"
        return (self.sql.execute(query, (layer,)).fetchone() or [None])[0]

    def _crs_of(self, layer: str) -> CRS | None:
        query = "SELECT definition FROM gpkg_spatial_ref_sys WHERE srs_id = ? AND srs_id > 0"
        (text,) = self.sql.execute(query, (self._srs(layer),)).fetchone() or ["undefined"]
        return None if "undefined" in text[:30].lower() else _parsed(text)

    def _carried(self, shapes: NDArray[Any], crs: CRS | None, to: CRS | None) -> NDArray[Any]:
        return shapes if to is None else in_crs(Polygons(self.path, shapes, crs), to)


@contextmanager
def opened(path: Path, grid: Grid | None = None) -> Iterator[GeoPackage]:
    """With errors that name the file."""
    try:
        with closing(GeoPackage(path, grid)) as file:
            yield file
    except sqlite3.Error as error:
        cure = "Check that it is there and whole, that you may write to it, and the disk's room."
        if "locked" in str(error):
            cure = "Another program is writing to it. Save or close it there, and try again."
        raise OutputError(f"{path} cannot be used ({error}). {cure}") from error


def is_open(path: Path) -> bool:
    """In a GIS or a notebook. To read it as a plain file then would end this process's locks."""
    return Path(f"{path}-wal").exists()


_parsed = lru_cache(8)(CRS.from_wkt)


def quoted(name: str) -> str:
    """A name in SQL."""
    return '"' + name.replace('"', '""') + '"'


def _wkb(blob: bytes | None) -> bytes | None:
    return blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :] if blob else None


def _bound(at: int) -> Any:
    def of(blob: bytes) -> float:
        if blob[3] >> 1 & 7:
            return struct.unpack_from("<d" if blob[3] & 1 else ">d", blob, 8 + 8 * at)[0]
        return shapely.from_wkb(_wkb(blob)).bounds[(0, 2, 1, 3)[at]]

    return of
