"""Rectangles of pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, int]
"""Rows, columns."""

TILE: Shape = (2048, 2048)
"""The piece in which a large raster is held in memory."""


class Box(NamedTuple):
    """Rows `top` to `bottom` and columns `left` to `right`, the ends excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def of(cls, shape: Shape, top: int = 0, left: int = 0) -> Box:
        return cls(top, left, top + shape[0], left + shape[1])

    @classmethod
    def around(cls, boxes: Sequence[Box]) -> Box:
        tops, lefts, bottoms, rights = zip(*boxes, strict=True)
        return cls(min(tops), min(lefts), max(bottoms), max(rights))

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    @property
    def empty(self) -> bool:
        return self.bottom <= self.top or self.right <= self.left

    @property
    def window(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The form that rasterio takes."""
        return (self.top, self.bottom), (self.left, self.right)

    def overlap(self, other: Box) -> Box:
        return Box(
            max(self.top, other.top),
            max(self.left, other.left),
            min(self.bottom, other.bottom),
            min(self.right, other.right),
        )

    @classmethod
    def holding(cls, mask: NDArray[np.bool_]) -> Box:
        """The least that holds all the pixels of a mask, which has some."""
        rows, columns = (np.flatnonzero(mask.any(axis)).tolist() for axis in (1, 0))
        return cls(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)

    def margins_in(self, whole: Box) -> list[tuple[int, int]]:
        """What `np.pad` must add to its rows and its columns to make them those of `whole`."""
        return [
            (self.top - whole.top, whole.bottom - self.bottom),
            (self.left - whole.left, whole.right - self.right),
        ]

    def grown(self, margin: int) -> Box:
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def moved(self, down: int, across: int) -> Box:
        return Box.of(self.shape, self.top + down, self.left + across)

    def flipped(self, height: int) -> Box:
        """The same pixels once a raster of this height is turned upside down."""
        return Box(height - self.bottom, self.left, height - self.top, self.right)

    def rescaled(self, shape: Shape, to: Shape) -> Box:
        """The least box that holds this one when a raster of `shape` is resampled to `to`."""
        return Box(
            self.top * to[0] // shape[0],
            self.left * to[1] // shape[1],
            -(-self.bottom * to[0] // shape[0]),
            -(-self.right * to[1] // shape[1]),
        )

    def relative_to(self, outer: Box) -> Box:
        return self.moved(-outer.top, -outer.left)

    def within(self, outer: Box) -> tuple[slice, slice]:
        """Where this box lies in an array that holds `outer`."""
        top, left, bottom, right = self.relative_to(outer)
        return slice(top, bottom), slice(left, right)

    def tiles(self, shape: Shape = TILE) -> list[Box]:
        """Cut the box into pieces of at most `shape`, in reading order."""
        return [
            Box.of(shape, top, left).overlap(self)
            for top in range(self.top, self.bottom, shape[0])
            for left in range(self.left, self.right, shape[1])
        ]
