"""How much of each landslide is new since an earlier image."""

from contextlib import closing
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA, Probability
from landslip.imagery.grid import Grid
from landslip.imagery.overlay import RasterOverlay
from landslip.imagery.resample import highest_near
from landslip.inventory.landslides import Fields, Footprints
from landslip.inventory.runs import pitch_of
from landslip.inventory.summary import ChangeTotals, SceneFacts, scenes_of
from landslip.parallel import ordered_map

MOSTLY = 0.5
"""The share from which a landslide counts as new, or as lying on some ground."""

SLACK = 2
"""Pixels, as the network sees them, by which an old scar's edge may seem to have moved."""

RISE = 4
"""Times that the probability must have risen. Less than that is what other light does to it."""


def change_fields(
    landslides: Footprints,
    later: Probability,
    earlier: Path,
    percent: int,
    slack: int,
    workers: int,
) -> Fields:
    """The share of each that is new, of its pixels that `earlier` saw; NaN if it saw none.

    `earlier` is a probability on any grid. Ground is new if nothing within `slack` pixels of it
    reached `percent` then, or came near to what it has now.
    """
    grid = landslides.grid

    def tally(tile: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        box, runs = landslides.marked(tile)
        if not len(runs.ids):
            return runs.ids, np.empty((0, 2), np.int64)
        box = box.grown(slack).overlap(grid.box)
        (then,), reached = overlay.read(box)
        pixels, now = runs.pixels(box, pitch_of(grid.shape[1])), later.read(box)
        seen = reached & (then != NO_DATA)
        most = highest_near(then * seen, slack).take(pixels)
        seen, now = seen.take(pixels), now.take(pixels)
        # Where a person has drawn what the model does not see now, it cannot have been far lower.
        new = seen & (risen(most, now, percent) | (np.maximum(most, now) < percent))
        return runs.ids, np.column_stack([runs.sums(new), runs.sums(seen)])

    totals = np.zeros((len(landslides), 2), np.int64)
    with closing(RasterOverlay(earlier, grid)) as overlay:
        for ids, sums in ordered_map(tally, landslides.tiles, workers):
            np.add.at(totals, ids - 1, sums)
    with np.errstate(invalid="ignore"):
        return {"new_fraction": totals[:, 0] / totals[:, 1]}


def risen(most: NDArray[np.uint8], now: NDArray[np.uint8], percent: int) -> NDArray[np.bool_]:
    """Where a scar shows now, given the `most` that the ground nearby had before."""
    return (most < percent) & (now >= percent) & (most <= now // RISE)


def slack_of(grid: Grid, *facts: SceneFacts) -> int:
    """In a result's pixels, for the coarsest that some scenes were seen at."""
    sizes = [own.get("working_pixel_size_m") or 0 for each in facts for own in scenes_of(each)]
    return round(SLACK * max(1, max(sizes) / min(grid.pixel_size or [np.inf])))


def change_totals(new: NDArray[np.float64], areas: NDArray[np.float64], grid: Grid) -> ChangeTotals:
    """Counts go by what most of a landslide is, and areas by its `new` fraction."""
    kinds = {
        "new": (new >= MOSTLY, new),
        "old": (new < MOSTLY, 1 - new),
        "unknown": (np.isnan(new), np.isnan(new)),
    }
    totals: dict[str, int | float | None] = {}
    for kind, (members, share) in kinds.items():
        totals[f"{kind}_count"] = int(members.sum())
        area = float(np.nansum(share * areas))
        totals[f"{kind}_area_m2"] = area if grid.measurable else None
    return cast(ChangeTotals, totals)
