"""Masks as runs of pixels along their rows, so that work grows with outlines, not with area."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from landslip.imagery.box import Box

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
            rows, columns = np.arange(height).repeat(2), np.tile([0, width], height)
        else:
            flat = np.zeros(1 + height * (width + 1), bool)
            flat[1:].reshape(height, -1)[:, :width] = mask
            rows, columns = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), width + 1)
        indices = (rows + box.top) * pitch + columns + box.left
        return cls(indices[::2].copy(), indices[1::2].copy(), np.ones(len(indices) // 2, np.int32))

    @classmethod
    def joined(cls, parts: Sequence["Runs"]) -> "Runs":
        """Runs from several tiles in reading order, with those that a seam cut made whole."""
        runs = cls(*map(np.concatenate, zip(*parts, strict=True)))
        starts, stops, ids = runs.take(np.argsort(runs.starts, kind="stable"))
        apart = np.ones(len(starts) + 1, bool)
        apart[1:-1] = starts[1:] != stops[:-1]
        return cls(starts[apart[:-1]], stops[apart[1:]], ids[apart[:-1]])

    @property
    def lengths(self) -> Integers:
        return self.stops - self.starts

    def take(self, index: NDArray[Any]) -> "Runs":
        return Runs(self.starts[index], self.stops[index], self.ids[index])

    def at(self, indices: Integers) -> NDArray[np.int32]:
        """The id at each flat index, or 0."""
        if not len(self.starts):
            return np.zeros(len(indices), np.int32)
        run = np.maximum(self.starts.searchsorted(indices, "right") - 1, 0)
        return self.ids[run] * ((self.starts[run] <= indices) & (indices < self.stops[run]))

    def labelled(self, pitch: int) -> "Runs":
        """With ids, from 1, that number the 4-connected regions."""
        first = self.stops.searchsorted(self.starts - pitch, "right")
        counts = self.starts.searchsorted(self.stops - pitch) - first
        offsets = np.concatenate([[0], counts.cumsum()])
        above = np.arange(offsets[-1]) + (first - offsets[:-1]).repeat(counts)
        links = csr_array((np.ones(len(above)), above, offsets), (len(first),) * 2)
        return self._replace(ids=connected_components(links, directed=False)[1] + 1)

    def mask(self, box: Box, pitch: int) -> NDArray[np.bool_]:
        """The pixels of `box`, within which all the runs must lie."""
        rows, columns = np.divmod(self.starts, pitch)
        starts = (rows - box.top) * box.shape[1] + columns - box.left
        ends = np.column_stack([starts, starts + self.lengths]).ravel()
        lengths = np.diff(ends, prepend=0, append=box.shape[0] * box.shape[1])
        return (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape(box.shape)


NO_RUNS = Runs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32))
