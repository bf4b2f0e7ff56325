"""Batches as a function of the step, so that a resumed run sees what an unbroken one would."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from landslip.training.anchors import BalancedSampler, TileSampler, UniformSampler
from landslip.training.augment import augment
from landslip.training.mosaic import MosaicSampler
from landslip.training.recipe import Recipe
from landslip.training.samples import Planes, Sample


class Sampler(Protocol):
    def draw(self, rng: np.random.Generator, number: int) -> list[Planes]:
        """One or more tiles, of which the first is the run's `number`th."""
        ...


SAMPLERS: dict[str, Callable[[Sequence[Sample], Recipe], Sampler]] = {
    "mosaic": MosaicSampler,
    "balanced": BalancedSampler,
    "uniform": UniformSampler,
    "resize": TileSampler,
    "tiles": TileSampler,
}


class Batches:
    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self._sampler = SAMPLERS[recipe.sampler](samples, recipe)
        self._recipe = recipe

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        """Images (N, bands, H, W) from 0 to 255, and labels (N, H, W)."""
        size = self._recipe.batch
        rng = np.random.default_rng([self._recipe.seed, step, 1])
        tiles: list[Planes] = []
        while len(tiles) < size:
            tiles += self._sampler.draw(rng, step * size + len(tiles))
        pairs = [
            augment(tile[:-1] / 255, tile[-1], self._recipe.augment, rng)
            for tile in map(torch.from_numpy, tiles[:size])
        ]
        images, labels = map(torch.stack, zip(*pairs, strict=True))
        return images.mul_(255).contiguous(memory_format=torch.channels_last), labels
