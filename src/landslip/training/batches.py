"""Batches as a function of the step, so that a resumed run sees what an unbroken one would."""

from collections.abc import Callable, Sequence
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import Tensor

from landslip.training.anchors import BalancedSampler, TileSampler, UniformSampler
from landslip.training.augment import augment
from landslip.training.mosaic import MosaicSampler
from landslip.training.recipe import Recipe
from landslip.training.samples import Planes, Sample


class Sampler(Protocol):
    def draw(self, rng: np.random.Generator, number: int, side: int) -> list[Planes]:
        """One or more square tiles, of which the first is the run's `number`th."""
        ...


SAMPLERS: dict[str, Callable[[Sequence[Sample], Recipe], Sampler]] = {
    "mosaic": MosaicSampler,
    "balanced": BalancedSampler,
    "uniform": UniformSampler,
    "resize": TileSampler,
    "tiles": TileSampler,
}


class Batches:
    """The share of each batch that falls to process `rank` of `processes`."""

    def __init__(
        self, samples: Sequence[Sample], recipe: Recipe, rank: int = 0, processes: int = 1
    ) -> None:
        self._sampler = SAMPLERS[recipe.sampler](samples, recipe)
        self._recipe, self._rank, self._processes = recipe, rank, processes
        self._light = samples[0].wanted.light
        self._sides = [recipe.tile, *(recipe.other_tiles if recipe.sampler == "mosaic" else ())]

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        """Images (N, bands, H, W) and labels (N, H, W), both uint8."""
        recipe = self._recipe
        side = self._sides[step % len(self._sides)]
        whole = max(round(recipe.batch * (recipe.tile / side) ** 2), self._processes)
        first, stop = (whole * rank // self._processes for rank in (self._rank, self._rank + 1))
        rng = np.random.default_rng([recipe.seed, step, 1 + self._rank])
        tiles: list[Planes] = []
        while len(tiles) < stop - first:
            tiles += self._sampler.draw(rng, step * whole + first + len(tiles), side)
        plain = recipe.plain_share
        tiles = [
            augment(
                tile, self._light, () if plain and rng.random() < plain else recipe.augment, rng
            )
            for tile in tiles[: stop - first]
        ]
        images = np.stack([cv2.merge(list(tile[:-1])).reshape(side, side, -1) for tile in tiles])
        labels = np.stack([tile[-1] for tile in tiles])
        return torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(labels)
