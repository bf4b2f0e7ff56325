"""What a run learns from, and what it is judged on."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from landslip.datasets.folders import Example
from landslip.datasets.layout import part_of
from landslip.datasets.likeness import same_ground
from landslip.errors import DatasetError
from landslip.training.record import Claim
from landslip.training.samples import Sample
from landslip.training.split import Sides, split

Load = Callable[[Sequence[Example], bool], list[Sample]]
"""Reads examples, and keeps their pixels if told to."""

log = logging.getLogger(__name__)


def choose_sides(
    examples: Sequence[Example], validation: Sequence[Example] | None, claim: Claim, load: Load
) -> Sides:
    """Validate on what the user gave, or on the data set's own validation part, or on a split."""
    recipe = claim.recipe
    if claim.validation:
        return _as_stored(examples, validation, claim.validation, load)
    parts = [part_of(example.group) for example in examples]
    training = [e for e, part in zip(examples, parts, strict=True) if part in ("train", None)]
    if not training:
        raise DatasetError(
            f"{examples[0].image} and the rest are all in folders for validation or testing. "
            "To train on one of those, give that folder itself."
        )
    if tested := parts.count("test"):
        log.info("%d images in test folders are left out.", tested)
    own = [e for e, part in zip(examples, parts, strict=True) if part == "val"]
    samples = load(training, True)
    if validation is None and not own:
        by_place = recipe.sampler != "resize"
        return split(
            samples, recipe.validation_share, recipe.seed, recipe.validation_limit, by_place
        )

    judged = load(validation or own, False)  # so that they fail now, not after training
    if validation is None and recipe.validation_limit is not None:
        judged = _thinned(judged, recipe.validation_limit * 1e6)
    pairs = same_ground([sample.likeness for sample in (*samples, *judged)])
    if crossing := sorted(pair for pair in pairs if pair[0] < len(samples) <= pair[1]):
        log.warning(
            "%d validation images show ground that is also trained on, so validation will flatter "
            "the model. One is %s, with %s.",
            len({second for _, second in crossing}),
            judged[crossing[0][1] - len(samples)].example.image,
            samples[crossing[0][0]].example.image,
        )
    return Sides(samples, [sample.example for sample in judged])


def _as_stored(
    examples: Sequence[Example],
    validation: Sequence[Example] | None,
    files: Sequence[str],
    load: Load,
) -> Sides:
    """The data set may have moved, so an image is known by its path within it."""
    ends = {Path(file).parts[-depth:] for file in files for depth in range(2, 12)}
    depths = {e: 2 + len(Path(e.group).parts) for e in examples}
    aside = set() if validation else {e for e, n in depths.items() if e.image.parts[-n:] in ends}
    judged = list(validation or (e for e in examples if e in aside))
    if len(judged) != len(files):
        raise DatasetError(f"The run validated on {files[0]} and others, which cannot be found.")
    return Sides(load([e for e in examples if e not in aside], True), judged)


def _thinned(samples: list[Sample], pixels: float) -> list[Sample]:
    """About this many pixels, spread evenly from the most landslide to the least."""
    count = int(np.ceil(len(samples) * min(1, pixels / sum(sample.known for sample in samples))))
    ranked = sorted(samples, key=lambda sample: -sample.landslide)
    kept = {ranked[int(at * len(samples) / count)] for at in range(count)}
    return [sample for sample in samples if sample in kept]
