"""Counting agreement between two sets of landslides on one grid."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from landslip.inventory.components import Components
from landslip.parallel import ordered_map

MATCH_IOU = 0.5


@dataclass(frozen=True)
class Counts:
    """Pixels by outcome, and landslides by outcome."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0
    unscored: int = 0
    """Pixels at which either side has no data."""
    found: int = 0
    missed: int = 0
    false: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


def count(prediction: Components, truth: Components, workers: int = 1) -> Counts:
    """Compare where both have data. A landslide is found by a prediction with IoU ≥ 0.5."""
    base = len(truth.regions) + 1

    def overlaps(tile: int) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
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

    by_tile = list(ordered_map(overlaps, range(len(truth.tiles)), workers))
    pairs, where = np.unique(np.concatenate([t[0] for t in by_tile]), return_inverse=True)
    shared = np.bincount(where, np.concatenate([t[1] for t in by_tile])).astype(np.int64)
    predicted, true = np.divmod(pairs, base)
    both = (predicted > 0) & (true > 0)
    predicted_size, true_size = np.bincount(predicted, shared), np.bincount(true, shared)
    union = predicted_size[predicted] + true_size[true] - shared
    matched = both & (shared >= MATCH_IOU * union)
    found = len(set(true[matched].tolist()))
    scored = sum(t[2] for t in by_tile)
    return Counts(
        tp=int(shared[both].sum()),
        fp=int(shared[true == 0].sum()),
        fn=int(shared[predicted == 0].sum()),
        tn=scored - int(shared.sum()),
        unscored=sum(box.shape[0] * box.shape[1] for box in truth.tiles) - scored,
        found=found,
        missed=int(np.count_nonzero(true_size[1:])) - found,
        false=int(np.count_nonzero(predicted_size[1:])) - len(set(predicted[matched].tolist())),
    )
