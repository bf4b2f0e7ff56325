"""A later draft, laid beneath the decisions. It changes only unchecked rows on unchecked ground."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.detection.probability import Probability
from landslip.errors import OptionError
from landslip.inventory.change import MOSTLY, change_fields
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.layers import (
    CHECKED,
    GROWN,
    LANDSLIDES,
    NEW,
    REJECTED,
    REPLACED,
    RETIRED,
    UNCHANGED,
    UNCHECKED,
)
from landslip.inventory.outlines import trace
from landslip.inventory.rasterized import Rasterized, ground_of, runs_of
from landslip.inventory.runs import Integers, Runs, pitch_of
from landslip.inventory.terrain import terrain_fields
from landslip.inventory.values import has_value
from landslip.progress import silent
from landslip.revision.edits import Editor
from landslip.revision.matching import NONE

SAME_PLACE = 0.25
"""The share of the smaller that two drafts' outlines must have in common to be one landslide."""

GROWTH = 0.1
"""The share of a landslide's area by which it must have grown to be called so."""

LEAST_FRINGE = 3
"""Pixels."""


class Changes(NamedTuple):
    scars: Runs
    added: Runs
    """Those of them that are not on checked ground."""
    kinds: dict[str, Runs]
    shut_out: int
    """How many lie on checked ground."""


class Redraft:
    def __init__(self, editor: Editor) -> None:
        self._editor, self._file, self._measurer = editor, editor.file, editor.measurer
        self._grid = grid = editor.measurer.probability.grid
        self._pitch = pitch_of(grid.shape[1])
        self._rows = self._file.read(LANDSLIDES)
        unchecked = self._rows["status"] == UNCHECKED
        self._drafts = self._rows.take(unchecked)
        self._drafted = runs_of(self._drafts.shapes, grid)
        ruled_out = map(editor.shapes, (REJECTED, REPLACED))
        self._decided = np.concatenate([self._rows.shapes[~unchecked], *ruled_out])
        self._checked = ground_of(editor.shapes(CHECKED), grid)

    def replace(self) -> None:
        """By the landslides of the probability, as the summary's criteria now have them."""
        old = self._drafted.flattened()
        kept = (old & self._checked) | (old - self._measurer.coverage.mapped)
        marked = _marked(
            self._measurer.probability, self._measurer.criteria, self._measurer.workers
        )
        regions = self._regions(((marked - self._checked) - self._settled) | kept)
        count = _count(regions)
        held, familiar = (regions.common(own, count) for own in (kept, old))
        wanted = self._large(regions) & self._steep(regions)
        wanted &= ~self._fringes(regions, familiar < MOSTLY * regions.counts(count))
        self._lay(regions.keep(wanted | (held > 0)), {})
        rows = self._file.read(LANDSLIDES)
        self._editor.write(
            rows.fids, self._measurer.from_model(Rasterized.of(rows.shapes, self._grid))
        )

    def changes_since(self, earlier: Path, seen: Runs, slack: int) -> Changes:
        """The probability's scars that are not in `earlier`, whose ground is `seen`."""
        measurer, known = self._measurer, runs_of(self._rows.shapes, self._grid)
        later, criteria, workers = measurer.probability, measurer.criteria, measurer.workers
        marked = _marked(later, criteria, workers)
        pieces = self._regions((marked - self._settled) - self._drafted.flattened())
        pieces = pieces.keep(self._large(pieces))
        pieces = pieces.keep(self._steep(pieces))
        count = _count(pieces)
        sizes, beside = pieces.counts(count), np.zeros(count, np.int64)
        rows, ids, _ = known.grown(self._pitch).shared(pieces)
        np.maximum.at(beside, ids - 1, known.counts(len(self._rows))[rows - 1])
        footprints = Rasterized(self._grid, pieces, count)
        fields = change_fields(footprints, later, earlier, criteria.percent, slack, workers)
        real = (fields["new_fraction"] >= MOSTLY) & (sizes >= GROWTH * beside)
        shut_out = pieces.common(self._checked, count) >= MOSTLY * sizes
        # Where nothing was seen before, a scar joins the inventory, but is not called new.
        unseen = pieces.common(seen, count) < MOSTLY * sizes
        kinds = {NEW: real & ~unseen & (beside == 0), GROWN: real & ~unseen & (beside > 0)}
        return Changes(
            pieces.keep(real | unseen).flattened(),
            pieces.keep((real | unseen) & ~shut_out) - self._checked,
            {change: pieces.keep(own) for change, own in kinds.items()},
            int(np.sum(real & shut_out)),
        )

    def add(self, changes: Changes) -> None:
        """No landslide goes."""
        old = self._drafted.flattened()
        self._editor.write(self._rows.fids, {"change": UNCHANGED})
        regions = self._regions(old | changes.added)
        regions = regions.keep(self._large(regions) | (regions.common(old, _count(regions)) > 0))
        self._lay(regions, changes.kinds)

    @cached_property
    def _settled(self) -> Runs:
        return ground_of(self._decided, self._grid)

    def _regions(self, runs: Runs) -> Runs:
        return runs.flattened().labelled(self._pitch)

    def _large(self, regions: Runs) -> NDArray[np.bool_]:
        count = _count(regions)
        rows, columns = np.zeros((2, count))
        rows[regions.ids - 1], columns[regions.ids - 1] = np.divmod(regions.starts, self._pitch)
        areas = regions.counts(count) * self._grid.pixel_area(rows, columns)
        return ~(areas < self._measurer.criteria.min_area)

    def _steep(self, regions: Runs) -> NDArray[np.bool_]:
        summary, dem = self._measurer.summary, self._measurer.dem
        if not (least := summary.get("min_slope_deg")):
            return np.ones(_count(regions), bool)
        if dem is None:
            raise OptionError(
                f"The result was mapped with --min-slope, and its DEM {summary['dem']} is gone. "
                "Put it back there to map any ground again."
            )
        footprints = Rasterized(self._grid, regions, _count(regions))
        return ~(
            terrain_fields(footprints, dem, self._measurer.workers, silent)["slope_deg"] < least
        )

    def _fringes(self, regions: Runs, suspect: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Regions that are only the rim of what a person has settled, as another draft has it."""
        count = len(suspect)
        touching = np.zeros(count, bool)
        settled = runs_of(self._decided, self._grid)
        outlines, ids, _ = settled.grown(self._pitch).shared(regions)
        touching[ids - 1] = True
        near = self._decided[np.unique(outlines[suspect[ids - 1]]) - 1]
        reach = np.maximum(LEAST_FRINGE, np.sqrt(shapely.area(near)) / 2)
        rims = ground_of(shapely.buffer(shapely.simplify(near, 1), reach, quad_segs=2), self._grid)
        return suspect & touching & (regions.common(rims, count) > MOSTLY * regions.counts(count))

    def _lay(self, regions: Runs, changes: dict[str, Runs]) -> None:
        """Make these the drafts. One that is as before keeps its row as it is."""
        drafts, count = self._drafts, _count(regions)
        heirs, same = self._heirs(regions)
        gone = ~np.isin(np.arange(len(drafts)), heirs)
        if (noted := gone & self._filled(MOSTLY)).any():
            self._drafts, self._drafted, held = (
                drafts.take(~noted),
                self._drafted.keep(~noted),
                self._drafted.keep(noted),
            )
            self._lay(self._regions(regions - held.flattened()), changes)
            return
        self._editor.record(RETIRED, drafts.take(gone & self._filled(1)))
        self._file.delete(LANDSLIDES, drafts.fids[gone])
        outlines, heirs = trace(regions.keep(~same), self._pitch).polygons, heirs[~same]
        if not len(outlines):
            return
        fids, born = np.append(drafts.fids, 0)[heirs], heirs == NONE
        first = {"id": self._editor.new_ids(int(born.sum())), "status": UNCHECKED}
        fids[born] = self._file.insert(
            LANDSLIDES, outlines[born], first | self._measurer.origins(outlines[born], drafted=True)
        )
        self._file.update(LANDSLIDES, fids[~born], {}, outlines[~born])
        self._editor.write(fids, self._measurer.fields(outlines, traced=True))
        for change, runs in changes.items():
            own = regions.common(runs.flattened(), count)[~same] > 0
            self._editor.write(fids[own], {"change": np.where(born[own], change, GROWN)})

    def _heirs(self, regions: Runs) -> tuple[Integers, NDArray[np.bool_]]:
        """For each region, the draft whose id it takes, or `NONE`; and whether it is just that."""
        count = _count(regions)
        sizes, before = regions.counts(count), self._drafted.counts(len(self._drafts))
        drafts, ids, shared = self._drafted.shared(regions)
        heirs, same, taken = np.full(count, NONE), np.zeros(count, bool), set()
        for at in np.argsort(-shared, kind="stable").tolist():
            draft, region = drafts[at] - 1, ids[at] - 1
            pair = sizes[region], before[draft]
            if (
                heirs[region] == NONE
                and draft not in taken
                and shared[at] >= SAME_PLACE * min(pair)
            ):
                heirs[region], same[region] = draft, shared[at] == max(pair)
                taken.add(draft)
        return heirs, same

    def _filled(self, most: float) -> NDArray[np.bool_]:
        """Drafts with a value in a user's column that at `most` this share of all rows have."""
        filled = np.zeros(len(self._drafts), bool)
        for name in self._rows.columns.keys() - self._editor.own_fields.keys():
            if len(self._rows) and has_value(self._rows[name]).mean() <= most:
                filled |= has_value(self._drafts[name])
        return filled


def _marked(probability: Probability, criteria: Criteria, workers: int) -> Runs:
    every = criteria.model_copy(update={"min_area": 0})
    return Landslides.find(probability, every, workers).runs().flattened()


def _count(regions: Runs) -> int:
    return int(regions.ids.max(initial=0))
