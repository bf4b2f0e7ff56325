"""Finding by trial how far to shrink a scene whose pixel size is unknown.

Near the scale that it was trained at, a network marks the same ground when the scene is halved.
Far from it, what it marks comes and goes.
"""

from collections.abc import Callable, Sequence
from itertools import islice, pairwise

import numpy as np

from landslip.detection.probability import NO_DATA, Probability
from landslip.imagery.box import Box, Shape
from landslip.imagery.scene import Scene

FACTORS = 1, 2, 4, 8, 16
LEAST_SCENE, LEAST_TRIED = 384, 64
"""The longer side of a scene that is worth a trial, and of the smallest copy that is tried."""

MOST_PLACES = 4
GOLDEN = (5**0.5 - 1) / 2
"""Its multiples fall into no pattern with the rows and columns of tiles."""

SPECKS = 0.001
"""The share of the ground that agreement must exceed by far if it is to count."""

MARGIN = 0.02
"""The IoU that each halving must gain, since it loses small landslides."""


def steadiest_shape(scene: Scene, predict: Callable[[Shape, Sequence[Box]], Probability]) -> Shape:
    """`predict` runs the network over some boxes of the scene, as if that had another shape."""
    (height, width), longest = scene.grid.shape, max(scene.grid.shape)
    if longest < LEAST_SCENE:
        return scene.grid.shape
    tiles = scene.grid.box.tiles()
    scattered = (tiles[at] for at in np.argsort(np.arange(len(tiles)) * GOLDEN % 1))
    possible = (box for box in scattered if scene.may_have_data(box, scene.grid.shape))
    places = list(islice((box for box in possible if scene.valid(box).any()), MOST_PLACES))
    shapes = [(-(-height // f), -(-width // f)) for f in FACTORS if longest >= f * LEAST_TRIED]
    trials = [predict(shape, places) for shape in shapes]

    both, either = np.zeros((2, len(shapes) - 1))
    for box in places:
        percents = [trial.read(box) for trial in trials]
        seen = percents[0] != NO_DATA
        marked = [seen & (percent >= 50) for percent in percents]
        both += [np.count_nonzero(fine & coarse) for fine, coarse in pairwise(marked)]
        either += [np.count_nonzero(fine | coarse) for fine, coarse in pairwise(marked)]
        either += SPECKS * np.count_nonzero(seen)
    return shapes[np.argmax(both / np.maximum(either, 1) - MARGIN * np.arange(len(both)))]
