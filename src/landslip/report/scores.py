"""`scores.html`: the figures of `score` or `evaluate`, and the maps of the worst images."""

from collections.abc import Sequence
from heapq import nlargest
from pathlib import Path
from typing import NamedTuple

from landslip.imagery.grid import Grid
from landslip.report.charts import precision_recall
from landslip.report.error_maps import KEY, Picture, error_map
from landslip.report.pages import write_page
from landslip.scoring.counts import Counts
from landslip.scoring.metrics import Scores

MOST_MAPS = 12


class Scored(NamedTuple):
    name: str
    agreement: Path
    grid: Grid
    counts: Counts
    picture: Picture | None


def write_scores_report(
    path: Path, title: str, scores: Scores, images: Sequence[Scored], commands: Sequence[str]
) -> None:
    """Each command applies the threshold that is written after it."""
    side = 2048 if len(images) == 1 else 512
    worst = nlargest(MOST_MAPS, images, key=lambda image: image.counts.fp + image.counts.fn)
    write_page(
        path,
        "scores.html",
        name=title,
        scores=scores,
        curve=precision_recall(scores["curve"]) if scores["curve"] else None,
        commands=commands,
        maps=[(own, error_map(own.agreement, own.grid, own.picture, side)) for own in worst],
        images=len(images),
        key=KEY,
    )
