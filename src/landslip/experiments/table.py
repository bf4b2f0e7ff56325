"""An experiment's one table: every seed in the CSV, and means over seeds in the Markdown."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from landslip.experiments.trials import Outcome
from landslip.files import replacing

Row = dict[str, Any]

_METRICS = {"iou": "IoU", "precision": "P", "recall": "R", "f1": "F1"}
_PARTS = {
    "landslide": "Landslide {}",
    "background": "Background {}",
    "mean": "m{}",
    "per_image": "{} per image",
}
_HEADINGS = {
    **{f"{p}_{m}": form.format(name) for p, form in _PARTS.items() for m, name in _METRICS.items()},
    "accuracy": "Accuracy",
    "kappa": "Kappa",
}
_NOTE = (
    "F1 is Dice, and mF1 is mDice. Figures are pooled over pixels; those marked m are means of the "
    "two classes, and those per image are the landslide class's mean over images. ± is the "
    "standard deviation over seeds. Multiply-adds and time are for one input of the side "
    "under Window, even in a run on whole images, on {engine}"
    " (OpenVINO gives a window one thread). Validation also chose each run's best step."
)


def rows_of(outcomes: Sequence[Outcome]) -> list[Row]:
    rows = []
    for outcome in outcomes:
        run, recipe = outcome.trial
        for region, scores in outcome.scores.items():
            figures: dict[str, Any] = dict(scores)
            rows.append(
                {"run": run.name, "region": region, "seed": recipe.seed}
                | {f"{p}_{m}": figures[p][m] for p in _PARTS for m in _METRICS}
                | {key: figures[key] for key in ("accuracy", "kappa", "images")}
                | scores["pixels"]
                | outcome.cost
                | {"network": outcome.model.card.network, "model": str(outcome.model.path)}
            )
    return rows


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    def cell(value: object) -> object:
        """A spreadsheet would run a name that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value

    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(rows[0])
        writer.writerows(map(cell, row.values()) for row in rows)


def write_markdown(path: Path, title: str, rows: Sequence[Row]) -> None:
    seeds: dict[tuple[str, str], list[Row]] = defaultdict(list)
    regions = [row["region"] for row in rows]
    for row in sorted(rows, key=lambda row: regions.index(row["region"])):
        seeds[row["region"], row["run"]].append(row)
    costs = ["Parameters (M)", "Window", "Multiply-adds (G)", "Time (ms)", "Training (min)"]
    table = [["Region", "Run", *_HEADINGS.values(), *costs]]
    table.append(["---", "---", *["--:"] * (len(table[0]) - 2)])
    for (region, run), same in seeds.items():
        table.append(
            [
                _escaped(region),
                _escaped(run),
                *(_spread([row[key] for row in same]) for key in _HEADINGS),
                f"{same[0]['parameters'] / 1e6:.2f}",
                str(same[0]["window"]),
                f"{same[0]['multiply_adds'] / 1e9:.2f}",
                f"{fmean(row['window_ms'] for row in same):.1f}",
                f"{fmean(row['training_minutes'] for row in same):.1f}",
            ]
        )
    lines = [f"# {_escaped(title)}", "", *(f"| {' | '.join(cells)} |" for cells in table), ""]
    with replacing(path) as partial:
        note = _NOTE.format(engine=rows[0]["engine"])
        partial.write_text("\n".join([*lines, note, ""]), encoding="utf-8")


def _spread(values: Sequence[float | None]) -> str:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return "–"
    return f"{fmean(known):.4f}" + (f" ± {stdev(known):.4f}" if len(known) > 1 else "")


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", " ".join(text.split()))
