"""A scene's probability on its own grid, put together from stored blocks a box at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import Protocol

import numpy as np
import scipy  # its ndimage is slow to import, and is loaded only when first used
from affine import Affine
from numpy.typing import NDArray

from landslip.detection.fusion import CERTAIN, GLIMPSE_SIDE, UNSEEN, Fused, glimpse_step
from landslip.detection.store import Store
from landslip.detection.windows import Block
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.resample import resample
from landslip.imagery.scene import Image, Scene

NO_DATA = 255
_PERCENT = CERTAIN // 100


class Probability(Protocol):
    """Whole percents on a grid, with `NO_DATA` where nothing was seen."""

    grid: Grid

    def read(self, box: Box) -> NDArray[np.uint8]: ...

    def blank(self, box: Box) -> bool:
        """True only where the box has no data, and only where that is cheap to tell."""
        ...


class Cropped:
    """A box of a probability, on a grid of its own."""

    def __init__(self, whole: Probability, box: Box) -> None:
        self._whole, self._corner = whole, (box.top, box.left)
        transform = whole.grid.transform @ Affine.translation(box.left, box.top)
        self.grid = replace(whole.grid, shape=box.shape, transform=transform)

    def read(self, box: Box) -> NDArray[np.uint8]:
        return self._whole.read(box.moved(*self._corner))

    def blank(self, box: Box) -> bool:
        return self._whole.blank(box.moved(*self._corner))


class FusedProbability:
    def __init__(
        self, scene: Scene, working_shape: Shape, blocks: Sequence[Block], store: Store, blur: float
    ) -> None:
        self.grid = scene.grid
        self.working_shape = working_shape
        self._scene, self._blocks, self._store, self._blur = scene, blocks, store, blur
        self._boxes = np.array([block.box for block in blocks])

    def read(self, box: Box) -> NDArray[np.uint8]:
        resampled = self.working_shape != self.grid.shape
        if resampled or self._blur:
            # No data must not dilute its neighbours, so its share is divided out again.
            sums, seen = resample(self._planes, self.working_shape, self.grid.shape, box)
            valid = seen > 0
            if valid.any():
                valid &= self._scene.valid(box)
            percent = (sums / np.maximum(seen, 1e-12) / _PERCENT + 0.5).astype(np.uint8)
        else:
            whole, valid = self._sums(box)
            whole += _PERCENT // 2
            whole //= _PERCENT
            percent = whole.astype(np.uint8)
        if not valid.all():
            percent[~valid] = NO_DATA
        return percent

    def blank(self, box: Box) -> bool:
        under = box.rescaled(self.grid.shape, self.working_shape).grown(1 + ceil(4 * self._blur))
        return not any(self._parts(self._upright(under)))

    def picture(self) -> NDArray[np.uint8]:
        """The scene for a person to see. A large one is not decoded again."""
        if min(max(self.grid.shape), max(self.working_shape)) < GLIMPSE_SIDE // 2:
            return self._scene.picture(GLIMPSE_SIDE // 2)
        step = glimpse_step(self.working_shape)
        shape = -(-self.working_shape[0] // step), -(-self.working_shape[1] // step)
        planes = np.zeros((len(self._scene.bands) + 1, *shape), np.uint8)
        for block, fused in self._parts(Box.of(self.working_shape)):
            box = Box.of(fused.glimpse.shape[1:], *(-(-start // step) for start in block.box[:2]))
            planes[:, *box.within(Box.of(shape))] = fused.glimpse
        planes = planes[:, ::-1] if self.grid.south_up else planes
        return self._scene.shown(Image(planes[:-1], planes[-1] > 0))

    def _upright(self, box: Box) -> Box:
        return box.flipped(self.working_shape[0]) if self.grid.south_up else box

    def _parts(self, box: Box) -> Iterator[tuple[Block, Fused]]:
        """The blocks with data that reach into an upright box of the working grid."""
        tops, lefts, bottoms, rights = self._boxes.T
        near = (tops < box.bottom) & (box.top < bottoms) & (lefts < box.right) & (box.left < rights)
        for index in np.flatnonzero(near).tolist():
            if (fused := self._store[self._blocks[index]]) is not None:
                yield self._blocks[index], fused

    def _sums(self, box: Box) -> tuple[NDArray[np.uint16], NDArray[np.bool_]]:
        box = self._upright(box)
        sums, valid = np.zeros(box.shape, np.uint16), np.zeros(box.shape, bool)
        for block, fused in self._parts(box):
            shared = block.box.overlap(box)
            part, into = fused.sums[shared.within(block.box)], shared.within(box)
            if part.max() < UNSEEN:
                sums[into] += part
                valid[into] = True
            else:
                seen = part != UNSEEN
                sums[into] += part * seen
                valid[into] |= seen
        return (sums[::-1], valid[::-1]) if self.grid.south_up else (sums, valid)

    def _planes(self, box: Box) -> NDArray[np.float32]:
        """The sums and their validity on the working grid, both blurred if the model asks."""
        reach = ceil(4 * self._blur)
        wider = box.grown(reach).overlap(Box.of(self.working_shape))
        planes = np.array(self._sums(wider), np.float32)
        if self._blur:
            planes = scipy.ndimage.gaussian_filter(
                planes, self._blur, mode="constant", radius=reach, axes=(1, 2)
            )
        return planes[:, *box.within(wider)]
