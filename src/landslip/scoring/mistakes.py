"""Where on a labelled image a model is most wrong."""

from heapq import nlargest
from typing import NamedTuple

import numpy as np

from landslip.detection.probability import NO_DATA
from landslip.imagery.box import Box
from landslip.scoring.evaluation import Case, Preview

PATCH = 256
"""In the pixels that the network saw."""


class Mistake(NamedTuple):
    image: str
    box: Box
    missed: int
    false: int
    preview: Preview

    @property
    def wrong(self) -> int:
        return self.missed + self.false


def worst_patches(case: Case, percent: int, count: int) -> list[Mistake]:
    """Up to `count` parts of the image, by how many of their pixels are wrong at a threshold."""
    shape, working = case.scene.grid.shape, case.probability.working_shape
    patch = [
        -(-own // max(1, round(seen / PATCH))) for own, seen in zip(shape, working, strict=True)
    ]
    errors = []
    for box in filter(case.scene.extent.touches, Box.of(shape).tiles((patch[0], patch[1]))):
        values, (truth, known) = case.probability.read(box), case.labels.read(box)
        known, marked = known & (values != NO_DATA), values >= percent
        missed, false = np.count_nonzero([truth & ~marked, marked & ~truth] & known, axis=(1, 2))
        errors.append((int(missed + false), int(missed), int(false), box))
    return [
        Mistake(case.scene.path.name, box, missed, false, case.preview(PATCH, box))
        for wrong, missed, false, box in nlargest(count, errors)
        if wrong
    ]
