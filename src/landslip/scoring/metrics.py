"""The metrics of both papers, from counts. A figure is None where it is undefined."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import isnan
from statistics import fmean
from typing import Any, NotRequired, TypedDict

import numpy as np

from landslip.inventory.landslides import Criteria
from landslip.scoring.counts import SIZES, UNITS, Counts


class ClassMetrics(TypedDict):
    iou: float | None
    precision: float | None
    recall: float | None
    f1: float | None


class Scores(TypedDict):
    """Figures pooled over pixels, but for `per_image`: the landslide class's mean over images."""

    pixels: dict[str, int]
    landslide: ClassMetrics
    background: ClassMetrics
    mean: ClassMetrics
    accuracy: float | None
    kappa: float | None
    per_image: ClassMetrics
    objects: dict[str, int]
    unmatched: dict[str, int]
    """The `false` and the `missed` objects, each by whether they lie mostly on the other side's."""
    sizes: list[dict[str, Any]]
    area: dict[str, float | None]
    curve: dict[str, Any] | None
    images: int
    unscored_pixels: int
    groups: dict[str, "Scores"]
    trained_on: NotRequired["Scores"]
    """Of the ground that the model was trained on, which all the other figures leave out."""
    match_iou: NotRequired[float]
    report: NotRequired[str]


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def class_metrics(hits: int, false_alarms: int, misses: int) -> ClassMetrics:
    return {
        "iou": _ratio(hits, hits + false_alarms + misses),
        "precision": _ratio(hits, hits + false_alarms),
        "recall": _ratio(hits, hits + misses),
        "f1": _ratio(2 * hits, 2 * hits + false_alarms + misses),
    }


def _mean(rows: Sequence[ClassMetrics], needed: int) -> ClassMetrics:
    """Each metric's mean over the rows that define it, if at least `needed` do."""

    def of(values: Iterable[float | None]) -> float | None:
        defined = [value for value in values if value is not None]
        return fmean(defined) if len(defined) >= needed else None

    return {
        "iou": of(row["iou"] for row in rows),
        "precision": of(row["precision"] for row in rows),
        "recall": of(row["recall"] for row in rows),
        "f1": of(row["f1"] for row in rows),
    }


def _by_size(total: Counts) -> list[dict[str, Any]]:
    """Recall in each class of size that has a true landslide."""
    rows = []
    for unit, classes in zip(UNITS, total.sizes.tolist(), strict=True):
        for least, below, (missed, found) in zip(SIZES, (*SIZES[1:], None), classes, strict=True):
            span = f"{least:,} to {below:,} {unit}" if below else f"{least:,} {unit} and more"
            if count := missed + found:
                bounds = {"label": span, "unit": unit, "from": least, "to": below}
                rows.append(bounds | {"landslides": count, "found": found, "recall": found / count})
    return rows


def _area(total: Counts) -> dict[str, float | None]:
    """The error goes by pixels where some image has no pixel size."""
    predicted, true = total.predicted_m2, total.true_m2
    if isnan(true):
        error = _ratio(total.fp - total.fn, total.tp + total.fn)
        return {"predicted_m2": None, "true_m2": None, "error": error}
    return {"predicted_m2": predicted, "true_m2": true, "error": _ratio(predicted - true, true)}


def _curve(total: Counts) -> dict[str, Any] | None:
    """By pixel, at each whole percent. None unless every image has a probability."""
    false, hits = np.cumsum(total.histogram[:, ::-1], axis=1)[:, ::-1].tolist()
    if not hits[0] or hits[0] + false[0] != total.scored:
        return None
    rows = [class_metrics(h, f, hits[0] - h) for h, f in zip(hits, false, strict=True)]
    gains = total.histogram[1] / hits[0]
    best = max(range(1, 101), key=lambda percent: (rows[percent]["iou"], -abs(percent - 50)))
    scored = total.thresholds[0] if len(set(total.thresholds)) == 1 else None
    at = Criteria(threshold=scored, min_area=0).percent if scored else None
    return {
        "thresholds": [percent / 100 for percent in range(101)],
        "precision": [row["precision"] for row in rows],
        "recall": [row["recall"] for row in rows],
        "average_precision": float(gains @ [row["precision"] or 0 for row in rows]),
        "best_threshold": best / 100,
        "best_iou": rows[best]["iou"],
        "scored_threshold": scored,
        "scored_iou": rows[at]["iou"] if at else None,
    }


def summarise(images: Sequence[tuple[str, Counts]]) -> Scores:
    """The scores of images, each given with its group, or with '' if it has none."""
    total = sum((counts for _, counts in images), Counts())
    tp, fp, fn, tn = total.tp, total.fp, total.fn, total.tn
    pixels = tp + fp + fn + tn
    chance = (tp + fp) * (tp + fn) + (tn + fn) * (tn + fp)
    landslide, background = class_metrics(tp, fp, fn), class_metrics(tn, fn, fp)
    groups = defaultdict(list)
    for group, counts in images:
        if group:
            groups[group].append(("", counts))
    return {
        "pixels": {"tp": tp, "fp": fp, "fn": fn, "tn": tn},
        "landslide": landslide,
        "background": background,
        "mean": _mean([landslide, background], needed=2),
        "accuracy": _ratio(tp + tn, pixels),
        "kappa": _ratio(pixels * (tp + tn) - chance, pixels**2 - chance),
        "per_image": _mean([class_metrics(c.tp, c.fp, c.fn) for _, c in images], needed=1),
        "objects": {
            key: getattr(total, key) for key in ("found", "missed", "false", "split", "merged")
        },
        "unmatched": {
            "false_alarms": total.false - total.on_landslides,
            "on_landslides": total.on_landslides,
            "missed_outright": total.missed - total.mostly_mapped,
            "mostly_mapped": total.mostly_mapped,
        },
        "sizes": _by_size(total),
        "area": _area(total),
        "curve": _curve(total),
        "images": len(images),
        "unscored_pixels": total.unscored,
        "groups": {group: summarise(members) for group, members in sorted(groups.items())},
    }
