"""`scores.html`: the figures of `score` or `evaluate`, and the maps of the worst images."""

from collections.abc import Sequence
from heapq import nlargest
from pathlib import Path

import numpy as np

from landslip.detection.probability import NO_DATA
from landslip.imagery.raster import open_raster
from landslip.imagery.values import shrunk
from landslip.report.charts import precision_recall
from landslip.report.pages import inline_palette, write_page
from landslip.scoring.agreement import OUTCOMES
from landslip.scoring.counts import Counts
from landslip.scoring.metrics import Scores

MOST_MAPS = 12
KEY = {"Neither": (246, 247, 248), **OUTCOMES, "Not scored": (190, 190, 190)}


def write_scores_report(
    path: Path, title: str, scores: Scores, images: Sequence[tuple[str, Path, Counts]]
) -> None:
    """Each image is its name, its map, and its counts."""
    maps = []
    for name, file, counts in nlargest(MOST_MAPS, images, key=lambda i: i[2].fp + i[2].fn):
        with open_raster(file) as dataset:
            shape = shrunk(dataset.shape, 2048 if len(images) == 1 else 512)
            outcomes = dataset.read(1, out_shape=shape)
        outcomes = np.where(outcomes == NO_DATA, len(KEY) - 1, outcomes)
        colours = [(*colour, 255) for colour in KEY.values()]
        maps.append((name, counts, inline_palette(outcomes, colours)))
    curve = precision_recall(scores["curve"]) if scores["curve"] else None
    write_page(
        path,
        "scores.html",
        name=title,
        scores=scores,
        curve=curve,
        maps=maps,
        images=len(images),
        key=KEY,
    )
