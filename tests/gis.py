"""Editing a GeoPackage as QGIS does: row by row where it lies, and with a write-ahead log."""

import sqlite3
import struct
from pathlib import Path

import shapely


class Gis:
    def __init__(self, result):
        self.sql = sqlite3.connect(Path(result, "landslides.gpkg"), isolation_level=None)
        self.sql.execute("PRAGMA journal_mode = WAL")
        self.sql.execute("PRAGMA synchronous = OFF")
        self.sql.create_function("ST_IsEmpty", 1, lambda blob: _shape(blob).is_empty)
        for at, name in enumerate(["ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY"]):
            self.sql.create_function(name, 1, lambda blob, at=at: _shape(blob).bounds[at])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.sql.close()

    def delete(self, id, layer="landslides"):
        self.sql.execute(f"DELETE FROM {layer} WHERE id = ?", (int(id),))

    def set(self, of, layer="landslides", **values):
        values = self._stored(values)
        listed = ", ".join(f"{name} = ?" for name in values)
        self.sql.execute(f"UPDATE {layer} SET {listed} WHERE id = ?", (*values.values(), int(of)))

    def draw(self, shape, layer="landslides", **values):
        values = self._stored(values | {"shape": shape})
        marks = ", ".join("?" * len(values))
        statement = f"INSERT INTO {layer} ({', '.join(values)}) VALUES ({marks})"
        self.sql.execute(statement, tuple(values.values()))

    def paste(self, id, shape, source="landslides"):
        """A copy of a row, with all its attributes, in another place."""
        found = self.sql.execute(f"SELECT * FROM {source} WHERE id = ?", (int(id),))
        row = dict(zip([name for name, *_ in found.description], found.fetchone(), strict=True))
        self.draw(shape, **{name: row[name] for name in row.keys() - {"fid", "geom"}})

    def add_column(self, name):
        self.sql.execute(f"ALTER TABLE landslides ADD {name} TEXT")

    def _stored(self, values):
        if "shape" in values:
            (srs,) = self.sql.execute("SELECT srs_id FROM gpkg_geometry_columns").fetchone()
            values["geom"] = b"GP\0\1" + struct.pack("<i", srs) + values.pop("shape").wkb
        return values


def _shape(blob):
    return shapely.from_wkb(blob[8 + 32 * (blob[3] >> 1 & 1) :])
