"""The 4-connected regions of a mask of any size.

Each tile is labelled alone. Labels are then joined across the seams while their statistics are
summed, so only a table of regions is ever held, never the mask.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from landslip.imagery.box import TILE, Box, Shape
from landslip.parallel import ordered_map

Integers = NDArray[np.int64]

GAP = -1
"""On a tile's edge, in place of a label: no data, or beyond the scene."""


class Tile(NamedTuple):
    """The pixels that are marked, those that are data, and a value to sum over each region."""

    marked: NDArray[np.bool_]
    valid: NDArray[np.bool_]
    values: NDArray[np.uint8] | None = None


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
    """The place in reading order of the region's last pixel."""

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


class _Labelled(NamedTuple):
    pieces: Regions
    edges: tuple[Integers, Integers, Integers, Integers]
    """Labels, from 1, along the top, bottom, left and right."""
    seen: tuple[int, float, float]
    """How many pixels are data, and the row and column of their centre."""


@dataclass(frozen=True)
class Components:
    """Regions numbered from 1 in the order in which a reader would finish them."""

    regions: Regions
    tiles: Sequence[Box]
    seen: NDArray[np.float64]
    """For each tile: how many pixels are data, and the row and column of their centre."""
    _read: Callable[[Box], Tile]
    _first_piece: Integers
    _ids: NDArray[np.int32]
    """The id of each piece of a region, 0 if the region was dropped."""

    @classmethod
    def find(
        cls, read: Callable[[Box], Tile], shape: Shape, workers: int = 1, tile: Shape = TILE
    ) -> "Components":
        tiles = Box.of(shape).tiles(tile)
        seams = _Seams(shape)
        pieces, seen, first_piece = [], [], [0]
        labelled = ordered_map(lambda box: _label(read(box), box, shape), tiles, workers)
        for box, found in zip(tiles, labelled, strict=True):
            seams.add(box, [np.where(e > 0, e + first_piece[-1], e) for e in found.edges])
            pieces.append(found.pieces.columns)
            seen.append(found.seen)
            first_piece.append(first_piece[-1] + len(found.pieces))

        table = Regions(*np.concatenate(pieces, axis=1))
        table.gaps[np.concatenate(seams.open) - 1] = 1
        first, second = np.concatenate(seams.joins, axis=1) - 1
        links = coo_array((np.ones(len(first), bool), (first, second)), (len(table),) * 2)
        count, owner = connected_components(links, directed=False)
        regions = table.merged(owner, count)
        unordered = cls(regions, tiles, np.array(seen), read, np.array(first_piece), owner + 1)
        return unordered.keep(np.argsort(regions.last))

    def keep(self, index: Integers) -> "Components":
        """Only these regions, numbered in this order."""
        renumbered = np.zeros(len(self.regions) + 1, np.int32)
        renumbered[index + 1] = np.arange(1, len(index) + 1)
        return replace(self, regions=self.regions.take(index), _ids=renumbered[self._ids])

    def ids(self, tile: int) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """The id at each pixel of `tiles[tile]`, 0 outside every region, and which are data."""
        marked, valid, _ = self._read(self.tiles[tile])
        own = self._ids[self._first_piece[tile] : self._first_piece[tile + 1]]
        if not own.any():
            return np.zeros(marked.shape, np.int32), valid
        labels, _ = ndimage.label(marked)
        labels[marked] = own[labels[marked] - 1]
        return labels, valid


def _label(tile: Tile, box: Box, shape: Shape) -> _Labelled:
    marked, valid, values = tile
    labels, count = ndimage.label(marked) if marked.any() else (np.zeros(box.shape, np.int32), 0)
    places = np.flatnonzero(marked)
    owner = labels.ravel()[places] - 1
    rows, columns = np.divmod(places, box.shape[1])
    rows += box.top
    columns += box.left

    def total(weights: NDArray[np.integer] | NDArray[np.bool_] | None) -> Integers:
        return np.bincount(owner, weights, count).astype(np.int64)

    nothing = np.zeros(count, np.int64)
    last = nothing.copy()
    np.maximum.at(last, owner, rows * shape[1] + columns)
    whole = valid.all()
    pieces = Regions(
        pixels=total(None),
        row_sum=total(rows),
        column_sum=total(columns),
        value_sum=nothing if values is None else total(values.ravel()[places]),
        gaps=nothing if whole or not count else total(_beside(~valid).ravel()[places]),
        last=last,
    )
    top, bottom, left, right = (
        np.where(valid[side], labels[side], GAP).astype(np.int64)
        for side in (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1])
    )
    return _Labelled(pieces, (top, bottom, left, right), _centre_of(valid, box))


def _beside(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    near = np.zeros_like(mask)
    near[1:] |= mask[:-1]
    near[:-1] |= mask[1:]
    near[:, 1:] |= mask[:, :-1]
    near[:, :-1] |= mask[:, 1:]
    return near


def _centre_of(valid: NDArray[np.bool_], box: Box) -> tuple[int, float, float]:
    count = np.count_nonzero(valid)
    if count in (0, valid.size):
        return int(count), (box.top + box.bottom) / 2, (box.left + box.right) / 2
    row = valid.sum(axis=1) @ np.arange(box.top, box.bottom) / count
    column = valid.sum(axis=0) @ np.arange(box.left, box.right) / count
    return int(count), row + 0.5, column + 0.5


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
