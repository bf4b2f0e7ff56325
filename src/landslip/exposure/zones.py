"""Totals by zone, beside the share of each zone that was mapped."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from landslip.errors import DatasetError, OptionError
from landslip.exposure.figures import Totals, ZoneImpact
from landslip.exposure.ground import Ground
from landslip.exposure.plane import clipped
from landslip.exposure.sources import read_areas
from landslip.exposure.tables import Indices, Table, append_table, nulls, texts
from landslip.imagery.placing import Numbers
from landslip.imagery.polygons import Polygons, Shapes
from landslip.inventory.formats import distinct
from landslip.inventory.vectors import require_count

LAYER = "zones"

_DIGITS = 9
"""Of a share. Beyond them it is only rounding, which must not decide a tie."""


class Zones:
    def __init__(self, path: Path, name_column: str | None) -> None:
        self._source, self._table, self._shapes, rows = read_areas(path)
        if not len(rows):
            raise DatasetError(f"{path} has no polygons. Check that it is the right file.")
        self._names = _names(self._table, rows, name_column, path)

    def assess(self, ground: Ground, path: Path) -> tuple[list[ZoneImpact], Totals]:
        """Write them to a GeoPackage. Returns each one's figures, and those of what is in none."""
        crs, plane = ground.crs_of(self._source), ground.plane
        zones, whole = plane.laid(Polygons(self._source.path, self._shapes, crs))
        counts, areas, rest = _share_out(ground, zones)
        mapped = nulls(len(zones), float)
        if ground.seen is not None:
            seen = clipped(zones, ground.seen)
            some = shapely.area(seen) > 0
            mapped[:] = 0
            share = plane.areas(seen[some]) / plane.areas(self._shapes[some], crs)
            mapped[some] = np.minimum(share, 1)
            mapped[whole & ground.wholly_seen(zones)] = 1
        added = {
            "count": np.ma.array(counts),
            "area_m2": np.ma.array(areas),
            "mapped_share": mapped,
        }
        if not self._table.named("name"):
            added = {"name": texts(self._names)} | added
        own = self._table.columns
        columns = dict(zip(distinct(list(own), added), own.values(), strict=True)) | added
        table = replace(self._table, columns=columns)
        append_table(path, LAYER, table, self._source.kind(), crs.to_wkt())
        require_count(path, len(zones), LAYER)
        figures = zip(self._names, counts.tolist(), areas.tolist(), mapped.tolist(), strict=True)
        return [
            {"name": name, "count": count, "area_m2": area, "mapped_share": share}
            for name, count, area, share in figures
        ], rest


def _share_out(ground: Ground, zones: Shapes) -> tuple[Indices, Numbers, Totals]:
    """A landslide counts in the zone that has most of it, or of equals the first."""
    owners, landslides = ground.tree.query(zones, predicate="intersects")
    outlines = ground.landslides
    pieces = clipped(outlines[landslides], zones[owners])
    shares = shapely.area(pieces) / shapely.area(outlines[landslides])
    order = np.lexsort((owners, -shares.round(_DIGITS), landslides))
    order = order[shares[order].round(_DIGITS) > 0]
    counted, firsts = np.unique(landslides[order], return_index=True)
    outside = np.ones(len(outlines))
    for landslide, own in zip(counted, np.split(order, firsts[1:]), strict=False):
        if len(own) > 1:  # zones may overlap
            inside = shapely.union_all(pieces[own]).area / outlines[landslide].area
        else:
            inside = shares[own[0]]
        outside[landslide] = max(round(1 - inside, _DIGITS), 0)
    return (
        np.bincount(owners[order[firsts]], minlength=len(zones)),
        np.bincount(owners, shares * ground.areas[landslides], len(zones)).astype(float),
        {"count": len(outlines) - len(counted), "area_m2": float(outside @ ground.areas)},
    )


def _names(table: Table, rows: Indices, wanted: str | None, path: Path) -> list[str]:
    column = table.named(wanted) if wanted else table.name_column()
    if wanted and column is None:
        raise OptionError(
            f"{path} has no column {wanted!r} for --zone-name. "
            f"Its columns are: {', '.join(table.columns) or 'none'}."
        )
    values = table.columns[column].tolist() if column else [None] * len(rows)
    return [
        f"Zone {row + 1}" if value in (None, "") else str(value)
        for row, value in zip(rows.tolist(), values, strict=True)
    ]
