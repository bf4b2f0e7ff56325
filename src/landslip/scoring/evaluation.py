"""Running a model over labelled images, by the same path as `detect`."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from landslip.datasets.folders import Example
from landslip.datasets.labels import Labels, open_labels
from landslip.detection.detector import Detector
from landslip.detection.probability import NO_DATA, FusedProbability
from landslip.imagery.box import Box
from landslip.imagery.resample import resample
from landslip.imagery.scene import Scene
from landslip.inventory.components import Components, Tile
from landslip.inventory.landslides import Criteria, Landslides
from landslip.parallel import ordered_map
from landslip.progress import Progress, silent, tracked
from landslip.scoring.agreement import Agreement, histogram
from landslip.scoring.counts import Counts

T = TypeVar("T")


class Preview(NamedTuple):
    """A case at the size of a figure."""

    picture: NDArray[np.uint8]
    truth: NDArray[np.bool_]
    percent: NDArray[np.uint8]


@dataclass(frozen=True)
class Case:
    """A model's probability for a labelled scene."""

    example: Example
    scene: Scene
    probability: FusedProbability
    labels: Labels
    workers: int

    def agreement(self, criteria: Criteria) -> Agreement:
        grid = self.scene.grid
        predicted = Landslides.find(self.probability, criteria, self.workers).components
        truth = Components.find(lambda box: Tile(*self.labels.read(box)), grid.shape, self.workers)
        return Agreement(
            grid, predicted, truth, self.probability, self.workers, threshold=criteria.threshold
        )

    def counts(self, criteria: Criteria) -> Counts:
        return self.agreement(criteria).counts()

    def preview(self, longest: int, part: Box | None = None) -> Preview:
        """The whole case or a part, with no side much above `longest`."""
        whole = part or self.scene.grid.box

        def planes(box: Box) -> NDArray[np.uint8]:
            box = box.moved(whole.top, whole.left)
            percent = self.probability.read(box)
            return np.array([self.labels.read(box).landslide, percent]) * (percent != NO_DATA)

        pixels = self.scene.picture(longest, part)
        shape = pixels.shape[0], pixels.shape[1]
        truth, percent = resample(planes, whole.shape, shape, Box.of(shape))
        return Preview(pixels, truth >= 0.5, percent.round().astype(np.uint8))

    def histogram(self) -> NDArray[np.int64]:
        total = np.zeros((2, 101), np.int64)
        for box in filter(self.scene.extent.touches, self.scene.grid.box.tiles()):
            total += histogram(self.probability.read(box), *self.labels.read(box))
        return total


@contextmanager
def open_case(detector: Detector, example: Example) -> Iterator[Case]:
    with (
        closing(example.open(detector.card.band_spec)) as scene,
        closing(open_labels(example.labels, scene.grid, example.encoding)) as labels,
        tempfile.TemporaryDirectory(prefix="landslip-") as scratch,
    ):
        yield Case(
            example, scene, detector.run(scene, Path(scratch)).probability, labels, detector.workers
        )


def over_cases(
    detector: Detector,
    examples: Sequence[Example],
    measure: Callable[[Case], T],
    progress: Progress = silent,
) -> list[T]:
    """Measure every example. Many are shared out among the workers; a few share their blocks."""
    many = len(examples) >= 2 * detector.workers
    each = replace(detector, workers=1) if many else detector

    def work(example: Example) -> T:
        with open_case(each, example) as case:
            return measure(case)

    results = ordered_map(work, examples, detector.workers if many else 1)
    return list(tracked(results, len(examples), "Evaluating", progress))
