"""Where the windows lie on the working grid, and what each counts for in the fused result."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import ceil

import numpy as np
from numpy.typing import NDArray

from landslip.errors import OptionError
from landslip.imagery.box import Box, Shape
from landslip.model.card import MAX_WINDOW, MULTIPLE, Windowing


def _rounded_up(length: float) -> int:
    return ceil(length / MULTIPLE) * MULTIPLE


@dataclass(frozen=True)
class Axis:
    """The windows along one axis. The last may run past its end, where the scene is mirrored."""

    length: int
    size: int
    starts: tuple[int, ...]
    sigma: float

    @classmethod
    def plan(cls, length: int, windowing: Windowing) -> "Axis":
        size, stride = windowing.size, windowing.stride
        if windowing.mode == "whole":
            size = stride = _rounded_up(length)
        elif windowing.mode in ("free", "local"):
            overlap = size - stride
            count = max(1, ceil((length - overlap) / stride))
            size = _rounded_up((length + (count - 1) * overlap) / count)
            stride = max(size - overlap, 1)
        last = max(length - size, 0)
        if windowing.mode == "local":
            last = ceil(last / stride) * stride
        return cls(length, size, (*range(0, last, stride), last), windowing.sigma * size)

    def span(self, windows: range) -> tuple[int, int]:
        """The first pixel that these windows cover, and the one after their last."""
        return self.starts[windows[0]], min(self.starts[windows[-1]] + self.size, self.length)

    def shares(self, window: int) -> NDArray[np.float32]:
        """A window's Gaussian weights, over the sum of all windows' weights at the same pixels."""
        start, stop = self.span(range(window, window + 1))
        return (self._bell[: stop - start] / self._total[start:stop]).astype(np.float32)

    @cached_property
    def _bell(self) -> NDArray[np.float64]:
        return np.exp(-0.5 * ((np.arange(self.size) - (self.size - 1) / 2) / self.sigma) ** 2)

    @cached_property
    def _total(self) -> NDArray[np.float64]:
        total = np.zeros(self.starts[-1] + self.size)
        for start in self.starts:
            total[start : start + self.size] += self._bell
        return total


@dataclass(frozen=True)
class Block:
    """The unit of work: a rectangle of whole windows, each of which is in no other block."""

    rows: range
    columns: range
    box: Box

    @property
    def name(self) -> str:
        return f"{self.rows.start}-{self.rows.stop}_{self.columns.start}-{self.columns.stop}"


@dataclass(frozen=True)
class Windows:
    """All the windows of a scene. The Gaussian is separable, so two axes say everything."""

    down: Axis
    across: Axis

    @classmethod
    def plan(cls, shape: Shape, windowing: Windowing) -> "Windows":
        if windowing.mode == "whole" and shape[0] * shape[1] > MAX_WINDOW**2:
            raise OptionError(
                f"--window whole: {shape[1]:,} × {shape[0]:,} px is more than one window can hold "
                f"({MAX_WINDOW:,} px square). Give a window size."
            )
        return cls(Axis.plan(shape[0], windowing), Axis.plan(shape[1], windowing))

    @property
    def shape(self) -> Shape:
        return self.down.length, self.across.length

    @property
    def window_shape(self) -> Shape:
        return self.down.size, self.across.size

    def __len__(self) -> int:
        return len(self.down.starts) * len(self.across.starts)

    def blocks(self, shape: Shape) -> list[Block]:
        """Group the windows into blocks of about `shape` pixels, in reading order."""

        def runs(axis: Axis, pixels: int) -> list[range]:
            count = len(axis.starts)
            step = max(1, round(pixels * count / axis.length))
            return [range(first, min(first + step, count)) for first in range(0, count, step)]

        pairs = product(runs(self.down, shape[0]), runs(self.across, shape[1]))
        return [Block(rows, columns, self._box(rows, columns)) for rows, columns in pairs]

    def of(self, block: Block) -> Iterator[tuple[Box, NDArray[np.float32], NDArray[np.float32]]]:
        """Each window of a block: its box, and its share of each row and of each column."""
        for row, column in product(block.rows, block.columns):
            box = self._box(range(row, row + 1), range(column, column + 1))
            yield box, self.down.shares(row), self.across.shares(column)

    def _box(self, rows: range, columns: range) -> Box:
        (top, bottom), (left, right) = self.down.span(rows), self.across.span(columns)
        return Box(top, left, bottom, right)
