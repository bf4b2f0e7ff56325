"""Training tiles made of randomly turned and zoomed pieces of several images.

Public sets come as small chips, often with the landslide in the middle. Cutting and mixing them
fills a tile without padding, and leaves a landslide's place in the tile meaningless.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import cos, exp, log, pi, sin

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from landslip.errors import OptionError
from landslip.imagery.box import Box, Shape
from landslip.training.data.samples import CELL, Planes, Sample
from landslip.training.optim.losses import STABLE
from landslip.training.recipe import Recipe

CUT_ANYWAY = 0.25
"""The chance of cutting a tile in two although one image could fill it."""

CLOSEST = 3
"""How much a close-up may be enlarged beyond the recipe's zoom."""

LEAST_PIECE = 48
STRETCH = 1.2

Place = tuple[Sample, NDArray[np.float64]]
"""An image, and a row and column in it."""


class _Places:
    """Draws a group by its weight, and then one of its cells by that cell's `column` of counts."""

    def __init__(self, samples: Sequence[Sample], weights: dict[str, float], column: int) -> None:
        self._samples = samples
        self._within = [sample.cells[:, column].cumsum() for sample in samples]
        totals: dict[str, int] = defaultdict(int)
        for sample, counts in zip(samples, self._within, strict=True):
            totals[sample.example.group] += counts[-1]
        self._between = np.cumsum(
            [
                weights[sample.example.group] * counts[-1] / max(totals[sample.example.group], 1)
                for sample, counts in zip(samples, self._within, strict=True)
            ]
        )

    def draw(self, rng: Generator) -> Place:
        index = _pick(self._between, rng)
        sample = self._samples[index]
        return sample, sample.cells[_pick(self._within[index], rng), :2] + CELL * rng.random(2)


def _pick(cumulative: NDArray[np.number], rng: Generator) -> int:
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], "right"))


def _group_weights(samples: Sequence[Sample], stated: dict[str, float]) -> dict[str, float]:
    areas: dict[str, int] = defaultdict(int)
    for sample in samples:
        areas[sample.example.group] += sample.known
    if stated and set(stated) != set(areas):
        raise OptionError(
            f"The recipe's group_weights name {', '.join(sorted(stated))}, but the data set's "
            f"subfolders are {', '.join(sorted(areas)) or 'none'}. Give one weight for each."
        )
    # The square root lets a small source be heard without being learnt by heart.
    weights = stated or {group: area**0.5 for group, area in areas.items()}
    if not any(sample.landslide and weights[sample.example.group] for sample in samples):
        raise OptionError("The recipe's group_weights leave out every image with a landslide.")
    return weights


class MosaicSampler:
    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self._recipe = recipe
        weights = _group_weights(samples, recipe.group_weights)
        self._slide_free = set(weights) - {s.example.group for s in samples if s.landslide}
        self._anywhere, self._on_landslides = (_Places(samples, weights, c) for c in (2, 3))

    def draw(self, rng: Generator, number: int, side: int) -> list[Planes]:
        return [self._fill((side, side), rng, rng.random() < CUT_ANYWAY)]

    def on_landslides(self, rng: Generator, side: int) -> Planes:
        """A tile that is sure to be near one."""
        return self._fill((side, side), rng, focused=True)

    def _fill(
        self, shape: Shape, rng: Generator, cut: bool = False, focused: bool = False
    ) -> Planes:
        recipe = self._recipe
        places = self._on_landslides if focused or rng.random() < recipe.focus else self._anywhere
        zoom = exp(rng.uniform(log(recipe.zoom[0]), log(recipe.zoom[1])))
        if recipe.close_ups and rng.random() < recipe.close_ups:
            zoom = recipe.zoom[1] * CLOSEST ** rng.random()
        place = places.draw(rng)
        zoom *= recipe.group_zoom.get(place[0].example.group, 1)
        return self._fill_from(place, zoom, shape, rng, cut)

    def _fill_from(
        self, place: Place, zoom: float, shape: Shape, rng: Generator, cut: bool
    ) -> Planes:
        """Take from `place` as much of `shape` as it can give, and fill the rest from others."""
        reach = int(1.15 * zoom * min(place[0].shape))
        axis = int(rng.integers(2)) if shape[0] == shape[1] else int(shape[1] > shape[0])
        length = shape[axis]
        if not (cut or length > reach) or length < 2 * LEAST_PIECE:
            piece = _warp(place, zoom, shape, rng)
            if self._recipe.teachers and place[0].example.group in self._slide_free:
                piece[-1, piece[-1] == 0] = STABLE
            return piece
        most = max(min(reach, length - LEAST_PIECE), LEAST_PIECE)
        own = int(rng.integers(max(most * 2 // 3, LEAST_PIECE), most + 1))
        first, second = ((n, shape[1]) if axis == 0 else (shape[0], n) for n in (own, length - own))
        parts = [self._fill_from(place, zoom, first, rng, False), self._fill(second, rng)]
        return np.concatenate(parts[:: 1 if rng.random() < 0.5 else -1], axis=axis + 1)


def _warp(place: Place, zoom: float, shape: Shape, rng: Generator) -> Planes:
    """A piece of `shape` about a place, at a random angle, mirrored where it leaves the image."""
    sample, point = place
    angle = rng.uniform(0, 2 * pi) if rng.random() < 0.5 else rng.integers(4) * pi / 2
    stretch = STRETCH ** rng.uniform(-0.5, 0.5)
    turn = np.array([[cos(angle), -sin(angle)], [sin(angle), cos(angle)]])
    matrix = turn * [stretch, 1 / stretch] / zoom  # piece (rows, columns) to image
    half = np.abs(matrix) @ shape / 2
    margin = np.minimum(0.7 * half, np.divide(sample.shape, 2))  # edges get their turn too
    low, high = (np.clip(point + s * half / 2, margin, sample.shape - margin) for s in (-1, 1))
    centre = low + rng.random(2) * (high - low)
    box = Box(*map(int, centre - half - 2), *map(int, centre + half + 3))
    box = box.overlap(Box.of(sample.shape))

    shift = centre - box[:2] - 0.5 - matrix @ np.subtract(shape, 1) / 2
    in_xy = np.column_stack([matrix[::-1, ::-1], shift[::-1]])
    planes = sample.read(box)
    piece = np.empty((len(planes), *shape), np.uint8)
    kinds = [cv2.INTER_LINEAR] * (len(planes) - 1) + [cv2.INTER_NEAREST]
    for plane, into, kind in zip(planes, piece, kinds, strict=True):
        cv2.warpAffine(
            plane, in_xy, shape[::-1], into, kind | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT
        )
    return piece
