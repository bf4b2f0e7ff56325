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
from landslip.inventory.coverage import areal
from landslip.inventory.geopackage import NO_ROWS, GeoPackage, Table
from landslip.inventory.history import History
from landslip.inventory.layers import (
    CHECKED,
    CONFIRMED,
    DRAWN,
    EDITED,
    LANDSLIDES,
    OWN_FIELDS,
    REJECTED,
    REPLACED,
    STATUSES,
    UNCHECKED,
)
from landslip.inventory.runs import Integers
from landslip.revision.matching import MOSTLY, NONE, covered, ids_of, match
from landslip.revision.measuring import Measurer

INSIDE = 0.9
"""The share of a landslide that must lie on checked ground for it to count as confirmed."""


@dataclass
class Editor:
    file: GeoPackage
    measurer: Measurer
    history: History
    highest_known: int
    """The highest id when the summary was written. The review may have given more since."""

    @property
    def next_id(self) -> int:
        return max(self.highest_known, self.history.highest_id) + 1

    def new_ids(self, count: int) -> Integers:
        first = self.next_id
        if count:
            self.history.note_id(first + count - 1)
        return np.arange(first, first + count)

    def take_in(
        self, known: Table, rows: Table, rejected: Table = NO_ROWS, drafts: Collection[int] = ()
    ) -> Counter[str]:
        """Settle `rows`, which are what has become of the landslides `known`. Returns a tally.

        `rejected` is that layer as it was then. The ids `drafts` stay unchecked in any case.
        """
        rows = self.mended(rows, LANDSLIDES)
        now_rejected = self.file.read(REJECTED, shapes=False)
        found, same = match(rows, known, self.measurer.probability.grid)
        ids, stated = ids_of(rows), self._statuses(rows)
        # A row that the review gave its id is none of the known, even if it lies where one did.
        given = (ids > self.highest_known) & (ids <= self.history.highest_id)
        given &= ~np.isin(ids, ids_of(known)) & np.isin(stated, [EDITED, DRAWN])
        found[given], same[given] = NONE, False
        there = found != NONE
        was = np.array([*(own or UNCHECKED for own in known["status"]), ""], object)[found]
        gone = ~np.isin(np.arange(len(known)), found)

        status = np.where(stated == "", was, stated)
        status[there & ~same] = np.where(was[there & ~same] == DRAWN, DRAWN, EDITED)
        final = np.where(there, np.append(ids_of(known), 0)[found], 0)
        status[np.isin(final, list(drafts))] = UNCHECKED
        back = self._place_strangers(
            rows, known, rejected, ~there, final, status, set(final[same].tolist())
        )

        struck = (stated == REJECTED) | (there & np.isin(final, ids_of(now_rejected)))
        if len(drawn_out := self.shapes(REJECTED, now_rejected.fids[ids_of(now_rejected) == 0])):
            struck |= (status == UNCHECKED) & (covered(rows.shapes, drawn_out) > MOSTLY)
        status[struck] = UNCHECKED
        final[final == 0] = self.new_ids(int(np.sum(final == 0)))

        changed = ~same & ~struck
        absorbed = np.zeros(len(known), bool)
        absorbed[gone] = covered(known.shapes[gone], rows.shapes[changed]) > MOSTLY
        reshaped = np.isin(np.arange(len(known)), found[there & ~same])
        self._record(
            REPLACED, known.take(absorbed | reshaped & ~np.isin(ids_of(known), list(drafts)))
        )
        self._record(REJECTED, known.take(gone & ~absorbed))
        self._record(REJECTED, replace(rows, columns=rows.columns | {"id": final}).take(struck))
        self.file.delete(LANDSLIDES, rows.fids[struck])
        self.file.delete(
            REJECTED, now_rejected.fids[np.isin(ids_of(now_rejected), final[back & ~struck])]
        )

        renamed = ~struck & ((final != ids) | (status != rows["status"]))
        self.file.update(
            LANDSLIDES, rows.fids[renamed], {"id": final[renamed], "status": status[renamed]}
        )
        measurable = self.measurer.probability.grid.measurable
        unmeasured = np.equal(rows["area_m2" if measurable else "truncated"], None)  # type: ignore[call-overload]
        self.measure(rows.take(own := changed | unmeasured & ~struck), status[own])
        unplaced = ~struck & (~there & ~back | np.equal(rows["scene"], None))  # type: ignore[call-overload]
        self.file.update(
            LANDSLIDES, rows.fids[unplaced], self.measurer.origins(rows.shapes[unplaced])
        )
        if "change" in rows.columns:
            self.file.update(
                LANDSLIDES, rows.fids[(status == DRAWN) & ~there & ~back], {"change": None}
            )

        tally = Counter(status[~struck & (~same | (status != was))].tolist())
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

    def _statuses(self, rows: Table) -> NDArray[Any]:
        stated = np.array([str(text or "").strip().lower() for text in rows["status"]], object)
        if len(odd := np.flatnonzero(~np.isin(stated, ["", *STATUSES, REJECTED]))):
            raise DatasetError(
                f"{self.history.folder}: the landslide with fid {rows.fids[odd[0]]} has the status "
                f"{rows['status'][odd[0]]!r}. Use one of {', '.join(STATUSES)} and {REJECTED}, and "
                "keep other words in a column of your own."
            )
        return stated

    def _place_strangers(
        self,
        rows: Table,
        known: Table,
        rejected: Table,
        strange: NDArray[np.bool_],
        final: Integers,
        status: NDArray[Any],
        intact: Collection[int],
    ) -> NDArray[np.bool_]:
        """Fill in the statuses of rows that are no known landslide, and any ids that they keep.

        Returns which of them were rejected once, and have been brought back.
        """
        back, ids = np.zeros(len(rows), bool), ids_of(rows)
        if not strange.any():
            return back
        parents = dict(zip(ids_of(known).tolist(), known.shapes, strict=True))
        claimed = self.file.read(REJECTED, "id", ids[strange].tolist())
        removed = {
            id: shape
            for table in (rejected, claimed)
            for id, shape in zip(ids_of(table).tolist(), table.shapes, strict=True)
        }
        used, given = (
            {0, *final.tolist()},
            range(self.highest_known + 1, self.history.highest_id + 1),
        )
        for row in np.flatnonzero(strange).tolist():
            id, shape = int(ids[row]), rows.shapes[row]
            if id not in used and id in removed and _overlap(shape, removed[id]):
                back[row], final[row] = True, id
                status[row] = status[row] if status[row] in (EDITED, DRAWN) else CONFIRMED
            elif (
                id not in used
                and id not in parents
                and id in given
                and status[row] in (EDITED, DRAWN)
            ):
                final[row] = id
            else:
                split = id in parents and id not in intact
                part = split and _overlap(shape, parents[id]) > MOSTLY * shape.area
                drawn = not part or known["status"][ids_of(known) == id][0] == DRAWN
                status[row] = DRAWN if drawn else EDITED
            used.add(int(final[row]))
        return back

    def _record(self, layer: str, rows: Table) -> None:
        """Keep outlines, with whatever a user wrote of them, unless they are kept already."""
        if not len(rows):
            return
        kinds = self.file.fields(LANDSLIDES) if layer == REJECTED else {}
        own = {n: kind for n, kind in kinds.items() if n not in OWN_FIELDS and n in rows.columns}
        self.file.create(layer, "POLYGON", {"id": "INTEGER"} | own, listed=layer == REJECTED)
        kept = self.file.read(layer, "id", ids_of(rows).tolist())
        if layer == REJECTED:
            rows = rows.take(~np.isin(ids_of(rows), ids_of(kept)) | (ids_of(rows) == 0))
        else:
            rows = rows.take(~match(rows, kept, self.measurer.probability.grid).same)
        self.file.insert(
            layer, rows.shapes, {"id": ids_of(rows)} | {name: rows[name] for name in own}
        )


def valid_outline(shape: Any) -> Any:
    """A polygon, or several; empty if the shape encloses nothing."""
    whole = areal(shapely.make_valid(shape, method="structure", keep_collapsed=False))
    return whole.geoms[0] if len(whole.geoms) == 1 else whole


def _overlap(first: Any, second: Any) -> float:
    return float(shapely.area(shapely.intersection(first, shapely.make_valid(second))))
