"""Masks as runs of pixels along their rows, so that work grows with outlines, not with area."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from landslip.imagery.box import Box, Shape

Integers = NDArray[np.int64]


def pitch_of(width: int) -> int:
    """A pixel's flat index is row × pitch + column. A spare column keeps rows' runs apart."""
    return width + 1


class Runs(NamedTuple):
    """In reading order: each run's first flat index, the one after its last, and its id."""

    starts: Integers
    stops: Integers
    ids: NDArray[np.int32]

    @classmethod
    def of(cls, mask: NDArray[np.bool_], box: Box, pitch: int) -> "Runs":
        """The runs of a mask that lies at `box`, all with the id 1."""
        height, width = box.shape
        if mask.all():
            return cls.filling(box, pitch)
        flat = np.zeros(1 + height * (width + 1), bool)
        flat[1:].reshape(height, -1)[:, :width] = mask
        rows, columns = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), width + 1)
        indices = (rows + box.top) * pitch + columns + box.left
        return cls(indices[::2].copy(), indices[1::2].copy(), np.ones(len(indices) // 2, np.int32))

    @classmethod
    def filling(cls, box: Box, pitch: int) -> "Runs":
        rows = np.arange(box.top, box.bottom) * pitch
        return _plain(rows + box.left, rows + box.right)

    @classmethod
    def of_values(cls, values: NDArray[np.integer], box: Box, pitch: int) -> "Runs":
        """All of a box, with one more than each run's value for its id."""
        begins = np.ones(values.shape, bool)
        begins[:, 1:] = values[:, 1:] != values[:, :-1]
        firsts = np.flatnonzero(begins)
        rows, columns = np.divmod(firsts, box.shape[1])
        starts = (rows + box.top) * pitch + columns + box.left
        return cls(
            starts,
            starts + np.diff(firsts, append=values.size),
            values.take(firsts).astype(np.int32) + 1,
        )

    @classmethod
    def joined(cls, parts: Sequence["Runs"]) -> "Runs":
        """Runs from several tiles in reading order, with those that a seam cut made whole."""
        runs = cls(*map(np.concatenate, zip(*parts, strict=True)))
        starts, stops, ids = runs.take(np.argsort(runs.starts, kind="stable"))
        apart = np.ones(len(starts) + 1, bool)
        apart[1:-1] = starts[1:] != stops[:-1]
        return cls(starts[apart[:-1]], stops[apart[1:]], ids[apart[:-1]])

    def flattened(self) -> "Runs":
        """The ground that they cover, whatever their ids, order and overlaps."""
        return self | NO_RUNS

    def __or__(self, other: "Runs") -> "Runs":
        """Like `&` and `-`, it gives all runs the id 1. Here alone, runs may overlap."""
        starts, stops = (
            np.sort(np.concatenate([self[end], other[end]]), kind="stable") for end in (0, 1)
        )
        apart = np.ones(len(starts) + 1, bool)
        apart[1:-1] = starts[1:] > stops[:-1]
        return _plain(starts[apart[:-1]], stops[apart[1:]])

    def __and__(self, other: "Runs") -> "Runs":
        ours, theirs, lengths = self.meeting(other)
        starts = np.maximum(self.starts[ours], other.starts[theirs])
        return _plain(starts, starts + lengths)

    def __sub__(self, other: "Runs") -> "Runs":
        return self & _plain(np.append(-1, other.stops), np.append(other.starts, 1 << 62))

    def meeting(self, other: "Runs") -> tuple[Integers, Integers, Integers]:
        """Indexes of our runs, which may overlap, and of theirs that meet; and over what length."""
        first = other.stops.searchsorted(self.starts, "right")
        counts = other.starts.searchsorted(self.stops) - first
        ours, theirs = np.arange(len(counts)).repeat(counts), ramps(first, counts)
        ends = np.minimum(self.stops[ours], other.stops[theirs])
        return ours, theirs, ends - np.maximum(self.starts[ours], other.starts[theirs])

    def shared(self, other: "Runs") -> tuple[Integers, Integers, Integers]:
        """Pairs of one of our ids and one of theirs, and the pixels that they have in common."""
        ours, theirs, lengths = self.meeting(other)
        pairs = self.ids[ours].astype(np.int64) << 32 | other.ids[theirs]
        pairs, which = np.unique(pairs, return_inverse=True)
        return pairs >> 32, pairs & (1 << 32) - 1, np.bincount(which, lengths).astype(np.int64)

    def counts(self, count: int) -> Integers:
        """The pixels of each id from 1 to `count`."""
        return np.bincount(self.ids, self.lengths, count + 1)[1:].astype(np.int64)

    def common(self, ground: "Runs", count: int) -> Integers:
        """The pixels of each id from 1 to `count` that lie on some ground."""
        ours, _, lengths = self.meeting(ground)
        return np.bincount(self.ids[ours], lengths, count + 1)[1:].astype(np.int64)

    def keep(self, wanted: NDArray[np.bool_]) -> "Runs":
        """Those of the ids that are wanted, numbered anew from 1."""
        own = self.take(wanted[self.ids - 1])
        return own._replace(ids=wanted.cumsum(dtype=np.int32)[own.ids - 1])

    def grown(self, pitch: int) -> "Runs":
        """With the pixels on their four sides, as runs that overlap and are in no order."""
        starts = [self.starts - 1, self.starts - pitch, self.starts + pitch]
        stops = [self.stops + 1, self.stops - pitch, self.stops + pitch]
        return Runs(np.concatenate(starts), np.concatenate(stops), np.tile(self.ids, 3))

    def within(self, box: Box, pitch: int) -> "Runs":
        band = self.take(slice(*self.starts.searchsorted([box.top * pitch, box.bottom * pitch])))
        row = band.starts // pitch * pitch
        starts, stops = (
            np.maximum(band.starts, row + box.left),
            np.minimum(band.stops, row + box.right),
        )
        return Runs(starts, stops, band.ids).take(starts < stops)

    def box(self, pitch: int) -> Box:
        """The least that holds them all."""
        if not len(self.ids):
            return Box(0, 0, 0, 0)
        rows, columns = np.divmod(self.starts, pitch)
        ends = rows.min(), columns.min(), rows.max() + 1, (columns + self.lengths).max()
        return Box(*map(int, ends))

    @property
    def lengths(self) -> Integers:
        return self.stops - self.starts

    def take(self, index: NDArray[Any] | slice) -> "Runs":
        return Runs(self.starts[index], self.stops[index], self.ids[index])

    def at(self, indices: Integers) -> NDArray[np.int32]:
        """The id at each flat index, or 0."""
        if not len(self.starts):
            return np.zeros(len(indices), np.int32)
        run = np.maximum(self.starts.searchsorted(indices, "right") - 1, 0)
        return self.ids[run] * ((self.starts[run] <= indices) & (indices < self.stops[run]))

    def labelled(self, pitch: int) -> "Runs":
        """With ids, from 1, that number the 4-connected regions."""
        if not len(self.ids):
            return self
        first = self.stops.searchsorted(self.starts - pitch, "right")
        counts = self.starts.searchsorted(self.stops - pitch) - first
        offsets = np.concatenate([[0], counts.cumsum()])
        above = ramps(first, counts)
        links = csr_array((np.ones(len(above)), above, offsets), (len(first),) * 2)
        return self._replace(ids=connected_components(links, directed=False)[1] + 1)

    def pixels(self, box: Box, pitch: int) -> Integers:
        """Run after run, each pixel's index in the raveled `box`, within which all must lie."""
        rows, columns = np.divmod(self.starts, pitch)
        return ramps((rows - box.top) * box.shape[1] + columns - box.left, self.lengths)

    def sums(self, values: NDArray[Any]) -> Integers:
        """For each run, of a value for each of `pixels`."""
        return np.add.reduceat(values, self.lengths.cumsum() - self.lengths, dtype=np.int64)

    def sampled(self, whole: Shape, box: Box, shape: Shape) -> NDArray[np.bool_]:
        """The mask in a box of a raster of the shape `whole`, if that had `shape`."""
        pitch, scale = pitch_of(whole[1]), shape[1] / whole[1]
        rows = ((np.arange(box.top, box.bottom) + 0.5) * whole[0] / shape[0]).astype(np.int64)
        ours, theirs, _ = _plain(rows * pitch, (rows + 1) * pitch).meeting(self)
        starts, stops = (
            np.ceil((ends[theirs] - rows[ours] * pitch) * scale - 0.5)
            .clip(box.left, box.right)
            .astype(np.int64)
            + (ours + box.top) * pitch_of(shape[1])
            for ends in self[:2]
        )
        return _plain(starts, stops).mask(box, pitch_of(shape[1]))

    def mask(self, box: Box, pitch: int) -> NDArray[np.bool_]:
        """The pixels of `box`, within which all the runs must lie."""
        rows, columns = np.divmod(self.starts, pitch)
        starts = (rows - box.top) * box.shape[1] + columns - box.left
        ends = np.column_stack([starts, starts + self.lengths]).ravel()
        lengths = np.diff(ends, prepend=0, append=box.shape[0] * box.shape[1])
        return (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(box.shape)


def ramps(firsts: Integers, counts: Integers) -> Integers:
    """One after another, so many whole numbers from each first one."""
    return np.arange(counts.sum()) + (firsts - counts.cumsum() + counts).repeat(counts)


def _plain(starts: Integers, stops: Integers) -> Runs:
    return Runs(starts, stops, np.ones(len(starts), np.int32)).take(starts < stops)


NO_RUNS = Runs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32))
