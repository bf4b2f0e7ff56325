"""Storing a view as a probability. A tile is compressed, surveyed and labelled where it is made."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from landslip.detection.detector import Detector
from landslip.detection.probability import View
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.inventory.cog import Compressed, compress
from landslip.inventory.components import Joiner, Labelled, label
from landslip.inventory.coverage import Coverage
from landslip.inventory.landslides import Criteria
from landslip.inventory.rasters import Grounds, write_probability
from landslip.inventory.runs import pitch_of
from landslip.inventory.surveying import Surveyed, survey
from landslip.parallel import ordered_map
from landslip.progress import Progress, tracked


class Saved(NamedTuple):
    coverage: Coverage
    joiner: Joiner


def save_view(
    path: Path,
    view: View,
    scenes: Sequence[str],
    cover: Callable[[list[Surveyed]], Coverage],
    criteria: Criteria,
    tag: dict[str, Any],
    detector: Detector,
    progress: Progress,
) -> Saved:
    boxes, surveyed, joiner = view.grid.box.tiles(), [], Joiner(view.grid.shape)

    def compressed() -> Iterator[Compressed]:
        made = detector.over(view, partial(_tile, scenes, criteria), boxes)
        for stored, noted, labelled in tracked(made, len(boxes), "Saving", progress):
            surveyed.append(noted)
            joiner.add(stored.box, labelled)
            yield stored

    coverage = cache(partial(cover, surveyed))
    write_probability(path, view.grid, compressed(), tag, lambda: {"coverage": coverage()})
    return Saved(coverage(), joiner)


def _tile(
    scenes: Sequence[str], criteria: Criteria, view: View, box: Box
) -> tuple[Compressed, Surveyed, Labelled]:
    percent, noted = survey(view, scenes, box)
    tile = None if percent is None else criteria.marking(percent)
    return compress(box, percent), noted, label(tile, box, pitch_of(view.grid.shape[1]))


def save(
    path: Path,
    grid: Grid,
    read: Callable[[Box], Any],
    tag: dict[str, Any],
    workers: int,
    progress: Progress,
    grounds: Grounds = dict,
) -> None:
    """`read` gives a tile's percents, or None if it has no data."""
    boxes = grid.box.tiles()
    tiles = ordered_map(lambda box: compress(box, read(box)), boxes, workers)
    write_probability(path, grid, tracked(tiles, len(boxes), "Saving", progress), tag, grounds)
