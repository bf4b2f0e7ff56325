"""The GeoPackage's outlines and checked ground in memory, so that a view costs no reading."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.box import Box
from landslip.inventory.coverage import areal
from landslip.inventory.geopackage import Change, GeoPackage, Table
from landslip.inventory.layers import CHECKED, LANDSLIDES, REJECTED, STATUSES
from landslip.inventory.values import numbers_in
from landslip.revision.matching import ids_of

NOTE = "note"
MEASURES = "area_m2", "length_m", "width_m", "confidence", "slope_deg"

Rows = NDArray[Any]
_ROW = np.dtype(
    [
        ("key", "i8"),  # its id; for a rejected outline with none, minus its fid
        ("fid", "i8"),
        ("status", "U10"),
        ("shape", "O"),
        ("bounds", "f8", 4),
        ("pixels", "f8"),
        (NOTE, "O"),
        *((name, "f8") for name in MEASURES),
    ]
)


@dataclass(frozen=True)
class Outlines:
    """Never changed, so any thread may read it."""

    rows: Rows
    """Landslides and rejected outlines."""
    checked: NDArray[Any]

    @classmethod
    def read(cls, file: GeoPackage) -> "Outlines":
        rows = [_rows(file.read(layer), layer) for layer in (LANDSLIDES, REJECTED)]
        return cls(np.concatenate(rows), _checked(file))

    def after(self, file: GeoPackage, changes: list[Change]) -> tuple["Outlines", Rows, Rows]:
        """As the file now has them; and the rows that changed, as they were and as they are."""
        old, new = np.zeros(len(self.rows), bool), []
        for layer, own in ((LANDSLIDES, ~self.rejected), (REJECTED, self.rejected)):
            fids = [fid for name, fid, _ in changes if name == layer]
            old |= own & np.isin(self.rows["fid"], fids)
            new.append(_rows(file.read(layer, "fid", fids), layer))
        checked = _checked(file) if any(c[0] == CHECKED for c in changes) else self.checked
        outlines = Outlines(np.concatenate([self.rows[~old], *new]), checked)
        return outlines, self.rows[old], np.concatenate(new)

    @cached_property
    def rejected(self) -> NDArray[np.bool_]:
        return self.rows["status"] == REJECTED

    @cached_property
    def settled(self) -> bool:
        """False where a GIS has left rows that only an update can give an id or a status."""
        keys = self.rows["key"]
        known = np.isin(self.rows["status"], [*STATUSES, REJECTED])
        return bool(known.all() and keys.all() and np.diff(np.sort(keys)).all())

    def with_key(self, key: int) -> Rows:
        return self.rows[self.rows["key"] == key]

    def near(self, box: Box) -> Rows:
        left, top, right, bottom = self.rows["bounds"].T
        return self.rows[
            (left <= box.right) & (right >= box.left) & (top <= box.bottom) & (bottom >= box.top)
        ]


def centres(rows: Rows) -> NDArray[np.float64]:
    """Of their bounds."""
    return (rows["bounds"][:, :2] + rows["bounds"][:, 2:]) / 2


def stamp_of(shape: Any) -> str:
    points = np.rint(shapely.get_coordinates(shape) * 100).astype(np.int64)
    return hashlib.blake2b(points.tobytes(), digest_size=6).hexdigest()


def _rows(table: Table, layer: str) -> Rows:
    rows = np.zeros(len(table), _ROW)
    rows["key"], rows["fid"], rows["shape"] = ids_of(table), table.fids, table.shapes
    rows["bounds"], rows["pixels"] = shapely.bounds(table.shapes), shapely.area(table.shapes)
    rows[NOTE] = table[next((name for name in table.columns if name.lower() == NOTE), NOTE)]
    for name in MEASURES:
        rows[name] = numbers_in(table[name])
    if layer == REJECTED:
        rows["status"], rows["key"] = REJECTED, np.where(rows["key"], rows["key"], -rows["fid"])
    else:
        rows["status"] = [status if status in STATUSES else "" for status in table["status"]]
    return rows[rows["pixels"] > 0]


def _checked(file: GeoPackage) -> NDArray[Any]:
    return shapely.get_parts(areal(shapely.make_valid(file.read(CHECKED).shapes)))
