"""Which squares of ground to check next, from a result's probability alone."""

from typing import Any

import numpy as np
import scipy  # its spatial is slow to import, and is loaded only when first used
import shapely
from numpy.typing import NDArray

from landslip.adaptation.lessons import Shapes
from landslip.detection.probability import NO_DATA, Probability
from landslip.imagery.box import Box
from landslip.inventory.rasters import ProbabilityFile

SIDE = 128
SAMPLES = 8
"""A square is judged by this many of its pixels a side."""

DOUBT = 1.5
"""Log odds on each side of the threshold, within which a pixel is uncertain or a likely miss."""

LEAST_DOUBT = 0.005
"""What is granted to a square that is empty or full, since the model can be sure and wrong."""

WHOLE = 0.75
"""Squares with less mapped ground than this share of the fullest come last."""

SPREAD, ALIKE = 0.5, 0.25
"""The weight of position among a square's traits, and the distance within which they are alike."""

POOL = 1000
"""The squares that are drawn to choose from, and again to stand for the whole."""

Values = NDArray[np.float64]


def choose_squares(
    probability: Probability, threshold: float, checked: Shapes, count: int
) -> Shapes:
    """Up to `count` squares of mapped ground that is not yet checked, the most useful first.

    Polygons are in the probability's columns and rows. The squares lie on one lattice, and are
    cut at the edge. Any first few are a sample of the scene that leans to where it is in doubt.
    """
    percents = _sampled(probability)
    rows, columns = np.nonzero((percents != NO_DATA).any(axis=2))
    percents, corners = percents[rows, columns], SIDE * np.array([columns, rows])
    ends = np.minimum(corners + SIDE, np.reshape(probability.grid.shape[::-1], (2, 1)))
    squares = shapely.box(*corners, *ends)
    done = np.zeros(len(squares), bool)
    inner = shapely.STRtree(shapely.box(*corners + 0.25, *ends - 0.25))
    done[inner.query(np.asarray(checked, object), "intersects")[1]] = True
    if done.all():
        return squares[:0]

    mapped, above = percents != NO_DATA, _odds(percents) - _odds(100 * threshold)
    sure, marked, noticed = (
        np.mean(above >= least, axis=1, where=mapped) for least in (DOUBT, 0, -DOUBT)
    )
    size = mapped.mean(axis=1)
    worth = size * np.sqrt(LEAST_DOUBT + marked * (1 - marked) + noticed - sure)
    places = SPREAD * corners / max(np.ptp(corners, axis=1).max(), 1)
    traits = np.vstack([np.sqrt([sure, marked - sure, noticed - marked]), places]).T
    return squares[_herded(traits, worth, size < WHOLE * size[~done].max(), done, count)]


def _herded(
    traits: Values, worth: Values, last: NDArray[np.bool_], done: NDArray[np.bool_], count: int
) -> list[int]:
    """Kernel herding: each next square is of the kind that those so far have too little of."""

    def likeness(some: Any, others: Any) -> Values:
        apart = scipy.spatial.distance.cdist(traits[some], traits[others], "sqeuclidean")
        return np.exp(-apart / (2 * ALIKE**2))

    rng = np.random.default_rng(0)
    order = np.lexsort([rng.exponential(size=len(worth)) / worth, last])
    pool = order[~done[order]][: max(POOL, count)]
    whole = rng.choice(len(worth), POOL, p=worth / worth.sum())
    wanted = likeness(pool, whole).mean(axis=1) - 2 * last[pool]
    earlier = rng.permutation(np.flatnonzero(done))[:POOL]
    covered, chosen = likeness(pool, earlier).sum(axis=1), []
    for number in range(len(earlier), len(earlier) + min(count, len(pool))):
        best = np.argmax(wanted - covered / (number + 1))
        chosen.append(int(pool[best]))
        covered += likeness(pool, [pool[best]])[:, 0]
        wanted[best] = -np.inf
    return chosen


def _odds(percent: Any) -> NDArray[np.float32]:
    chance = np.clip(percent, 0.5, 99.5, dtype=np.float32)
    return np.log(chance / (100 - chance))


def _sampled(probability: Probability) -> NDArray[np.uint8]:
    """(rows, columns, pixels): some percents of each square of the lattice."""
    step, whole = SIDE // SAMPLES, probability.grid.box
    rows, columns = (-(-length // SIDE) for length in whole.shape)
    percents = np.full((rows * SAMPLES, columns * SAMPLES), NO_DATA, np.uint8)
    for tile in whole.tiles():
        if probability.blank(tile):
            continue
        shape = -(-tile.shape[0] // step), -(-tile.shape[1] // step)
        if isinstance(probability, ProbabilityFile):
            values = probability.read(tile, shape)
        else:
            values = probability.read(tile)[::step, ::step]
        percents[*Box.of(shape, tile.top // step, tile.left // step).within(whole)] = values
    by_square = percents.reshape(rows, SAMPLES, columns, SAMPLES).swapaxes(1, 2)
    return by_square.reshape(rows, columns, -1)
