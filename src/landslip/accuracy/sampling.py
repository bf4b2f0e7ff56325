"""Drawing the points: most where a map errs, and some everywhere."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from landslip.accuracy.estimating import LEAST_IN_STRATUM
from landslip.detection.probability import NO_DATA, Probability
from landslip.imagery.box import Box
from landslip.imagery.resample import highest_near
from landslip.inventory.runs import Runs, pitch_of
from landslip.parallel import ordered_map

STRATA = "landslide", "near", "possible", "stable"
"""What is mapped; what is beside that, or of middling probability; what is a little farther, or has
any probability at all; and the rest."""

REACHES = 4, 12
"""Of the second and the third, in pixels as the network saw them."""

SHARES_OF_THRESHOLD = 0.4, 0.1
"""The probability from which ground is in the second and the third."""

EXPECTED = np.array([0.6, 0.25, 0.03, 0.002])
"""The share of each that is really landslide, roughly. It guides only where the points go."""

LEAST_SHARE = 0.08


class Sample(NamedTuple):
    """The points are in a random order, so the first of them are a random sample too."""

    columns: NDArray[np.float64]
    rows: NDArray[np.float64]
    strata: NDArray[Any]
    sizes: dict[str, float]
    """Of the strata, in square metres or else in pixels."""


def draw_sample(
    probability: Probability,
    landslides: Runs,
    percent: int,
    scale: float,
    count: int,
    seed: int,
    workers: int,
) -> Sample:
    """`scale` is the probability's pixels along one of the network's.

    Every pixel gets a random waiting time, shorter in proportion to its area, and those of a
    stratum that come first are its sample. A tile need only draw its own first few.
    """
    grid = probability.grid

    def candidates(box: Box) -> list[tuple[float, NDArray[np.float64]]]:
        if probability.blank(box):
            return [(0, np.empty((0, 3)))] * len(STRATA)
        rng = np.random.default_rng([seed, *box])
        centre = [(box.top + box.bottom) / 2], [(box.left + box.right) / 2]
        area = float(grid.pixel_area(*centre)[0]) if grid.measurable else 1
        strata, found = _strata(probability, landslides, percent, scale, box), []
        for stratum in range(len(STRATA)):
            pixels = np.flatnonzero(strata == stratum)
            some = rng.choice(pixels, min(count, len(pixels)), replace=False)
            times = np.cumsum(
                rng.exponential(size=len(some)) / (len(pixels) - np.arange(len(some)))
            )
            rows, columns = np.divmod(some, box.shape[1])
            found.append(
                (
                    area * len(pixels),
                    np.column_stack([times / area, columns + box.left, rows + box.top]),
                )
            )
        return found

    sizes, pools = np.zeros(len(STRATA)), [np.empty((0, 3))] * len(STRATA)
    for tile in ordered_map(candidates, grid.box.tiles(), workers):
        for stratum, (size, some) in enumerate(tile):
            pool = np.concatenate([pools[stratum], some])
            sizes[stratum], pools[stratum] = (
                sizes[stratum] + size,
                pool[np.argsort(pool[:, 0])[:count]],
            )
    counts = allocate(sizes, np.array(list(map(len, pools))), count)
    points = np.concatenate([pool[:own] for pool, own in zip(pools, counts, strict=True)])
    order = np.random.default_rng(seed).permutation(len(points))
    _, columns, rows = (points[order] + 0.5).T
    named = {name: float(size) for name, size in zip(STRATA, sizes, strict=True) if size}
    return Sample(columns, rows, np.array(STRATA, object).repeat(counts)[order], named)


def allocate(sizes: NDArray[np.float64], most: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Neyman's allocation, after the least share for each stratum."""
    counts = np.minimum(most, max(LEAST_IN_STRATUM, int(LEAST_SHARE * count)))
    spreads = sizes * np.sqrt(EXPECTED * (1 - EXPECTED))
    for _ in range(min(count, most.sum()) - counts.sum()):
        counts[np.argmax(np.where(counts < most, spreads / (counts + 0.5), -1))] += 1
    return counts


def _strata(
    probability: Probability, landslides: Runs, percent: int, scale: float, box: Box
) -> NDArray[np.uint8]:
    """Each pixel's index in `STRATA`, or `NO_DATA`."""
    grid, reaches = probability.grid, [round(reach * scale) for reach in REACHES]
    wide, pitch = box.grown(max(reaches)).overlap(grid.box), pitch_of(grid.shape[1])
    mapped, values = landslides.within(wide, pitch).mask(wide, pitch), probability.read(box)
    strata = np.full(box.shape, len(STRATA) - 1, np.uint8)
    for reach, share in zip(reaches, SHARES_OF_THRESHOLD, strict=True):
        near = highest_near(mapped.astype(np.uint8), reach)[box.within(wide)] > 0
        strata -= near | (values >= max(1, share * percent))
    strata[mapped[box.within(wide)]] = 0
    strata[values == NO_DATA] = NO_DATA
    return strata
