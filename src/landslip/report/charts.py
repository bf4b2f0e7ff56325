"""Small charts, laid out here and drawn by `chart.html`. A plain install has no Matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Points = list[tuple[float, float]]

CLASSES_IN_A_DECADE = 5
TAIL = -2.4
"""The exponent of the tail of complete inventories: Malamud et al. 2004, doi:10.1002/esp.1064."""

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Axis:
    """From 0 to 1, or over the powers of ten from `decades[0]` to `decades[1]`."""

    label: str
    decades: tuple[int, int] | None = None

    @classmethod
    def logarithmic(cls, label: str, values: NDArray[Any]) -> "Axis":
        return cls(label, (ceil(log10(values.min())) - 1, floor(log10(values.max())) + 1))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self.decades is None:
            return [(fifth / 5, f"{fifth / 5:g}") for fifth in range(6)]
        low, high = self.decades
        powers = range(low, high + 1, 1 + (high - low) // 9)
        return [((p - low) / (high - low), f"10{str(p).translate(_RAISED)}") for p in powers]

    def shares(self, values: ArrayLike) -> list[float]:
        """How far along it each value lies."""
        if self.decades is None:
            return np.asarray(values, float).tolist()
        return ((np.log10(values) - self.decades[0]) / np.ptp(self.decades)).tolist()


@dataclass(frozen=True)
class Chart:
    across: Axis
    up: Axis
    line: Points
    dots: Points
    notes: Sequence[str]
    """What each dot stands for."""
    dashed: bool = False
    marks: Sequence[tuple[float, float, str]] = ()
    """Points that are ringed and named."""


def _placed(across: Axis, up: Axis, x: ArrayLike, y: ArrayLike) -> Points:
    return list(zip(across.shares(x), up.shares(y), strict=True))


def size_density(areas: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """For each logarithmic class with a landslide: its middle, count and probability density."""
    numbers, counts = np.unique(np.floor(CLASSES_IN_A_DECADE * np.log10(areas)), return_counts=True)
    low, high = (10 ** (edge / CLASSES_IN_A_DECADE) for edge in (numbers, numbers + 1))
    return np.sqrt(low * high), counts, counts / (high - low) / len(areas)


def frequency_area(areas: NDArray[Any], unit: str) -> Chart:
    """With the usual tail for a guide, laid through the class that holds the most area."""
    middles, counts, density = size_density(areas)
    across = Axis.logarithmic(f"Area ({unit})", middles)
    up = Axis.logarithmic(f"Probability density (per {unit})", density)
    anchor = np.argmax(middles * counts)
    ends = middles[anchor] * np.array([1 / 3, 10])
    guide = _placed(across, up, ends, density[anchor] * (ends / middles[anchor]) ** TAIL)
    notes = [f"{n:,} of about {area:,.0f} {unit}" for n, area in zip(counts, middles, strict=True)]
    return Chart(across, up, guide, _placed(across, up, middles, density), notes, dashed=True)


def precision_recall(curve: dict[str, Any]) -> Chart:
    across, up = Axis("Recall"), Axis("Precision")
    rows = [
        row
        for row in zip(curve["recall"], curve["precision"], curve["thresholds"], strict=True)
        if row[1] is not None
    ]
    marked = [row for row in rows if round(100 * row[2]) % 10 == 0]
    line, dots = ([row[:2] for row in own] for own in (rows, marked))
    names = {curve["scored_threshold"]: "scored", curve["best_threshold"]: "best"}
    marks = [(x, y, f"{own:g}, {names[own]}") for x, y, own in rows if own in names]
    return Chart(across, up, line, dots, [f"Threshold {row[2]:g}" for row in marked], marks=marks)
