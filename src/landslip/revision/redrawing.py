"""Another model's probability for a result, from its scenes of every date."""

from collections.abc import Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from landslip.detection.detector import Detector
from landslip.detection.mosaic import Mosaic
from landslip.detection.probability import NO_DATA, without_cloud
from landslip.imagery.box import Box, Shape
from landslip.imagery.resample import highest_near
from landslip.inventory.change import risen, slack_of
from landslip.inventory.landslides import Criteria
from landslip.inventory.reopening import as_mapped
from landslip.inventory.result import Result
from landslip.inventory.runs import Runs, pitch_of
from landslip.inventory.summary import SceneFacts, scenes_of
from landslip.pipeline.mosaicking import Mosaicker
from landslip.progress import Progress


class Redrawn:
    """Within a part of a result. A later date counts only where it shows a new scar."""

    def __init__(
        self, result: Result, detector: Detector, scratch: Path, progress: Progress, part: Box
    ) -> None:
        summary = result.summary
        self._result, self._slack = result, slack_of(result.grid, summary)
        self._percent = Criteria(threshold=summary["threshold"], min_area=0).percent
        self._epochs = [
            mosaic_of(result, list(own), detector, scratch / str(epoch), progress, part)
            for epoch, own in groupby(scenes_of(summary), lambda facts: facts.get("epoch", 0))
        ][::-1]
        self.later: list[Runs] = []
        """Where that was so, in the boxes that have been read."""

    def read(self, box: Box) -> NDArray[np.uint8]:
        """What was not seen stays so."""
        percents, *others = (without_cloud(epoch.view(box)) for epoch in self._epochs)
        changed = np.zeros(box.shape, bool)
        for now in others:
            most = highest_near(percents * (percents != NO_DATA), self._slack)
            scars = risen(most, now, self._percent) & (now != NO_DATA)
            near = highest_near(scars.view(np.uint8), self._slack).view(bool)
            percents, changed = overlaid(percents, now, near), changed | near
        self.later.append(Runs.of(changed, box, pitch_of(self._result.grid.shape[1])))
        was = self._result.probability.read(box)
        return np.where((was == NO_DATA) | (percents == NO_DATA), was, percents)


def overlaid(
    then: NDArray[np.uint8], now: NDArray[np.uint8], changed: NDArray[np.bool_]
) -> NDArray[np.uint8]:
    """The earlier percents, but for ground that they lack, or that has `changed` for the higher."""
    return np.where((then == NO_DATA) | changed & (now != NO_DATA) & (now > then), now, then)


def mosaic_of(
    result: Result,
    scenes: Sequence[SceneFacts],
    detector: Detector,
    scratch: Path,
    progress: Progress,
    part: Box,
) -> Mosaic:
    specs, shifts = [], []
    for facts in scenes:
        if source := result.source_of(facts):
            with closing(as_mapped(facts, source, detector.card.band_spec)) as scene:
                specs.append(scene.spec)
                shifts.append(facts.get("shift", (0, 0)))
    mapped, pitch = result.coverage.mapped, pitch_of(result.grid.shape[1])

    def wanted(box: Box) -> bool:
        return bool(len(mapped.within(box, pitch).ids))

    shape = working_shape_of(result.summary)
    return Mosaicker(detector, result.grid, scratch, progress, wanted, shape, part).run(
        specs, shifts
    )


def working_shape_of(summary: SceneFacts) -> Shape | None:
    """Scenes with no pixel size are all seen at the scale that the first was."""
    first = scenes_of(summary)[-1]
    return (first["working_height"], first["working_width"]) if "working_width" in first else None
