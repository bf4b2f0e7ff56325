"""A network's last layers in NumPy, with their gradients. Maps are (rows, columns, channels)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Layer(NamedTuple):
    """A convolution that keeps its map's size. The kernel is (side, side, inputs, outputs)."""

    kernel: Floats
    bias: Floats

    def __call__(self, inputs: Floats) -> Floats:
        outputs = _neighbours(inputs, len(self.kernel)) @ self.kernel.reshape(-1, len(self.bias))
        outputs += self.bias
        return outputs.reshape(*inputs.shape[:2], -1)

    def backward(self, inputs: Floats, slope: Floats, onward: bool) -> tuple["Layer", Floats]:
        """From the gradient of its outputs to its own and, if `onward`, to that of its inputs."""
        side, _, given, made = self.kernel.shape
        near = _neighbours(slope, side)
        kernel = (inputs.reshape(-1, given).T @ near).reshape(given, side, side, made)
        bias = np.ones(len(near), np.float32) @ slope.reshape(-1, made)
        if onward:
            turned = self.kernel[::-1, ::-1].transpose(0, 1, 3, 2).reshape(-1, given)
            slope = (near @ turned).reshape(inputs.shape)
        return Layer(kernel.transpose(1, 2, 0, 3)[::-1, ::-1], bias), slope


@dataclass(frozen=True)
class Decoder:
    """A head, over a feature pyramid as in `networks.base.Pyramid`, or over nothing.

    `layers` are the head, and then a mixer and a lateral for each level from fine to coarse. The
    head gives the log odds of landslide and, if the network has that, of cloud.
    """

    layers: Sequence[Layer]
    nearest: bool = False
    """Whether levels are enlarged by repeating their cells, rather than bilinearly."""

    def __call__(self, levels: Sequence[Floats]) -> Floats:
        return self.traced(levels)[0]

    def traced(self, levels: Sequence[Floats]) -> tuple[Floats, Callable[[Floats], list[Layer]]]:
        """The log odds, and the function from their gradient to that of each layer."""
        head, mixers, laterals = self.layers[0], self.layers[1::2], self.layers[2::2]
        stages: list[tuple[Floats, Floats, Floats]] = []
        top = levels[0]
        for index in reversed(range(len(mixers))):
            merged = lateral = np.maximum(laterals[index](levels[index]), 0)
            if stages:
                merged = lateral + enlarged(top, 2, self.nearest)
            top = np.maximum(mixers[index](merged), 0)
            stages.insert(0, (lateral, merged, top))

        def backward(slope: Floats) -> list[Layer]:
            gradient, slope = head.backward(top, slope, bool(stages))
            gradients = [gradient]
            for index, (lateral, merged, mixed) in enumerate(stages):
                if index:
                    slope = gathered(slope, 2, self.nearest)
                gradient, slope = mixers[index].backward(merged, slope * (mixed > 0), True)
                beside, _ = laterals[index].backward(levels[index], slope * (lateral > 0), False)
                gradients += [gradient, beside]
            return gradients

        return head(top), backward


def enlarged(cells: Floats, factor: int, nearest: bool = False) -> Floats:
    down, across = (_shares(length, factor, nearest) for length in cells.shape[:2])
    return _mixed(down, cells, across)


def gathered(slope: Floats, factor: int, nearest: bool = False) -> Floats:
    """From the gradient of what `enlarged` gives to that of what it takes."""
    down, across = (_shares(length // factor, factor, nearest).T for length in slope.shape[:2])
    return _mixed(down, slope, across)


def _mixed(down: Floats, values: Floats, across: Floats) -> Floats:
    rows = (down @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
    return rows @ across.T if values.ndim == 2 else across @ rows


@lru_cache(256)
def _shares(length: int, factor: int, nearest: bool) -> Floats:
    """(length × factor, length): each cell's share in each of the finer ones."""
    places = np.clip((np.arange(length * factor) + 0.5) / factor - 0.5, 0, length - 1)
    away = (np.rint(places) if nearest else places)[:, None] - np.arange(length)
    return np.maximum(1 - np.abs(away), 0).astype(np.float32)


def _neighbours(cells: Floats, side: int) -> Floats:
    """For each cell, a row of all that lies in the square around it, with zeros past the edge."""
    (height, width, channels), reach = cells.shape, side // 2
    if not reach:
        return cells.reshape(-1, channels)
    padded = np.zeros((height + 2 * reach, width + 2 * reach, channels), cells.dtype)
    padded[reach:-reach, reach:-reach] = cells
    down, across, along = padded.strides
    shape, strides = (height, width, side, side * channels), (down, across, down, along)
    return as_strided(padded, shape, strides).reshape(height * width, -1)
