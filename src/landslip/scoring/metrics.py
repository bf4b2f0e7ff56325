"""The metrics of both papers, from counts. A figure is None where it is undefined."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import TypedDict

from landslip.scoring.counts import Counts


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
    images: int
    unscored_pixels: int
    groups: dict[str, "Scores"]


def _ratio(part: int, whole: int) -> float | None:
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
        "objects": {"found": total.found, "missed": total.missed, "false": total.false},
        "images": len(images),
        "unscored_pixels": total.unscored,
        "groups": {group: summarise(members) for group, members in sorted(groups.items())},
    }
