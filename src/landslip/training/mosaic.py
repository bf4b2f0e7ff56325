"""Training tiles made of randomly turned and zoomed pieces of several images.

Public sets come as small chips, often with the landslide in the middle. Cutting and mixing them
fills a tile without padding, and leaves a landslide's place in the tile meaningless.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import cos, exp, log, pi, sin

import numpy as np
import torch
from torch.nn import functional as F

from landslip.errors import OptionError
from landslip.imagery.box import Box, Shape
from landslip.training.losses import IGNORE
from landslip.training.recipe import Recipe
from landslip.training.samples import Planes, Sample

CUT_ANYWAY = 0.25
"""The chance of cutting a tile in two although one image could fill it."""

LEAST_PIECE = 48
STRETCH = 1.2


class MosaicSampler:
    """Draws a group by its weight, and then one of its images by its labelled area."""

    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self._samples, self._tile, self._zoom = samples, recipe.tile, recipe.zoom
        areas: dict[str, int] = defaultdict(int)
        for sample in samples:
            areas[sample.example.group] += sample.known
        stated = recipe.group_weights
        if stated and set(stated) != set(areas):
            raise OptionError(
                f"The recipe's group_weights name {', '.join(sorted(stated))}, but the data set's "
                f"subfolders are {', '.join(sorted(areas)) or 'none'}. Give one weight for each."
            )
        # The square root lets a small source be heard without being learnt by heart.
        weights = stated or {group: area**0.5 for group, area in areas.items()}
        self._cumulative = np.cumsum(
            [weights[s.example.group] * s.known / areas[s.example.group] for s in samples]
        )

    def draw(self, rng: np.random.Generator, number: int) -> list[Planes]:
        return [self._fill((self._tile, self._tile), rng, rng.random() < CUT_ANYWAY)]

    def _fill(self, shape: Shape, rng: np.random.Generator, cut: bool = False) -> Planes:
        pick = np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1])
        zoom = exp(rng.uniform(log(self._zoom[0]), log(self._zoom[1])))
        return self._fill_from(self._samples[pick], zoom, shape, rng, cut)

    def _fill_from(
        self, sample: Sample, zoom: float, shape: Shape, rng: np.random.Generator, cut: bool
    ) -> Planes:
        """Take from `sample` as much of `shape` as it can give, and fill the rest from others."""
        reach = int(1.15 * zoom * min(sample.shape))
        axis = int(rng.integers(2)) if shape[0] == shape[1] else int(shape[1] > shape[0])
        length = shape[axis]
        if not (cut or length > reach) or length < 2 * LEAST_PIECE:
            return _warp(sample, zoom, shape, rng)
        most = max(min(reach, length - LEAST_PIECE), LEAST_PIECE)
        own = int(rng.integers(max(most * 2 // 3, LEAST_PIECE), most + 1))
        first, second = ((n, shape[1]) if axis == 0 else (shape[0], n) for n in (own, length - own))
        parts = [self._fill_from(sample, zoom, first, rng, False), self._fill(second, rng)]
        return np.concatenate(parts[:: rng.choice([1, -1])], axis=axis + 1)


def _warp(sample: Sample, zoom: float, shape: Shape, rng: np.random.Generator) -> Planes:
    """A piece of `shape` at a random place and angle, mirrored where it leaves the image."""
    angle = rng.uniform(0, 2 * pi) if rng.random() < 0.5 else rng.integers(4) * pi / 2
    stretch = STRETCH ** rng.uniform(-0.5, 0.5)
    turn = np.array([[cos(angle), -sin(angle)], [sin(angle), cos(angle)]])
    matrix = turn * [stretch, 1 / stretch] / zoom  # piece (rows, columns) to image
    half = np.abs(matrix) @ shape / 2
    margin = np.minimum(0.7 * half, np.divide(sample.shape, 2))  # edges get their turn too
    centre = rng.uniform(margin, sample.shape - margin)
    box = Box(*np.floor(centre - half - 1).astype(int), *np.ceil(centre + half + 1).astype(int))
    box = Box(*map(int, box.overlap(Box.of(sample.shape))))

    planes = torch.from_numpy(sample.read(box).astype(np.float32))
    planes = torch.cat([planes[:-1], planes[-1:] == 1, planes[-1:] == IGNORE])
    scale = 2 / np.array(box.shape)
    theta = np.column_stack([matrix * shape / 2, centre - box[:2]]) * scale[:, None]
    theta[:, 2] -= 1
    to_xy = torch.tensor(theta[::-1, [1, 0, 2]].copy(), dtype=torch.float32)
    grid = F.affine_grid(to_xy[None], [1, 1, *shape], align_corners=False)
    warped = F.grid_sample(planes[None], grid, padding_mode="reflection", align_corners=False)
    moved = warped[0].numpy()
    moved[-2] = np.where(moved[-1] > 0.5, IGNORE, moved[-2])
    return (moved[:-1] + 0.5).astype(np.uint8)
