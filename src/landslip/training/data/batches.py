"""Batches as a function of the step, so that a resumed run sees what an unbroken one would."""

from collections.abc import Callable, Sequence
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import Tensor

from landslip.training.data.anchors import BalancedSampler, TileSampler, UniformSampler
from landslip.training.data.augment import augment
from landslip.training.data.compositing import paste, paste_cloud, widen_cloud
from landslip.training.data.mosaic import MosaicSampler
from landslip.training.data.samples import Planes, Sample
from landslip.training.optim.losses import CLOUD
from landslip.training.recipe import Recipe

PASTED_CLOUD = 0.3
"""Of the tiles with real cloud, the share in which it is laid over other ground."""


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
        self,
        samples: Sequence[Sample],
        recipe: Recipe,
        rank: int = 0,
        processes: int = 1,
        clouds: Sequence[Sample] = (),
    ) -> None:
        self._sampler = SAMPLERS[recipe.sampler](samples, recipe)
        self._scars = MosaicSampler(samples, recipe) if recipe.pasting else None
        equally = {sample.example.group: 1 for sample in clouds}
        cloudy = recipe.model_copy(update={"group_weights": equally, "focus": 0.5})
        self._clouds = MosaicSampler(clouds, cloudy) if clouds else None
        self._recipe, self._rank, self._processes = recipe, rank, processes
        self._optical = samples[0].band_spec.optical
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
        tiles = [self._varied(tile, rng) for tile in tiles[: stop - first]]
        images = np.stack([cv2.merge(list(tile[:-1])).reshape(side, side, -1) for tile in tiles])
        labels = np.stack([tile[-1] for tile in tiles])
        return torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(labels)

    def _varied(self, tile: Planes, rng: np.random.Generator) -> Planes:
        recipe, side = self._recipe, tile.shape[1]
        if self._scars and rng.random() < recipe.pasting:
            paste(tile, self._scars.on_landslides(rng, side), rng)
        if self._clouds and rng.random() < recipe.cloud_share:
            (cloudy,) = self._clouds.draw(rng, 0, side)
            cloudy[-1, cloudy[-1] == 1] = CLOUD
            if rng.random() < PASTED_CLOUD:
                paste_cloud(tile, cloudy, rng)
            else:
                tile = cloudy
        plain = recipe.plain_share and rng.random() < recipe.plain_share
        return widen_cloud(augment(tile, self._optical, () if plain else recipe.augment, rng))
