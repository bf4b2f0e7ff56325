"""Judging a model on whole images, and picking its threshold."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from landslip.datasets.folders import Example
from landslip.detection.detector import Detector
from landslip.progress import Progress, silent
from landslip.scoring.evaluation import Case, over_cases

PERCENTS = np.arange(20, 81)
"""A threshold further from a half than these fits the validation images, not the world."""

NEGLIGIBLE = 0.002


class Verdict(NamedTuple):
    iou: float
    threshold: float


def validate(
    detector: Detector,
    examples: Sequence[Example],
    threshold: float | None,
    progress: Progress = silent,
) -> Verdict:
    """The mean landslide IoU of the groups that have landslides, at `threshold` or at the best.

    Of thresholds that are as good as the best to within `NEGLIGIBLE`, the nearest a half wins.
    """
    groups = defaultdict(lambda: np.zeros((2, 101), np.int64))  # type: ignore[var-annotated]
    histograms = over_cases(detector, examples, Case.histogram, progress)
    for example, histogram in zip(examples, histograms, strict=True):
        groups[example.group] += histogram
    curves = []
    for histogram in groups.values():
        false_alarms, hits = histogram[:, ::-1].cumsum(axis=1)[:, ::-1]
        if hits[0]:
            curves.append(hits / (hits[0] + false_alarms))
    ious = np.mean(curves or [np.zeros(101)], axis=0)
    if threshold is None:
        good = PERCENTS[ious[PERCENTS] >= ious[PERCENTS].max() - NEGLIGIBLE]
        threshold = int(good[np.abs(good - 50).argmin()]) / 100
    return Verdict(float(ious[round(threshold * 100)]), threshold)
