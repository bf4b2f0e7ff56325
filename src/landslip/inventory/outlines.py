"""Polygons of the landslides, in pixel coordinates, one each however many tiles it spans."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, depth_first_order

from landslip.imagery.box import Box
from landslip.inventory.components import Regions
from landslip.inventory.runs import Integers, Runs, pitch_of

BATCH = 200_000
"""About how many runs are traced at once."""

Points = NDArray[np.float64]


class Outlines(NamedTuple):
    ids: NDArray[np.int64]
    polygons: NDArray[Any]


NO_OUTLINES = Outlines(np.empty(0, np.int64), np.empty(0, object))


class Assembler:
    """Takes tiles' runs in reading order, and gives up each landslide's once they are all there."""

    def __init__(self, regions: Regions, width: int) -> None:
        self._last, self._width = regions.last, width
        self._waiting: list[Runs] = []

    def add(self, runs: Runs, box: Box) -> Iterator[Runs]:
        """Yield, in batches in order of id, the landslides that this tile completes."""
        self._waiting.append(runs)
        if box.right < self._width:
            return
        runs = Runs.joined(self._waiting)
        whole = self._last[runs.ids - 1] < box.bottom * pitch_of(self._width)
        self._waiting = [runs.take(~whole)]
        runs = runs.take(whole)
        if len(runs.ids):
            own = runs.ids - runs.ids.min()
            batch = (np.bincount(own).cumsum() // BATCH)[own]
            yield from (runs.take(batch == number) for number in np.unique(batch))


def trace(runs: Runs, pitch: int, stairs: bool = False) -> Outlines:
    """Valid polygons of whole regions, which hold the centres of just those regions' pixels.

    With `stairs` they follow the pixels' edges, so that neighbours fit together exactly.
    """
    if not len(runs.ids):
        return NO_OUTLINES
    indices, ids, following = _corners(runs, pitch)
    count, ring = connected_components(_graph(following), directed=False)
    # A region's first corner in reading order is on its shell, so its holes come after.
    firsts = np.full(count, len(indices))
    np.minimum.at(firsts, ring, np.arange(len(indices)))
    firsts = firsts[np.lexsort([firsts, ids[firsts]])]
    # With each ring's end led on to the next one's start, one walk passes all the points in order.
    before = np.empty_like(following)
    before[following] = np.arange(len(indices))
    following[before[firsts]] = np.roll(firsts, -1)
    walk = depth_first_order(_graph(following), firsts[0], return_predecessors=False)

    points = np.column_stack(np.divmod(indices[walk], pitch)[::-1]).astype(float)
    ring = np.arange(count).repeat(np.bincount(ring)[ring[firsts]])
    if not stairs:
        points, ring = _without_stairs(points, ring)
    rings = shapely.linearrings(points, indices=ring)
    unique, owner = np.unique(ids[firsts], return_inverse=True)
    return Outlines(unique.astype(np.int64), shapely.polygons(rings, indices=owner))


def _corners(runs: Runs, pitch: int) -> tuple[Integers, NDArray[np.int32], Integers]:
    """The outlines' corners in reading order: their flat indices, their ids, and which is next.

    A run has a corner at the top and the bottom of each end, but where the run above or below
    ends there too. Along a row, the corners that are left pair up into level edges; down a
    column, into upright ones.
    """
    tops = np.column_stack([2 * runs.starts + 1, 2 * runs.stops]).ravel()  # odd for a left end
    codes = np.concatenate([tops, tops + 2 * pitch])
    order = np.argsort(codes, kind="stable")
    differs = np.diff(codes[order], prepend=-1, append=-1) != 0
    order = order[differs[:-1] & differs[1:]]
    indices, left = np.divmod(codes[order], 2)
    ids, top = runs.ids[order % len(tops) // 2], order < len(tops)

    # Where a region meets itself at a point, a ring must not: it crosses over instead.
    along = np.arange(len(indices))
    meeting = np.flatnonzero((indices[:-1] == indices[1:]) & (ids[:-1] == ids[1:]))
    along[meeting], along[meeting + 1] = meeting + 1, meeting
    down = np.argsort(2 * (indices % pitch) + left, kind="stable")
    level, upright = np.empty((2, len(indices)), np.int64)
    for partner, pairs in ((level, along), (upright, down)):
        partner[pairs[::2]], partner[pairs[1::2]] = pairs[1::2], pairs[::2]
    return indices, ids, np.where(top == left, upright, level)


def _without_stairs(points: Points, ring: Integers) -> tuple[Points, Integers]:
    """Cut off both corners of each step that is one pixel high, from midpoint to midpoint.

    The cuts are at most half a pixel deep and cannot meet, so rings stay valid, no pixel's centre
    changes sides, and true corners stay sharp.
    """
    edges, turns, before, after = _edges(points, ring)
    step = (np.abs(edges[:, 0] + edges[:, 1]) == 1) & (turns * turns[after] < 0)
    cut = step | step[before]
    used = np.flatnonzero(np.column_stack([~cut, cut | cut[after]]))
    points, ring = np.hstack([points, points + edges / 2]).reshape(-1, 2)[used], ring[used // 2]
    bends = np.flatnonzero(_edges(points, ring)[1])
    return points[bends], ring[bends]


def _edges(points: Points, ring: Integers) -> tuple[Points, Points, Integers, Integers]:
    """For each point: the edge that leaves it, how the ring turns there, and its neighbours."""
    firsts = np.flatnonzero(np.diff(ring, prepend=-1))
    lasts = np.append(firsts[1:], len(ring)) - 1
    before, after = np.arange(-1, len(ring) - 1), np.arange(1, len(ring) + 1)
    before[firsts], after[lasts] = lasts, firsts
    edges = points.take(after, axis=0) - points
    coming = edges.take(before, axis=0)
    return edges, coming[:, 0] * edges[:, 1] - coming[:, 1] * edges[:, 0], before, after


def _graph(following: Integers) -> csr_array:
    size = len(following)
    return csr_array((np.ones(size), following, np.arange(size + 1)), (size, size))
