"""The area, its interval, precision and recall, from judged points.

The strata are those of the map that was sampled. The map that is assessed may be a later one,
so precision and recall are ratios of estimated areas.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Z = 1.96

UNSEEN = 0.1

LEAST_IN_STRATUM = 5
"""Judged points. With fewer, a stratum's variance means nothing."""

SKIPS = 0.05
"""The share of points that may be left open, as those under shadow are."""


class Figures(NamedTuple):
    area: float
    error: float
    """The standard error."""
    low: float
    high: float
    precision: float | None
    recall: float | None


def usable(judged: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The judged points, as far down the list as nearly all are judged.

    The list is in a random order. Points that were picked from it, by eye or by stratum, are not.
    """
    skipped, numbers = np.cumsum(~judged), np.arange(1, len(judged) + 1)
    return judged & (numbers <= numbers[skipped <= SKIPS * numbers].max(initial=0))


def estimate(
    sizes: Mapping[str, float],
    strata: NDArray[Any],
    truth: NDArray[np.bool_],
    mapped: NDArray[np.bool_],
) -> Figures:
    """The stratified estimate of the area, and 1.96 standard errors to each side.

    A stratum whose points all agree would add nothing to that, though it can hardly be pure. It
    adds the variance of `UNSEEN` points, on the one side that it can err to.
    """
    weights, members = np.array(list(sizes.values())), [strata == name for name in sizes]
    counts = np.sum(members, axis=1)

    def shares(points: NDArray[np.bool_]) -> NDArray[np.float64]:
        return np.sum(members & points, axis=1) / counts

    real = shares(truth)
    area, drawn, both = (float(weights @ shares(own)) for own in (truth, mapped, truth & mapped))
    error = float(np.sqrt(weights**2 @ (real * (1 - real) / np.maximum(counts - 1, 1))))
    unseen = (UNSEEN if area else (3 / Z) ** 2) * (weights / counts) ** 2  # 3: the rule of three
    below, above = (Z * float(np.sqrt(error**2 + unseen[real == pure].sum())) for pure in (1, 0))
    return Figures(
        area,
        error,
        max(area - below, 0),
        min(area + above, float(weights.sum())),
        both / drawn if drawn else None,
        both / area if area else None,
    )
