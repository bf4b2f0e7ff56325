"""Where the windows lie on the working grid, and what each counts for in the fused result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import ceil

import numpy as np
from numpy.typing import NDArray

from landslip.errors import OptionError
from landslip.imagery.box import Box, Shape
from landslip.model.card import MAX_WINDOW, MULTIPLE, Windowing

LOCAL_CONTEXT = 128


def _rounded_up(length: float) -> int:
    return ceil(length / MULTIPLE) * MULTIPLE


@dataclass(frozen=True)
class Axis:
    """The windows along one axis. They may run past its ends, where the scene is mirrored."""

    length: int
    size: int
    starts: tuple[int, ...]
    sigma: float

    @classmethod
    def plan(cls, length: int, windowing: Windowing, before: int = 0) -> "Axis":
        """`before` is how far ahead of the first pixel the first window begins."""
        size, stride, length = windowing.size, windowing.stride, length + before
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
        starts = tuple(start - before for start in (*range(0, last, stride), last))
        return cls(length - before, size, starts, windowing.sigma * size)

    def coarse(self, stride: int) -> "Axis":
        """The same windows in cells of `stride` pixels, counted from where the first begins."""
        starts = tuple((start - self.starts[0]) // stride for start in self.starts)
        size = self.size // stride
        return Axis(starts[-1] + size, size, starts, self.sigma / stride)

    def span(self, windows: range) -> tuple[int, int]:
        """The first pixel that these windows cover, and the one after their last."""
        first, last = self.starts[windows[0]], self.starts[windows[-1]]
        return max(first, 0), min(last + self.size, self.length)

    def shares(self, window: int) -> NDArray[np.float32]:
        """A window's Gaussian weights, over the sum of all windows' weights at the same pixels."""
        covered = np.arange(*self.span(range(window, window + 1)))
        own, total = (
            self._bell[covered - self.starts[window]],
            self._total[covered - self.starts[0]],
        )
        return (own / total).astype(np.float32)

    @cached_property
    def _bell(self) -> NDArray[np.float64]:
        return np.exp(-0.5 * ((np.arange(self.size) - (self.size - 1) / 2) / self.sigma) ** 2)

    @cached_property
    def _total(self) -> NDArray[np.float64]:
        total = np.zeros(self.starts[-1] + self.size - self.starts[0])
        for start in np.subtract(self.starts, self.starts[0]):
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
    context: int | None = None
    """For a network that looks only nearby: the pixels around a place that it is to be shown."""
    stride: int = 1
    """Working pixels along a cell of the sums."""

    @classmethod
    def plan(cls, shape: Shape, windowing: Windowing, before: Shape = (0, 0)) -> "Windows":
        if windowing.mode == "whole" and shape[0] * shape[1] > MAX_WINDOW**2:
            raise OptionError(
                f"--window whole: {shape[1]:,} × {shape[0]:,} px is more than one window can hold "
                f"({MAX_WINDOW:,} px square). Give a window size."
            )
        down, across = (Axis.plan(n, windowing, at) for n, at in zip(shape, before, strict=True))
        return cls(down, across, LOCAL_CONTEXT if windowing.mode == "local" else None)

    @property
    def shape(self) -> Shape:
        return self.down.length, self.across.length

    @property
    def window_shape(self) -> Shape:
        return self.down.size, self.across.size

    @cached_property
    def cells(self) -> "Windows":
        """The same windows on the grid of the sums."""
        if self.stride == 1:
            return self
        return Windows(self.down.coarse(self.stride), self.across.coarse(self.stride))

    def in_cells(self, block: Block) -> Block:
        return Block(block.rows, block.columns, self.cells._box(block.rows, block.columns))

    def __getstate__(self) -> dict[str, object]:
        """Without what is cached."""
        return {**vars(replace(self)), "down": replace(self.down), "across": replace(self.across)}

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
        """Each window of a block: its box, which may reach beyond the scene, and its share of
        each row and of each column within the scene."""
        for row, column in product(block.rows, block.columns):
            box = Box.of(self.window_shape, self.down.starts[row], self.across.starts[column])
            yield box, self.down.shares(row), self.across.shares(column)

    def _box(self, rows: range, columns: range) -> Box:
        (top, bottom), (left, right) = self.down.span(rows), self.across.span(columns)
        return Box(top, left, bottom, right)
