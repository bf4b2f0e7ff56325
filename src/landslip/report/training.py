"""A training run's `report.html`: its curves, and the model's worst cases."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from landslip.model.card import Card
from landslip.report.figures import OUTCOMES
from landslip.report.pages import inline, inline_picture, write_page
from landslip.scoring.mistakes import Mistake

LINE, CHOSEN = "#1f6f8b", "#d1495b"


def write_training_report(
    path: Path,
    card: Card,
    history: Sequence[Mapping[str, Any]],
    by_threshold: NDArray[np.float64],
    mistakes: Sequence[Mistake],
) -> None:
    def over_steps(key: str) -> list[tuple[float, float]]:
        return [(row["step"], row[key]) for row in history if row[key] is not None]

    best = card.training["best_step"]
    thresholds = [(percent / 100, by_threshold[percent]) for percent in range(5, 96)]
    curves = {
        "Training loss": _curve(over_steps("loss"), "Step", None),
        "Validation IoU, and the step that was kept": _curve(
            over_steps("validation_iou"), "Step", best
        ),
        "Validation IoU, and the threshold that was picked": _curve(
            thresholds, "Threshold", card.threshold
        ),
    }
    palette = np.rint(255 * np.array(list(OUTCOMES.values()))).astype(np.uint8)
    cases = []
    for mistake in mistakes:
        picture, truth, percent = mistake.preview
        outcome = palette[2 * (percent >= round(100 * card.threshold)) + truth]
        cases.append((mistake, inline_picture(picture), inline_picture(outcome, "png")))
    write_page(
        path,
        "training.html",
        card=card,
        before=history[0]["validation_iou"] if history[0]["step"] == 0 else None,
        curves=curves,
        cases=cases,
        key=dict(zip(OUTCOMES, palette.tolist(), strict=True)),
    )


def _curve(points: Sequence[tuple[float, float]], across: str, chosen: float | None) -> str:
    figure = Figure((3.6, 2.6), layout="constrained")
    axes = figure.add_subplot(xlabel=across)
    axes.plot(*np.reshape(points, (-1, 2)).T, ".-" if len(points) < 50 else "-", color=LINE)
    if chosen is not None:
        axes.axvline(chosen, color=CHOSEN, linestyle=":")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e9eb")
    stored = io.BytesIO()
    figure.savefig(stored, format="svg")
    return inline(stored.getvalue(), "svg+xml")
