"""Labelled images on a model's working grid, read by box."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from landslip.datasets.folders import Example
from landslip.datasets.labels import Labels, open_labels
from landslip.errors import DatasetError
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.resample import resample
from landslip.imagery.scene import Scene
from landslip.progress import Progress, tracked
from landslip.training.losses import IGNORE

CACHE_BYTES = 1 << 30
"""Images are kept decoded up to this much in all. The rest are read from disk each time."""

OPEN_AT_ONCE = 32

Planes = NDArray[np.uint8]
"""An image's bands, and then its labels as one more plane: 0, 1 or `IGNORE`."""


class Sample:
    """One example. `landslide` and `known` count its labelled pixels on the working grid."""

    def __init__(
        self, example: Example, bands: tuple[str, ...], shape: Callable[[Grid], Shape], room: int
    ) -> None:
        self.example = example
        self._bands = bands
        self.shape = shape(_opened(example, bands)[0].grid)
        self._whole: Planes | None = None
        self.bytes = 0
        size = (len(bands) + 1) * self.shape[0] * self.shape[1]
        if size <= room:
            self._whole, self.bytes = self.read(Box.of(self.shape)), size
        self.landslide = self.known = 0
        for box in Box.of(self.shape).tiles():
            labels = self.labels(box)
            self.landslide += int(np.count_nonzero(labels == 1))
            self.known += int(np.count_nonzero(labels != IGNORE))

    def read(self, box: Box) -> Planes:
        """A box that lies within the working grid."""
        if self._whole is not None:
            return self._whole[:, box.top : box.bottom, box.left : box.right]
        scene, labels = _opened(self.example, self._bands)
        pixels, valid = scene.read(box, self.shape)
        landslide, known = resample(
            lambda part: np.array(labels.read(part)), scene.grid.shape, self.shape, box
        )
        classes = np.where(valid & (known >= 0.5), landslide >= known / 2, IGNORE)
        return np.concatenate([pixels, classes[None].astype(np.uint8)])

    def labels(self, box: Box) -> NDArray[np.uint8]:
        return self.read(box)[-1]

    def padded(self, box: Box) -> Planes:
        """A box that may run past the far edges, where it is mirrored and teaches nothing."""
        inside = box.overlap(Box.of(self.shape))
        rows, columns = np.subtract(box.shape, inside.shape)
        planes = np.pad(self.read(inside), [(0, 0), (0, rows), (0, columns)], mode="symmetric")
        planes[-1, inside.shape[0] :] = planes[-1, :, inside.shape[1] :] = IGNORE
        return planes


@lru_cache(OPEN_AT_ONCE)
def _opened(example: Example, bands: tuple[str, ...]) -> tuple[Scene, Labels]:
    scene = Scene(example.image, bands, example.reading)
    return scene, open_labels(example.labels, scene.grid, example.coding)


def load_samples(
    examples: Sequence[Example],
    bands: tuple[str, ...],
    shape: Callable[[Grid], Shape],
    progress: Progress,
) -> list[Sample]:
    """Those examples that have a labelled pixel, each resampled to the `shape` of its grid."""
    _opened.cache_clear()  # the files may have changed since an earlier run in this process
    samples, room = [], CACHE_BYTES
    for example in tracked(examples, len(examples), "Reading", progress):
        samples.append(Sample(example, bands, shape, min(room, CACHE_BYTES // 16)))
        room -= samples[-1].bytes
    if not any(sample.landslide for sample in samples):
        more = f" and the other {len(examples) - 1} label files" if len(examples) > 1 else ""
        raise DatasetError(
            f"There is no landslide in {examples[0].labels}{more}. "
            "Check that these are the labels, and that they cover the images."
        )
    return [sample for sample in samples if sample.known]


def pixel_size_range(
    examples: Sequence[Example], bands: Sequence[str]
) -> tuple[float, float] | None:
    """The finest and coarsest pixels in the data, or None if any image does not say."""
    sizes: list[float] = []
    for example in examples:
        with closing(Scene(example.image, bands, example.reading)) as scene:
            if scene.grid.pixel_size is None:
                return None
            sizes += scene.grid.pixel_size
    return min(sizes), max(sizes)
