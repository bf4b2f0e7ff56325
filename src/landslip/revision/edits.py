"""Taking in edits: ids, statuses and measures for what changed, and a record of what went.

QGIS and the review both change rows of the GeoPackage. All that follows from that is decided here,
by comparing the rows with what they were.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.errors import DatasetError
from landslip.inventory.change import MOSTLY
from landslip.inventory.coverage import areal
from landslip.inventory.geopackage import NO_ROWS, GeoPackage, Table
from landslip.inventory.history import History
from landslip.inventory.layers import (
    CHECKED,
    CONFIRMED,
    DRAWN,
    LANDSLIDES,
    OWN_FIELDS,
    REJECTED,
    REPLACED,
    STATUSES,
    UNCHECKED,
    are_statuses,
    fields_of,
    stated_statuses,
)
from landslip.inventory.runs import Integers
from landslip.revision.identity import Identity, identify
from landslip.revision.matching import NONE, covered, ids_of, match
from landslip.revision.measuring import Measurer

INSIDE = 0.9
"""The share of a landslide that must lie on checked ground for it to count as confirmed."""


@dataclass
class Editor:
    file: GeoPackage
    measurer: Measurer
    history: History
    live: bool = False
    """Whether the file is the result's own, and not an update's copy."""

    @property
    def highest_known(self) -> int:
        """The highest id when the summary was written. The review may have given more since."""
        summary = self.measurer.summary
        return summary.get("highest_id", summary["count"])

    @property
    def next_id(self) -> int:
        return max(self.highest_known, self.history.highest_id) + 1

    @property
    def own_fields(self) -> dict[str, str]:
        return fields_of(self.measurer.summary)

    def new_ids(self, count: int) -> Integers:
        if ids := range(self.next_id, self.next_id + count):
            self.history.note_ids(ids, self.live)
        return np.array(ids, np.int64)

    def take_in(
        self, known: Table, rows: Table, rejected: Table = NO_ROWS, drafts: Collection[int] = ()
    ) -> Counter[str]:
        """Settle `rows`, which are what has become of the landslides `known`. Returns a tally.

        `rejected` is that layer as it was then. The ids `drafts` stay unchecked in any case.
        """
        rows = self.mended(rows, LANDSLIDES)
        self._require_statuses(rows)
        now = self._identify(rows, known, rejected)
        now.statuses[np.isin(now.ids, list(drafts))] = UNCHECKED
        struck = self._struck(rows, now)
        now.ids[now.ids == 0] = self.new_ids(int(np.sum(now.ids == 0)))

        indexes = np.arange(len(known))
        gone, absorbed = ~np.isin(indexes, now.known), np.zeros(len(known), bool)
        absorbed[gone] = covered(known.shapes[gone], rows.shapes[~now.same & ~struck]) > MOSTLY
        reshaped = np.isin(indexes, now.known[~now.same]) & ~np.isin(ids_of(known), list(drafts))
        self.record(REPLACED, known.take(absorbed | reshaped))
        self.record(REJECTED, known.take(gone & ~absorbed))
        self.record(REJECTED, replace(rows, columns=rows.columns | {"id": now.ids}).take(struck))
        self.file.delete(LANDSLIDES, rows.fids[struck])

        now = now.take(~struck)
        self._store(rows.take(~struck), now)
        was = np.array([*(own or UNCHECKED for own in known["status"]), ""], object)[now.known]
        tally = Counter(now.statuses[~now.same | (now.statuses != was)].tolist())
        return tally + Counter({REJECTED: int(np.sum(gone & ~absorbed) + struck.sum())})

    def confirm_checked(self, rows: Table) -> int:
        """Those of the rows that lie on checked ground are landslides, on a person's word."""
        rows = rows.take(rows["status"] == UNCHECKED)
        inside = covered(rows.shapes, self.shapes(CHECKED)) >= INSIDE
        self.file.update(LANDSLIDES, rows.fids[inside], {"status": CONFIRMED})
        return int(inside.sum())

    def measure(self, rows: Table, status: NDArray[Any]) -> None:
        if len(rows):
            traced = np.isin(status, [UNCHECKED, CONFIRMED])
            self.write(rows.fids, self.measurer.fields(rows.shapes, traced))

    def write(
        self, fids: Integers, fields: dict[str, Any], shapes: NDArray[Any] | None = None
    ) -> None:
        """Some of Landslip's own fields, which are added if the layer lacks them."""
        self.file.create(LANDSLIDES, "POLYGON", {name: OWN_FIELDS[name] for name in fields})
        self.file.update(LANDSLIDES, fids, fields, shapes)

    def shapes(self, layer: str, fids: Integers | None = None) -> NDArray[Any]:
        """A layer's polygons, or some of them."""
        rows = (
            self.file.read(layer) if fids is None else self.file.read(layer, "fid", fids.tolist())
        )
        return self.mended(rows, layer).shapes

    def mended(self, rows: Table, layer: str) -> Table:
        """Outlines that cross themselves are mended in the file. One with no area is refused."""
        shapes = rows.shapes.copy()
        flat = np.isin(
            shapely.get_type_id(shapes),
            [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON],
        )
        wrong = ~flat | ~shapely.is_valid(shapes) | shapely.is_empty(shapes)
        shapes[wrong] = list(map(valid_outline, shapes[wrong]))
        if len(empty := rows.fids[shapely.is_empty(shapes)]):
            raise DatasetError(
                f"{self.history.folder}: in the layer {layer}, the row with fid {empty[0]} has no "
                f"outline around any ground ({len(empty)} in all). Draw it, or delete the row."
            )
        if wrong.any():
            self.file.update(layer, rows.fids[wrong], {}, shapes[wrong])
        return replace(rows, shapes=shapes)

    def record(self, layer: str, rows: Table) -> None:
        """Keep outlines, with whatever a user wrote of them, unless they are kept already."""
        if not len(rows):
            return
        kinds, ours = {} if layer == REPLACED else self.file.fields(LANDSLIDES), self.own_fields
        own = {name: kinds[name] for name in rows.columns if name in kinds and name not in ours}
        self.file.create(layer, "POLYGON", {"id": "INTEGER"} | own, listed=layer != REPLACED)
        kept = self.file.read(layer, "id", ids_of(rows).tolist())
        if layer == REPLACED:
            rows = rows.take(~match(rows, kept, self.measurer.probability.grid).same)
        else:
            rows = rows.take(~np.isin(ids_of(rows), ids_of(kept)) | (ids_of(rows) == 0))
        ids = [id or None for id in ids_of(rows).tolist()]
        self.file.insert(layer, rows.shapes, {"id": ids} | {name: rows[name] for name in own})

    def _require_statuses(self, rows: Table) -> None:
        if len(odd := np.flatnonzero(~are_statuses(rows["status"]))):
            raise DatasetError(
                f"{self.history.folder}: the landslide with fid {rows.fids[odd[0]]} has the status "
                f"{rows['status'][odd[0]]!r}. Use one of {', '.join(STATUSES)} and {REJECTED}, and "
                "keep other words in a column of your own."
            )

    def _identify(self, rows: Table, known: Table, rejected: Table) -> Identity:
        claimed = self.file.read(REJECTED, "id", np.setdiff1d(ids_of(rows), ids_of(known)).tolist())
        outlines = {
            id: shape
            for table in (rejected, claimed)
            for id, shape in zip(ids_of(table).tolist(), table.shapes, strict=True)
        }
        given = [id for id in self.history.live_ids if id > self.highest_known]
        return identify(rows, known, outlines, given, self.measurer.probability.grid)

    def _struck(self, rows: Table, now: Identity) -> NDArray[np.bool_]:
        """Rows that are rejected: by their status, or by a copy or a loop in that layer."""
        listed = self.file.read(REJECTED, shapes=False)
        struck = stated_statuses(rows["status"]) == REJECTED
        struck |= (now.known != NONE) & (now.ids > 0) & np.isin(now.ids, ids_of(listed))
        loops = self.shapes(REJECTED, listed.fids[ids_of(listed) == 0])
        return struck | (now.statuses == UNCHECKED) & (covered(rows.shapes, loops) > MOSTLY)

    def _store(self, rows: Table, now: Identity) -> None:
        """Give the rows that stay their ids, statuses, measures and origins."""
        file = self.file
        file.delete(REJECTED, file.read(REJECTED, "id", now.ids[now.back].tolist(), False).fids)
        renamed = (now.ids != ids_of(rows)) | (now.statuses != rows["status"])
        names = {"id": now.ids[renamed], "status": now.statuses[renamed]}
        file.update(LANDSLIDES, rows.fids[renamed], names)
        stale = ~now.same | self.measurer.belied(rows)
        self.measure(rows.take(stale), now.statuses[stale])
        placed = rows.take(now.new | ~rows["scene"].astype(bool))
        file.update(LANDSLIDES, placed.fids, self.measurer.origins(placed.shapes))
        if "change" in self.own_fields:
            self.write(rows.fids[now.new & (now.statuses == DRAWN)], {"change": None})


def valid_outline(shape: Any) -> Any:
    """A polygon, or several; empty if the shape encloses nothing."""
    whole = areal(shapely.make_valid(shape, method="structure", keep_collapsed=False))
    return whole.geoms[0] if len(whole.geoms) == 1 else whole
