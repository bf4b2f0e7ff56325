"""The papers' ways of choosing tiles."""

from collections.abc import Sequence
from math import gcd

import numpy as np
from numpy.typing import NDArray

from landslip.imagery.box import Box, Shape
from landslip.training.data.samples import Planes, Sample
from landslip.training.optim.losses import IGNORE
from landslip.training.recipe import Recipe

NEAR_TIE = 0.02
"""Tiles whose share is within this of the nearest one are drawn as readily as it is."""


def anchor_starts(length: int, tile: int, anchors: int) -> NDArray[np.int64]:
    """Up to `anchors` evenly spaced places along an axis at which a whole tile fits."""
    return np.unique(np.linspace(0, max(length - tile, 0), anchors).round().astype(np.int64))


def tile_counts(
    sample: Sample, tops: NDArray[np.int64], lefts: NDArray[np.int64], tile: int
) -> NDArray[np.int64]:
    """Landslide pixels and known pixels (2, tops, lefts) in the tile at every anchor.

    They come from a summed-area table that is kept only at the tiles' edges, so it costs one pass
    over the labels, and little memory however large the image is.
    """
    height, width = sample.shape
    bottoms, rights = np.minimum(tops + tile, height), np.minimum(lefts + tile, width)
    rows, columns = np.union1d(tops, bottoms), np.union1d(lefts, rights)
    table = np.zeros((2, len(rows), len(columns)), np.int64)
    for box in Box.of(sample.shape).tiles():
        labels = sample.labels(box)
        sums = np.zeros((2, box.shape[0] + 1, box.shape[1] + 1), np.int32)
        sums[:, 1:, 1:] = labels == 1, labels != IGNORE
        sums.cumsum(1, out=sums).cumsum(2, out=sums)
        above = np.clip(rows - box.top, 0, box.shape[0])
        table += sums[:, above[:, None], np.clip(columns - box.left, 0, box.shape[1])]

    def at(row: NDArray[np.int64], column: NDArray[np.int64]) -> NDArray[np.int64]:
        return table[:, np.searchsorted(rows, row)[:, None], np.searchsorted(columns, column)]

    return at(bottoms, rights) - at(tops, rights) - at(bottoms, lefts) + at(tops, lefts)


class _Tiles:
    """Every tile with a known pixel in it: its image, its corner and its landslide share."""

    def __init__(self, samples: Sequence[Sample], tile: int, anchors: int | None) -> None:
        self._samples = samples
        self._shape: Shape = (tile, tile)
        places, shares = [], []
        for index, sample in enumerate(samples):
            tops, lefts = (
                anchor_starts(length, tile, anchors) if anchors else np.arange(0, length, tile)
                for length in sample.shape
            )
            landslide, known = tile_counts(sample, tops, lefts, tile)
            down, across = np.nonzero(known)
            corners = [np.full(len(down), index), tops[down], lefts[across]]
            places.append(np.array(corners, np.int32))
            shares.append((landslide[down, across] / known[down, across]).astype(np.float32))
        self._places = np.concatenate(places, axis=1)
        self.shares = np.concatenate(shares)
        self.firsts = np.cumsum([0, *map(len, shares)])

    def __len__(self) -> int:
        return len(self.shares)

    def read(self, index: int) -> Planes:
        sample, top, left = self._places[:, index].tolist()
        return self._samples[sample].padded(Box.of(self._shape, top, left))


class BalancedSampler:
    """Van–UPerAttnSeg's: for a random u, the tiles with landslide shares nearest u and 1 − u."""

    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self._tiles = _Tiles(samples, recipe.tile, recipe.anchors)
        self._order = np.argsort(self._tiles.shares, kind="stable")
        self._shares = self._tiles.shares[self._order]
        self._tie = min(NEAR_TIE, self._shares[-1] / 4) + 1e-6  # where all landslides are small

    def draw(self, rng: np.random.Generator, number: int, side: int) -> list[Planes]:
        share = rng.random()
        return [self._tiles.read(self._near(wanted, rng)) for wanted in (share, 1 - share)]

    def _near(self, wanted: float, rng: np.random.Generator) -> int:
        after = int(np.searchsorted(self._shares, np.float32(wanted)))
        nearest = np.abs(self._shares[max(after - 1, 0) : after + 1] - wanted).min() + self._tie
        first, stop = np.searchsorted(self._shares, np.array([-1, 1], "f4") * nearest + wanted)
        return int(self._order[rng.integers(first, stop)])


class UniformSampler:
    """Van–UPerAttnSeg's comparison: anchors in order, whatever they show.

    The images take turns. Each is stepped through with a stride that spans it in about an epoch,
    and that comes to every anchor in the end.
    """

    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self._tiles = _Tiles(samples, recipe.tile, recipe.anchors)
        self._turns = max(1, recipe.epoch_length // len(samples))

    def draw(self, rng: np.random.Generator, number: int, side: int) -> list[Planes]:
        turn, image = divmod(number, len(self._tiles.firsts) - 1)
        first, stop = self._tiles.firsts[image : image + 2].tolist()
        count = stop - first
        step = max(1, count // self._turns)
        while gcd(step, count) > 1:  # or it would keep to a few columns of anchors
            step += 1
        anchor = turn * step % count
        return [self._tiles.read(first + anchor)]


class TileSampler:
    """Lights-Transformer's: tiles without overlap, each once in a shuffled epoch.

    It also serves `resize`, where the working grid makes every image one tile.
    """

    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self._tiles, self._seed = _Tiles(samples, recipe.tile, None), recipe.seed

    def draw(self, rng: np.random.Generator, number: int, side: int) -> list[Planes]:
        epoch, place = divmod(number, len(self._tiles))
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._tiles))
        return [self._tiles.read(int(order[place]))]
