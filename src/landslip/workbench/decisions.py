"""Each decision as the change that a GIS would make, which the `Editor` then takes in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
import shapely.ops
from numpy.typing import NDArray

from landslip.errors import OptionError
from landslip.imagery.warping import box_around, frame
from landslip.inventory.coverage import areal
from landslip.inventory.geopackage import NO_ROWS, GeoPackage, Table, opened
from landslip.inventory.layers import (
    CHECKED,
    CONFIRMED,
    DRAWN,
    LANDSLIDES,
    REJECTED,
    SAMPLE,
    UNCHECKED,
)
from landslip.revision.edits import Editor, valid_outline
from landslip.revision.matching import ids_of
from landslip.workbench.messages import Decision, StaleError, Target
from landslip.workbench.outlines import NOTE, Outlines, stamp_of

WIDEST_GAP = 40
"""Pixels between outlines that can be joined."""

SLIVER = 0.005
"""A part with less than this share of an outline is a slip of the hand."""


class Former(NamedTuple):
    """The GeoPackage as it was before the review's latest update."""

    path: Path
    decided: set[int]
    """The ids that a person has changed since."""


@dataclass
class Decider:
    """Each public method is a `Decision.do`. The caller holds a transaction."""

    editor: Editor
    decision: Decision
    outlines: Outlines
    former: Former | None

    def confirm(self) -> None:
        known = self._targets()
        known = known.take(known["status"] == UNCHECKED)
        self._file.update(LANDSLIDES, known.fids, {"status": CONFIRMED})
        self._take_in(known)

    def reject(self) -> None:
        known = self._targets()
        self._file.update(LANDSLIDES, known.fids, {"status": REJECTED})
        self._take_in(known)

    def restore(self) -> None:
        rows, fields = self._targets(REJECTED), self._file.fields(LANDSLIDES)
        ids = ids_of(rows)
        columns = {name: values for name, values in rows.columns.items() if name in fields}
        # An id that no update has seen yet was given to a person's own outline.
        columns["status"] = np.where(ids > self.editor.highest_known, DRAWN, CONFIRMED)
        self._file.delete(REJECTED, rows.fids[ids == 0])
        self._take_in(NO_ROWS, self._file.insert(LANDSLIDES, rows.shapes, columns))

    def note(self) -> None:
        keys = [target.key for target in self.decision.targets]
        rejected = np.isin(keys, self.outlines.rows["key"][self.outlines.rejected])
        layer = REJECTED if rejected.any() else LANDSLIDES
        rows = self._targets(layer)
        for own in {layer, LANDSLIDES}:  # so that a restored outline keeps it
            self._file.create(own, "POLYGON", {NOTE: "TEXT"})
        self._file.update(layer, rows.fids, {NOTE: self.decision.text.strip() or None})

    def reshape(self) -> None:
        self._replace(self._one(), self._drawn())

    def extend(self) -> None:
        known = self._one()
        self._replace(known, _joined([*known.shapes, self._drawn()]))

    def trim(self) -> None:
        known, cut = self._one(), self._drawn()
        if not (known.shapes[0] & cut).area:
            raise OptionError("That misses the landslide. Draw around the part that is to go.")
        self._replace(known, known.shapes[0] - cut)

    def split(self) -> None:
        known, line = self._one(), self.decision.points
        parts = known.shapes
        if len(set(line)) > 1:
            parts = shapely.ops.split(known.shapes[0], shapely.LineString(line))
        if len(_parts(parts)) < 2:
            raise OptionError("That does not divide it. Draw the line from outside to outside.")
        self._replace(known, parts)

    def merge(self) -> None:
        known = self._targets()
        if len(known) < 2:
            raise OptionError("Merging takes two landslides or more. Shift-click to add one.")
        known = known.take(np.argsort(-shapely.area(known.shapes)))
        self._file.update(LANDSLIDES, known.fids[:1], {}, np.array([_joined(known.shapes)]))
        self._file.delete(LANDSLIDES, known.fids[1:])
        self._take_in(known)

    def draw(self) -> None:
        self._take_in(NO_ROWS, self._file.insert(LANDSLIDES, _parts(self._drawn()), {}))

    def dismiss(self) -> None:
        """A likely miss that is none."""
        self._file.insert(REJECTED, _parts(self._drawn()), {})

    def check(self) -> None:
        ground = self._drawn()
        self._file.insert(CHECKED, _parts(ground), {})
        near = self.outlines.near(box_around(ground))
        fids = near["fid"][near["status"] == UNCHECKED].tolist()
        rows = self.editor.mended(self._file.read(LANDSLIDES, "fid", fids), LANDSLIDES)
        self.editor.confirm_checked(rows)

    def uncheck(self) -> None:
        rows, places = self._file.read(CHECKED), shapely.MultiPoint(self.decision.points)
        if not (there := shapely.intersects(rows.shapes, places)).any():
            raise OptionError("No checked ground is there. Drag to mark some as checked.")
        self._file.delete(CHECKED, rows.fids[there])

    def judge(self) -> None:
        self._file.update(SAMPLE, self._one(SAMPLE).fids, {"reference": self.decision.verdict})

    @property
    def _file(self) -> GeoPackage:
        return self.editor.file

    def _take_in(self, known: Table, added: NDArray[np.int64] = NO_ROWS.fids) -> None:
        fids = [*known.fids.tolist(), *added.tolist()]
        self.editor.take_in(known, self._file.read(LANDSLIDES, "fid", fids))

    def _replace(self, known: Table, shape: Any) -> None:
        """Each part but the largest becomes a copy of the row."""
        if not len(parts := _parts(shape)):
            raise OptionError("Nothing would be left of it. To remove a landslide, reject it.")
        self._file.update(LANDSLIDES, known.fids, {}, parts[:1])
        self._take_in(known, self._file.insert(LANDSLIDES, parts[1:], known.columns))

    def _drawn(self) -> Any:
        drawn = [valid_outline(shapely.Polygon(r[0], r[1:])) for r in self.decision.polygons]
        shape = areal(shapely.union_all(drawn)) & frame(self.editor.measurer.probability.grid.box)
        if not len(_parts(shape)):
            raise OptionError("That encloses no pixel of the map. Draw around some ground.")
        return areal(shape)

    def _one(self, layer: str = LANDSLIDES) -> Table:
        if len(self.decision.targets) != 1:
            raise OptionError(f"To {self.decision.do}, select exactly one.")
        return self._targets(layer)

    def _targets(self, layer: str = LANDSLIDES) -> Table:
        """The rows that were meant, if they are still as the person saw them."""
        if not (stamps := {target.key: target.stamp for target in self.decision.targets}):
            raise OptionError(f"To {self.decision.do}, select an outline first.")
        if layer == LANDSLIDES and self.former:
            for target in self.decision.targets:
                self._reinstate(target, self.former)
        if layer == SAMPLE:
            rows = self._file.read(layer, "id", list(stamps))
        else:
            known = self.outlines.rows
            own = np.isin(known["key"], list(stamps)) & (
                self.outlines.rejected == (layer == REJECTED)
            )
            reinstated = [fid for _, fid, _ in self._file.changes or ()]
            rows = self._file.read(layer, "fid", [*known["fid"][own].tolist(), *reinstated])
        keys = np.where(ids := ids_of(rows), ids, -rows.fids).tolist()
        if dict(zip(keys, map(stamp_of, rows.shapes), strict=True)) != stamps:
            raise StaleError("That was changed elsewhere meanwhile. Look at it again.")
        return rows if layer == SAMPLE else self.editor.mended(rows, layer)

    def _reinstate(self, target: Target, former: Former) -> None:
        """A new draft may overtake a decision on its way here. The decision outranks it."""
        now = self.outlines.with_key(target.key)
        if target.key in former.decided or any(
            row["status"] != UNCHECKED or stamp_of(row["shape"]) == target.stamp for row in now
        ):
            return
        with opened(former.path, self._file.grid) as file:
            then = file.read(LANDSLIDES, "id", [target.key])
        if list(map(stamp_of, then.shapes)) == [target.stamp]:
            self._file.delete(LANDSLIDES, now["fid"])
            self._file.insert(LANDSLIDES, then.shapes, then.columns)


def _parts(shape: Any) -> NDArray[Any]:
    """Its polygons, the largest first, without slivers."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    areas = shapely.area(parts)
    order = np.argsort(-areas)
    return parts[order[areas[order] >= max(1, SLIVER * areas.sum())]]


def _joined(shapes: Any) -> Any:
    """One polygon, with a narrow bridge over each gap."""
    whole, *rest = shapely.get_parts(shapely.union_all(shapes))
    while rest:
        part = rest.pop(int(np.argmin(shapely.distance(whole, rest))))
        if (gap := shapely.shortest_line(whole, part)).length > WIDEST_GAP:
            raise OptionError(
                f"They lie {gap.length:.0f} px apart, and can be joined over {WIDEST_GAP} px at "
                "most. Extend one towards the other first."
            )
        whole = shapely.union_all([whole, part, gap.buffer(1.5, quad_segs=1)])
    return whole
