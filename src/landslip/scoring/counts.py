"""Counting agreement between two sets of landslides on one grid."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from landslip.imagery.grid import Grid
from landslip.inventory.components import Components
from landslip.inventory.runs import Integers
from landslip.options import MATCH_IOU
from landslip.parallel import ordered_map

SIZES = 0, 100, 1_000, 10_000, 100_000
"""Where each class of size begins."""

UNITS = "m²", "px"


@dataclass(frozen=True)
class Counts:
    """Pixels by outcome, and landslides by outcome. Those of two images add up."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0
    unscored: int = 0
    """Pixels at which either side has no data."""
    found: int = 0
    missed: int = 0
    false: int = 0
    split: int = 0
    merged: int = 0
    on_landslides: int = 0
    """Of the false, those of which half or more is landslide."""
    mostly_mapped: int = 0
    """Of the missed, those of which half or more is predicted."""
    predicted_m2: float = 0
    true_m2: float = 0
    """Both are NaN where the pixel size is unknown."""
    sizes: Integers = field(default_factory=lambda: np.zeros((len(UNITS), len(SIZES), 2), np.int64))
    """For each unit and class of size: true landslides that were missed, and found."""
    histogram: Integers = field(default_factory=lambda: np.zeros((2, 101), np.int64))
    """Pixels of each percent, on background and on landslide, if there is a probability."""
    thresholds: tuple[float, ...] = ()
    """That which the prediction was made at, for each image that has a probability."""

    @property
    def scored(self) -> int:
        return self.tp + self.fp + self.fn + self.tn

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


class _Overlaps(NamedTuple):
    """Each pair of ids that share pixels where both sides have data. 0 is the background."""

    predicted: Integers
    true: Integers
    pixels: Integers
    scored: int


def count(
    prediction: Components,
    truth: Components,
    grid: Grid,
    match: float = MATCH_IOU,
    workers: int = 1,
) -> Counts:
    """Compare where both have data. Landslides pair up, one to one, from an IoU of `match`."""
    predicted, true, shared, scored = _overlaps(prediction, truth, workers)
    predicted_size = np.bincount(predicted, shared, len(prediction.regions) + 1)
    true_size = np.bincount(true, shared, len(truth.regions) + 1)
    both = (predicted > 0) & (true > 0)
    near = both & (shared >= match * (predicted_size[predicted] + true_size[true] - shared))
    pairs = csr_array(
        (shared[near], (true[near], predicted[near])), (len(true_size), len(predicted_size))
    )
    partners = maximum_bipartite_matching(pairs, perm_type="column")
    found = partners[1:] >= 0

    def mostly_shared(ids: Integers, size: NDArray[np.number], matched: Integers) -> int:
        mostly = (size > 0) & (2 * np.bincount(ids[both], shared[both], len(size)) >= size)
        mostly[matched] = False
        return int(mostly.sum())

    def holding_several(whole: Integers, part_size: NDArray[np.number]) -> int:
        return int(np.count_nonzero(np.bincount(whole[both & (2 * shared >= part_size)]) > 1))

    predicted_areas = predicted_size[1:] * grid.pixel_area(*prediction.regions.centres)
    true_areas = true_size[1:] * grid.pixel_area(*truth.regions.centres)
    present = true_size[1:] > 0
    sizes = np.zeros((len(UNITS), len(SIZES), 2), np.int64)
    classes = np.digitize(true_areas.round(1) if grid.measurable else true_size[1:], SIZES) - 1
    np.add.at(sizes[int(not grid.measurable)], (classes[present], found[present].view(np.uint8)), 1)
    return Counts(
        tp=int(shared[both].sum()),
        fp=int(shared[true == 0].sum()),
        fn=int(shared[predicted == 0].sum()),
        tn=scored - int(shared.sum()),
        unscored=grid.shape[0] * grid.shape[1] - scored,
        found=int(found.sum()),
        missed=int(present.sum() - found.sum()),
        false=int(np.count_nonzero(predicted_size[1:]) - found.sum()),
        split=holding_several(true, predicted_size[predicted]),
        merged=holding_several(predicted, true_size[true]),
        on_landslides=mostly_shared(predicted, predicted_size, partners[partners >= 0]),
        mostly_mapped=mostly_shared(true, true_size, np.flatnonzero(partners >= 0)),
        predicted_m2=float(predicted_areas.sum()) if grid.measurable else np.nan,
        true_m2=float(true_areas.sum()) if grid.measurable else np.nan,
        sizes=sizes,
    )


def _overlaps(prediction: Components, truth: Components, workers: int) -> _Overlaps:
    base = len(truth.regions) + 1

    def in_tile(tile: int) -> tuple[Integers, Integers, int]:
        patches = *prediction.patch(tile), *truth.patch(tile)
        # Between one end of a run and the next, nothing changes.
        ends = np.sort(np.concatenate([end for runs in patches for end in runs[:2]]), kind="stable")
        predicted, seen, true, known = (runs.at(ends[:-1]) for runs in patches)
        lengths = np.diff(ends) * seen * known
        either = (lengths > 0) & ((predicted > 0) | (true > 0))
        pairs, which = np.unique(
            predicted[either].astype(np.int64) * base + true[either], return_inverse=True
        )
        return pairs, np.bincount(which, lengths[either]).astype(np.int64), int(lengths.sum())

    by_tile = list(ordered_map(in_tile, range(len(truth.tiles)), workers))
    pairs, where = np.unique(np.concatenate([t[0] for t in by_tile]), return_inverse=True)
    shared = np.bincount(where, np.concatenate([t[1] for t in by_tile])).astype(np.int64)
    predicted, true = np.divmod(pairs, base)
    return _Overlaps(predicted, true, shared, sum(t[2] for t in by_tile))
