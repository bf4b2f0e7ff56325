"""How much of each landslide is new since an earlier image."""

from contextlib import closing
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.imagery.overlay import RasterOverlay
from landslip.inventory.landslides import Fields, Landslides
from landslip.inventory.runs import pitch_of
from landslip.inventory.summary import ChangeTotals
from landslip.parallel import ordered_map

MOSTLY = 0.5
"""The `new_fraction` from which a landslide counts as new."""


def change_fields(landslides: Landslides, earlier: Path, percent: int, workers: int) -> Fields:
    """`earlier` is a probability on any grid. From `percent` up, its ground was already a scar.

    The share is of the pixels that it saw, and NaN if it saw none.
    """
    components, pitch = landslides.components, pitch_of(landslides.grid.shape[1])

    def tally(tile: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        box, runs = components.tiles[tile], components.patch(tile).marked
        if not len(runs.ids):
            return runs.ids, np.empty((0, 2), np.int64)
        (values,), reached = overlay.read(box)
        inside = runs.mask(box, pitch)
        values = values[inside]
        seen = reached[inside] & (values != NO_DATA)
        firsts = runs.lengths.cumsum() - runs.lengths
        sums = [
            np.add.reduceat(m, firsts, dtype=np.int64) for m in (seen & (values < percent), seen)
        ]
        return runs.ids, np.column_stack(sums)

    totals = np.zeros((len(landslides), 2), np.int64)
    with closing(RasterOverlay(earlier, landslides.grid)) as overlay:
        for ids, sums in ordered_map(tally, range(len(components.tiles)), workers):
            np.add.at(totals, ids - 1, sums)
    with np.errstate(invalid="ignore"):
        return {"new_fraction": totals[:, 0] / totals[:, 1]}


def change_totals(landslides: Landslides) -> ChangeTotals:
    """Counts go by what most of a landslide is, and areas by its `new_fraction`."""
    new = landslides.fields["new_fraction"]
    kinds = {
        "new": (new >= MOSTLY, new),
        "old": (new < MOSTLY, 1 - new),
        "unknown": (np.isnan(new), np.isnan(new)),
    }
    totals: dict[str, int | float | None] = {}
    for kind, (members, share) in kinds.items():
        totals[f"{kind}_count"] = int(members.sum())
        area = float(np.nansum(share * landslides.areas))
        totals[f"{kind}_area_m2"] = area if landslides.grid.measurable else None
    return cast(ChangeTotals, totals)
