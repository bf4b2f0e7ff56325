"""One contrast stretch for a whole result, under which its scars can be judged."""

import numpy as np
from numpy.typing import NDArray

MIDDLE = 0.38
"""How bright ordinary ground is shown. Scars are brighter, and need the room above."""

LEAST_RANGE = 40
"""Even ground is not stretched until its noise looks like relief."""


def stretch_for(sample: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A table of 256 values for each band, from the mapped pixels (3, n).

    The bands share their white and their gamma, so colours stay. Half of the haze, by which one
    band's darkest is brighter than another's, is taken off.
    """
    values = np.arange(256)
    if not sample.size:
        return np.tile(values.astype(np.uint8), (3, 1))
    darkest = np.percentile(sample, 0.1, axis=1)[:, None]
    black = 0.8 * (darkest + darkest.min()) / 2
    brightest = np.percentile(sample.max(axis=0), 99.9)
    white = max(min(255, 1.15 * brightest), black.max() + LEAST_RANGE)
    median = np.median((sample - black) / (white - black)).clip(0.01, 0.99)
    gamma = np.clip(np.log(MIDDLE) / np.log(median), 0.45, 1)
    return np.rint(255 * ((values - black) / (white - black)).clip(0, 1) ** gamma).astype(np.uint8)
