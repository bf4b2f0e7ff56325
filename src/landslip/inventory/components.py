"""The 4-connected regions of a mask of any size.

Each tile is labelled alone. Labels are then joined across the seams while their statistics are
summed, so the mask is never held.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from landslip.imagery.box import TILE, Box, Shape
from landslip.inventory.runs import NO_RUNS, Integers, Runs, pitch_of
from landslip.parallel import ordered_map

KEPT_RUNS = 3_000_000
"""Tiles' runs are kept up to this many in all, about 60 MB. Other tiles are read again."""

GAP = -1
"""On a tile's edge, in place of a label: no data, or beyond the scene."""


class Tile(NamedTuple):
    """The pixels that are marked, those that are data, and a value to sum over each region."""

    marked: NDArray[np.bool_]
    valid: NDArray[np.bool_]
    values: NDArray[np.uint8] | None = None


Reader = Callable[[Box], Tile | None]
"""None for a tile with no data."""


class Patch(NamedTuple):
    """A tile as runs: those of the regions, with their ids, and those that are data."""

    marked: Runs
    valid: Runs


@dataclass(frozen=True)
class Regions:
    """One row for each region. All sums are exact, so tiling cannot change them."""

    pixels: Integers
    row_sum: Integers
    column_sum: Integers
    value_sum: Integers
    gaps: Integers
    """Above zero if the region touches the scene's edge or no data."""
    last: Integers
    """The flat index of the region's last pixel."""

    def __len__(self) -> int:
        return len(self.pixels)

    @property
    def columns(self) -> list[Integers]:
        return [getattr(self, field.name) for field in fields(self)]

    @property
    def centres(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return self.row_sum / self.pixels + 0.5, self.column_sum / self.pixels + 0.5

    def take(self, index: Integers | slice) -> "Regions":
        return Regions(*(column[index] for column in self.columns))

    def merged(self, into: NDArray[np.integer], count: int) -> "Regions":
        """The `count` regions that result when each row becomes part of region `into[row]`."""
        result = Regions(*np.zeros((6, count), np.int64))
        for name, total, part in zip(fields(self), result.columns, self.columns, strict=True):
            (np.maximum if name.name == "last" else np.add).at(total, into, part)
        return result


class Labelled(NamedTuple):
    patch: Patch
    pieces: Regions
    edges: Sequence[Integers]
    """Labels, from 1, along the top, bottom, left and right."""


@dataclass(frozen=True)
class Components:
    """Regions numbered from 1 in the order in which a reader would finish them."""

    regions: Regions
    tiles: Sequence[Box]
    _read: Reader
    _kept: Sequence[Patch | None]
    _first_piece: Integers
    _ids: NDArray[np.int32]
    """The id of each piece of a region, 0 if the region was dropped."""

    @classmethod
    def find(cls, read: Reader, shape: Shape, workers: int = 1, tile: Shape = TILE) -> "Components":
        tiles, joiner = Box.of(shape).tiles(tile), Joiner(shape)
        labelled = ordered_map(
            lambda box: label(read(box), box, pitch_of(shape[1])), tiles, workers
        )
        for box, found in zip(tiles, labelled, strict=True):
            joiner.add(box, found)
        return joiner.components(read)

    def keep(self, index: Integers) -> "Components":
        """Only these regions, numbered in this order."""
        renumbered = np.zeros(len(self.regions) + 1, np.int32)
        renumbered[index + 1] = np.arange(1, len(index) + 1)
        return replace(self, regions=self.regions.take(index), _ids=renumbered[self._ids])

    def patch(self, tile: int) -> Patch:
        """The runs of `tiles[tile]`, without those of dropped regions."""
        box, pitch = self.tiles[tile], pitch_of(self.tiles[-1].right)
        marked, valid = self._kept[tile] or _patch(self._read(box), box, pitch)
        ids = self._ids[self._first_piece[tile] + marked.ids - 1]
        return Patch(marked._replace(ids=ids).take(ids > 0), valid)


class Joiner:
    """Takes the tiles in reading order, each labelled by itself."""

    def __init__(self, shape: Shape) -> None:
        self._seams, self._room, self._first_piece = _Seams(shape), KEPT_RUNS, [0]
        self._tiles: list[Box] = []
        self._pieces: list[list[Integers]] = []
        self._kept: list[Patch | None] = []

    def add(self, box: Box, found: Labelled) -> None:
        first = self._first_piece[-1]
        self._seams.add(box, [np.where(edge > 0, edge + first, edge) for edge in found.edges])
        self._room -= sum(len(runs.ids) for runs in found.patch)
        self._tiles.append(box)
        self._pieces.append(found.pieces.columns)
        self._kept.append(found.patch if self._room >= 0 else None)
        self._first_piece.append(first + len(found.pieces))

    def components(self, read: Reader) -> Components:
        table = Regions(*np.concatenate(self._pieces, axis=1))
        table.gaps[np.concatenate(self._seams.open) - 1] = 1
        first, second = np.concatenate(self._seams.joins, axis=1) - 1
        links = coo_array((np.ones(len(first), bool), (first, second)), (len(table),) * 2)
        count, owner = connected_components(links, directed=False)
        regions, firsts = table.merged(owner, count), np.array(self._first_piece)
        unordered = Components(regions, self._tiles, read, self._kept, firsts, owner + 1)
        return unordered.keep(np.argsort(regions.last))


def _patch(tile: Tile | None, box: Box, pitch: int) -> Patch:
    if tile is None:
        return Patch(NO_RUNS, NO_RUNS)
    return Patch(Runs.of(tile.marked, box, pitch).labelled(pitch), Runs.of(tile.valid, box, pitch))


def label(tile: Tile | None, box: Box, pitch: int) -> Labelled:
    marked, valid = patch = _patch(tile, box, pitch)
    if tile is None:
        edges = [np.full(box.shape[axis], GAP, np.int64) for axis in (1, 1, 0, 0)]
        return Labelled(patch, Regions(*np.empty((6, 0), np.int64)), edges)
    owner, lengths, count = marked.ids - 1, marked.lengths, int(marked.ids.max(initial=0))

    def of_pixels(values: NDArray[Any] | None) -> Integers:
        if values is None or not count:
            return np.zeros_like(lengths)
        return np.add.reduceat(values[tile.marked], lengths.cumsum() - lengths, dtype=np.int64)

    seen = int(valid.lengths.sum())
    gaps = _beside(~tile.valid) if count and seen < tile.valid.size else None
    runs = Regions(
        lengths, *_moments(marked, pitch), of_pixels(tile.values), of_pixels(gaps), marked.stops - 1
    )
    across, down = np.arange(box.left, box.right), np.arange(box.top, box.bottom) * pitch
    top, bottom, left, right = (
        np.where(valid.at(side), marked.at(side), GAP).astype(np.int64)
        for side in (down[0] + across, down[-1] + across, down + across[0], down + across[-1])
    )
    return Labelled(patch, runs.merged(owner, count), (top, bottom, left, right))


def _moments(runs: Runs, pitch: int) -> tuple[Integers, Integers]:
    """For each run, the sum of its pixels' rows and the sum of their columns."""
    (rows, columns), lengths = np.divmod(runs.starts, pitch), runs.lengths
    return rows * lengths, (2 * columns + lengths - 1) * lengths // 2


def _beside(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    near = np.zeros_like(mask)
    near[1:] |= mask[:-1]
    near[:-1] |= mask[1:]
    near[:, 1:] |= mask[:, :-1]
    near[:, :-1] |= mask[:, 1:]
    return near


class _Seams:
    """Given tiles' edges in reading order: which labels meet, and which meet a gap."""

    def __init__(self, shape: Shape) -> None:
        self.joins: list[Integers] = []
        self.open: list[Integers] = []
        self._shape = shape
        self._above = np.full(shape[1], GAP, np.int64)
        self._before = self._above[:0]

    def add(self, box: Box, edges: Sequence[Integers]) -> None:
        top, bottom, left, right = edges
        self._meet(top, self._above[box.left : box.right])
        self._meet(left, self._before if box.left else np.full_like(left, GAP))
        if box.bottom == self._shape[0]:
            self._meet(bottom, np.full_like(bottom, GAP))
        if box.right == self._shape[1]:
            self._meet(right, np.full_like(right, GAP))
        self._above[box.left : box.right], self._before = bottom, right

    def _meet(self, one: Integers, other: Integers) -> None:
        both = (one > 0) & (other > 0)
        both[1:] &= (one[1:] != one[:-1]) | (other[1:] != other[:-1])  # once for each run
        self.joins.append(np.array([one[both], other[both]]))
        self.open += [one[(one > 0) & (other == GAP)], other[(other > 0) & (one == GAP)]]
