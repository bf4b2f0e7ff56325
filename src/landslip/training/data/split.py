"""Setting images, or places within a scene, aside for validation."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from landslip.datasets.fingerprint import overlap_on_earth, same_ground, share_pixels
from landslip.datasets.folders import Example
from landslip.datasets.layout import named_part, part_of
from landslip.errors import DatasetError
from landslip.imagery.box import Box
from landslip.training.data.samples import CELL, Sample, cells_within
from landslip.training.recipe import Recipe

RULES = 2
"""A run resumes under the rules that it began with. Under 1, a folder is a side of the split only
by its whole name, and ground that validation shares is trained on."""

TRIES = 500
PLACES = 30
"""About how many squares a group's labelled ground is cut into, where it is split by place."""

FEW_IMAGES = 5
LARGEST_PLACE = 1024
GUARD = 8
"""Working pixels around a validation place from which nothing is learnt either."""

Links = dict[int, list[int]]

Load = Callable[[Sequence[Example], bool], list[Sample]]
"""Reads examples, and keeps their pixels if told to."""

log = logging.getLogger(__name__)


class Split(NamedTuple):
    training: list[Sample]
    validation: list[Example]


def choose_split(
    examples: Sequence[Example],
    validation: Sequence[Example] | None,
    recipe: Recipe,
    load: Load,
    rules: int = RULES,
) -> Split:
    """Validate on what the user gave, or on the data set's own validation part, or on a split."""
    parts = [(part_of if rules > 1 else named_part)(example.group) for example in examples]
    training = [e for e, part in zip(examples, parts, strict=True) if part in ("train", None)]
    if not training:
        raise DatasetError(
            f"{examples[0].image} and the rest are all in folders for validation or testing. "
            "To train on one of those, give that folder itself."
        )
    for side, purpose in (("test", "testing"), ("val", "validation")):
        if groups := [e.group for e, part in zip(examples, parts, strict=True) if part == side]:
            listed = ", ".join(sorted(set(groups)))
            log.info("%d images are for %s, and not trained on: %s.", len(groups), purpose, listed)
    own = [e for e, part in zip(examples, parts, strict=True) if part == "val"]
    samples = load(training, True)
    if validation is None and not own:
        by_place = recipe.sampler != "resize"
        return split(
            samples, recipe.validation_share, recipe.seed, recipe.validation_limit, by_place
        )

    held_out = load(validation or own, False)  # so that they fail now, not after training
    if rules > 1:
        samples = _clear_of(samples, held_out)
    if validation is None and recipe.validation_limit is not None:
        held_out = _spread(held_out, recipe.validation_limit * 1e6)
    return Split(samples, [sample.example for sample in held_out])


def _clear_of(samples: list[Sample], held_out: list[Sample]) -> list[Sample]:
    """Without the ground that validation shows: a scene gives up that part, and a tile all."""
    shown: dict[int, list[Sample]] = defaultdict(list)
    for first, second in sorted(same_ground([s.fingerprint for s in (*samples, *held_out)])):
        if first < len(samples) <= second:
            other = held_out[second - len(samples)]
            if _overlap(samples[first], other):
                shown[first].append(other)
    sizes = Counter(sample.example.group for sample in samples)
    lost, trimmed = set(), 0
    for index, others in shown.items():
        sample = samples[index]
        if not all(overlap_on_earth(sample.fingerprint, other.fingerprint) for other in others):
            lost.add(sample)
            continue
        theirs = (sample.place_of(box, other) for other in others for box in other.labelled_boxes())
        own = sample.labelled_boxes()
        places = [box for box in theirs if any(not box.overlap(mine).empty for mine in own)]
        if not places:
            continue
        sample.withhold([box.grown(GUARD) for box in places], places)
        scene = sizes[sample.example.group] < FEW_IMAGES or max(sample.shape) > LARGEST_PLACE
        if scene and sample.known:
            trimmed += 1
        else:
            lost.add(sample)
    kept = [sample for sample in samples if sample not in lost]
    if not any(sample.landslide for sample in kept):
        index = min(shown)
        raise DatasetError(
            "Validation shows all the ground that has landslides to train on: for one, "
            f"{shown[index][0].example.image} overlaps {samples[index].example.image}. "
            "Validate on other ground, or give none and let the data be split."
        )
    if lost:
        first_lost = min(sample.example.image for sample in lost)
        log.info(
            "%d images overlap those for validation, and are not trained on. One is %s.",
            len(lost),
            first_lost,
        )
    if trimmed:
        log.info("In %d scenes, the ground that validation shows is not trained on.", trimmed)
    return kept


def _overlap(first: Sample, second: Sample) -> bool:
    if overlap_on_earth(first.fingerprint, second.fingerprint):
        return True
    with (
        closing(first.example.open(first.band_spec)) as one,
        closing(second.example.open(second.band_spec)) as other,
    ):
        return share_pixels(one, other)


def _spread(samples: list[Sample], pixels: float) -> list[Sample]:
    """About this many pixels, spread evenly from the most landslide to the least."""
    count = int(np.ceil(len(samples) * min(1, pixels / sum(sample.known for sample in samples))))
    ranked = sorted(samples, key=lambda sample: -sample.landslide)
    kept = {ranked[int(at * len(samples) / count)] for at in range(count)}
    return [sample for sample in samples if sample in kept]


def split(
    samples: Sequence[Sample], share: float, seed: int, limit: float | None, by_place: bool = True
) -> Split:
    """Two sides that share no ground, each with about the landslide share of the whole.

    Every group is split by itself: by image, or by place if it is a few large scenes. Validation
    takes `share` of each, or less to stay near `limit` megapixels.
    """
    if limit is not None:
        share = min(share, limit * 1e6 / sum(sample.known for sample in samples))
    links = _links(samples)
    rng = np.random.default_rng(seed)
    aside: list[int] = []
    places: dict[int, list[Box]] = defaultdict(list)
    for members in _groups(samples):
        if by_place and _suits_places(samples, members, links):
            for index, square in _draw_squares(samples, members, links, share, rng):
                places[index].append(square)
        else:
            aside += _draw_images(samples, members, links, share, rng)
    landslides_aside = bool(sum(samples[index].landslide for index in aside))

    leaking = {other for index in aside for other in links.get(index, ())}
    for index, squares in [(index, list(own)) for index, own in places.items()]:
        for other in links.get(index, ()):
            if samples[other].grid.crs and samples[index].grid.crs:
                theirs = (samples[other].place_of(box, samples[index]) for box in squares)
                places[other] += [box for box in theirs if not box.empty]
            else:
                leaking.add(other)
    if lost := leaking - set(aside):
        log.info("%d images overlap those for validation, and are not trained on.", len(lost))

    validation = [samples[index].example for index in sorted(aside)]
    for index, squares in places.items():
        if squares and index not in aside:
            sample, before = samples[index], samples[index].landslide
            sample.withhold([box.grown(GUARD) for box in squares], squares)
            landslides_aside |= sample.landslide < before
            within = tuple(box.rescaled(sample.shape, sample.grid.shape) for box in squares)
            validation.append(replace(sample.example, within=within))
    unused = leaking.union(aside)
    training = [s for index, s in enumerate(samples) if index not in unused and s.known]
    if not (landslides_aside and any(sample.landslide for sample in training)):
        raise DatasetError(
            f"{samples[0].example.image}{' and the rest' * (len(samples) > 1)}: there are too few "
            "landslides on separate ground for both training and validation. "
            "Label more, or give other labelled images with --val."
        )
    return Split(training, validation)


def _links(samples: Sequence[Sample]) -> Links:
    """For each sample that shares ground with others, those others."""
    links: Links = {}
    for first, second in sorted(same_ground([sample.fingerprint for sample in samples])):
        links.setdefault(first, []).append(second)
        links.setdefault(second, []).append(first)
    return links


def _groups(samples: Sequence[Sample]) -> list[list[int]]:
    groups: dict[str, list[int]] = defaultdict(list)
    for index, sample in enumerate(samples):
        groups[sample.example.group].append(index)
    return [list(range(len(samples)))] if len(groups) == len(samples) else list(groups.values())


def _suits_places(samples: Sequence[Sample], members: list[int], links: Links) -> bool:
    if len(members) >= FEW_IMAGES:
        return False
    if overlapping := [samples[i] for i in members if set(links.get(i, ())) & set(members)]:
        return all(sample.grid.crs for sample in overlapping)
    return len(members) == 1 or sum(len(samples[i].cells) for i in members) >= 4 * PLACES


def _draw_images(
    samples: Sequence[Sample], members: list[int], links: Links, share: float, rng: Generator
) -> list[int]:
    local = {index: at for at, index in enumerate(members)}
    near = {local[a]: [local[b] for b in links[a] if b in local] for a in members if a in links}
    counts = np.array([(samples[index].landslide, samples[index].known) for index in members])
    return [members[at] for at in _draw(counts, share, rng, near)]


def _draw_squares(
    samples: Sequence[Sample], members: list[int], links: Links, share: float, rng: Generator
) -> list[tuple[int, Box]]:
    """Ground that several scenes show is offered once, by the scene with the most landslide."""
    members = sorted(members, key=lambda index: -samples[index].landslide)
    cells = sqrt(sum(len(samples[index].cells) for index in members) / PLACES)
    side = min(max(round(cells), 1) * CELL, LARGEST_PLACE)
    squares, counts = [], []
    for at, index in enumerate(members):
        sample, own = samples[index], samples[index].cells
        for earlier in (samples[i] for i in members[:at] if i in links.get(index, ())):
            own = own[~cells_within(own, sample.place_of(Box.of(earlier.shape), earlier))]
        if not len(own):
            continue
        first = own[:, :2].min(axis=0)
        corners, which = np.unique((own[:, :2] - first) // side, return_inverse=True, axis=0)
        boxes = (Box.of((side, side), *corner) for corner in (first + side * corners).tolist())
        squares += [(index, box.overlap(Box.of(sample.shape))) for box in boxes]
        counts.append(np.column_stack([np.bincount(which.ravel(), own[:, c]) for c in (3, 2)]))
    return [squares[at] for at in sorted(_draw(np.concatenate(counts), share, rng, {}))]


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
