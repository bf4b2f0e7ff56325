"""Setting images, or places within a scene, aside for validation."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from landslip.datasets.folders import Example
from landslip.datasets.likeness import same_ground
from landslip.errors import DatasetError
from landslip.imagery.box import Box
from landslip.training.samples import CELL, Sample

TRIES = 500
PLACES = 30
"""About how many squares a group's labelled ground is cut into, where it is split by place."""

FEW_IMAGES = 5
LARGEST_PLACE = 1024
GUARD = 8
"""Working pixels around a validation place from which nothing is learnt either."""

Links = dict[int, list[int]]

log = logging.getLogger(__name__)


class Sides(NamedTuple):
    training: list[Sample]
    validation: list[Example]


def split(
    samples: Sequence[Sample], share: float, seed: int, limit: float | None, by_place: bool = True
) -> Sides:
    """Two sides that share no ground, each with about the landslide share of the whole.

    Every group is split by itself: by image, or by place if it is a few large scenes. Validation
    takes `share` of each, or less to stay near `limit` megapixels.
    """
    if limit is not None:
        share = min(share, limit * 1e6 / sum(sample.known for sample in samples))
    links: Links = defaultdict(list)
    for first, second in sorted(same_ground([sample.likeness for sample in samples])):
        links[first].append(second)
        links[second].append(first)
    groups: dict[str, list[int]] = defaultdict(list)
    for index, sample in enumerate(samples):
        groups[sample.example.group].append(index)
    if all(len(members) == 1 for members in groups.values()):
        groups = {"": list(range(len(samples)))}

    rng = np.random.default_rng(seed)
    aside: list[int] = []
    places: list[Example] = []
    for members in groups.values():
        own = [samples[index] for index in members]
        roomy = len(own) == 1 or sum(len(sample.cells) for sample in own) >= 4 * PLACES
        if by_place and roomy and len(own) < FEW_IMAGES and not links.keys() & members:
            places += _withhold_places(own, share, rng)
        else:
            local = {index: at for at, index in enumerate(members)}
            near = {
                local[a]: [local[b] for b in links[a] if b in local] for a in links.keys() & local
            }
            counts = np.array([(sample.landslide, sample.known) for sample in own])
            aside += [members[at] for at in _draw(counts, share, rng, near)]

    leaking = {other for index in aside for other in links.get(index, ())} - set(aside)
    if leaking:
        log.info("%d images overlap those for validation, and are not trained on.", len(leaking))
    unused = leaking.union(aside)
    training = [s for index, s in enumerate(samples) if index not in unused and s.known]
    if not (aside or places) or not any(sample.landslide for sample in training):
        raise DatasetError(
            f"{samples[0].example.image}{' and the rest' * (len(samples) > 1)}: there are too few "
            "landslides on separate ground to set some aside for validation. "
            "Label more, or give other labelled images with --val."
        )
    return Sides(training, [samples[index].example for index in sorted(aside)] + places)


def _withhold_places(samples: Sequence[Sample], share: float, rng: Generator) -> list[Example]:
    """Take some squares out of the samples, and return examples that show only those."""
    cells = sqrt(sum(len(sample.cells) for sample in samples) / PLACES)
    side = min(max(round(cells), 1) * CELL, LARGEST_PLACE)
    squares: list[tuple[Sample, Box]] = []
    counts = []
    for sample in samples:
        first = sample.cells[:, :2].min(axis=0)
        corners, which = np.unique(
            (sample.cells[:, :2] - first) // side, return_inverse=True, axis=0
        )
        boxes = (Box.of((side, side), *corner) for corner in (first + side * corners).tolist())
        squares += [(sample, box.overlap(Box.of(sample.shape))) for box in boxes]
        counts.append(np.column_stack([np.bincount(which, sample.cells[:, c]) for c in (3, 2)]))
    chosen: dict[Sample, list[Box]] = defaultdict(list)
    for index in sorted(_draw(np.concatenate(counts), share, rng, {})):
        chosen[squares[index][0]].append(squares[index][1])
    for sample, own in chosen.items():
        sample.withhold([box.grown(GUARD) for box in own], own)
    return [
        replace(sample.example, within=tuple(b.rescaled(sample.shape, sample.stored) for b in own))
        for sample, own in chosen.items()
    ]


def _draw(counts: NDArray[np.number], share: float, rng: Generator, links: Links) -> list[int]:
    """The best of many random draws from units with these landslide and known pixels."""
    if len(counts) == 1:
        return []
    count = min(max(1, round(share * len(counts))), len(counts) - 1)
    landslide, known = counts.T

    def fault(draw: list[int]) -> float:
        lost = list({other for unit in draw for other in links.get(unit, ())} - set(draw))
        taken, total = landslide[draw].sum(), landslide.sum()
        distance = abs(taken / max(known[draw].sum(), 1) - total / max(known.sum(), 1))
        one_sided = (taken == 0) + 2 * (taken + landslide[lost].sum() == total)
        return float(distance + one_sided + 0.1 * len(lost) / len(counts))

    seeds = (rng.choice(len(counts), count, replace=False).tolist() for _ in range(TRIES))
    return min((_grown(draw, links) for draw in seeds), key=fault)


def _grown(seeds: list[int], links: Links) -> list[int]:
    """As many units as there are seeds, with those that overlap kept together."""
    taken: dict[int, None] = {}
    for seed in seeds if links else ():
        queue = [seed]
        for unit in queue:
            if unit not in taken and len(taken) < len(seeds):
                taken[unit] = None
                queue += links.get(unit, ())
    return list(taken) or seeds
