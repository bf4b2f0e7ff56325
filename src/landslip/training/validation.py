"""Judging a model on whole images, and picking its threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from landslip.datasets.folders import Example

PERCENTS = np.arange(20, 81)
"""A threshold further from a half than these fits the validation images, not the world."""

NEGLIGIBLE = 0.002

Histograms = NDArray[np.int64]
"""(n, 2, 101): how many background and landslide pixels have each percent."""


class Verdict(NamedTuple):
    iou: float
    threshold: float
    curve: NDArray[np.float64]
    """The IoU at each whole percent."""


def judge(examples: Sequence[Example], histograms: Histograms, threshold: float | None) -> Verdict:
    """The mean landslide IoU of the groups, at `threshold` or at the best.

    A group with no landslide has no IoU, so its false alarms are shared among the others, by their
    landslide area. Of thresholds within `NEGLIGIBLE` of the best, the nearest a half wins.
    """
    names, group = np.unique([example.group for example in examples], return_inverse=True)
    totals = np.zeros((len(names), 2, 101))
    np.add.at(totals, group, histograms)
    false_alarms, hits = totals[..., ::-1].cumsum(axis=2)[..., ::-1].transpose(1, 0, 2)
    truth = hits[:, :1]
    judged = truth[:, 0] > 0
    curve = np.zeros(101)
    if judged.any():
        false_alarms = false_alarms + false_alarms[~judged].sum(axis=0) * truth / truth.sum()
        curve = np.mean(hits[judged] / (truth + false_alarms)[judged], axis=0)
    if threshold is None:
        good = PERCENTS[curve[PERCENTS] >= curve[PERCENTS].max() - NEGLIGIBLE]
        threshold = int(good[np.abs(good - 50).argmin()]) / 100
    return Verdict(float(curve[round(threshold * 100)]), threshold, curve)
