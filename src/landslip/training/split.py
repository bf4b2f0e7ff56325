"""Setting whole images aside for validation."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from landslip.errors import DatasetError
from landslip.training.samples import Sample

TRIES = 500


def split_by_share(
    samples: Sequence[Sample], share: float, seed: int
) -> tuple[list[Sample], list[Sample]]:
    """Training and validation images, each with about the landslide pixel share of the whole.

    Every group is split by itself, taking the closest of many random draws.
    """
    groups: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        groups[sample.example.group].append(sample)
    if all(len(members) == 1 for members in groups.values()):
        groups = {"": list(samples)}
    rng = np.random.default_rng(seed)
    aside = {sample for members in groups.values() for sample in _draw(members, share, rng)}
    if not aside:
        raise DatasetError(
            f"{samples[0].example.image} is the only image, so none can be set aside to validate "
            "on. Give other labelled images with --val."
        )
    return [s for s in samples if s not in aside], [s for s in samples if s in aside]


def _draw(samples: Sequence[Sample], share: float, rng: np.random.Generator) -> list[Sample]:
    if len(samples) == 1:
        return []
    count = min(max(1, round(share * len(samples))), len(samples) - 1)
    landslide, known = np.array([(sample.landslide, sample.known) for sample in samples]).T
    draws = np.array([rng.choice(len(samples), count, replace=False) for _ in range(TRIES)])
    taken = landslide[draws].sum(axis=1)
    shares = taken / np.maximum(known[draws].sum(axis=1), 1)
    distance = np.abs(shares - landslide.sum() / max(known.sum(), 1))
    distance += (taken == 0) + 2 * (taken == landslide.sum())  # both sides need landslides
    return [samples[index] for index in draws[distance.argmin()]]
