"""A scene's probability on its own grid, put together from stored blocks a box at a time."""

from collections.abc import Sequence
from math import ceil
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from landslip.detection.fusion import CERTAIN, UNSEEN
from landslip.detection.store import Store
from landslip.detection.windows import Block
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.resample import resample
from landslip.imagery.scene import Scene

NO_DATA = 255
_PERCENT = CERTAIN // 100


class Probability(Protocol):
    """Whole percents on a grid, with `NO_DATA` where nothing was seen."""

    grid: Grid

    def read(self, box: Box) -> NDArray[np.uint8]: ...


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
            percent = ((whole + _PERCENT // 2) // _PERCENT).astype(np.uint8)
        percent[~valid] = NO_DATA
        return percent

    def _sums(self, box: Box) -> tuple[NDArray[np.uint16], NDArray[np.bool_]]:
        if self.grid.south_up:  # the blocks are upright
            box = box.flipped(self.working_shape[0])
        sums, valid = np.zeros(box.shape, np.uint16), np.zeros(box.shape, bool)
        tops, lefts, bottoms, rights = self._boxes.T
        near = (tops < box.bottom) & (box.top < bottoms) & (lefts < box.right) & (box.left < rights)
        for index in np.flatnonzero(near).tolist():
            block = self._blocks[index]
            shared = block.box.overlap(box)
            part = self._store.get(block, shared)
            if part is not None:
                seen = part != UNSEEN
                sums[shared.within(box)] += part * seen
                valid[shared.within(box)] |= seen
        return (sums[::-1], valid[::-1]) if self.grid.south_up else (sums, valid)

    def _planes(self, box: Box) -> NDArray[np.float32]:
        """The sums and their validity on the working grid, both blurred if the model asks."""
        reach = ceil(4 * self._blur)
        wider = box.grown(reach).overlap(Box.of(self.working_shape))
        planes = np.array(self._sums(wider), np.float32)
        if self._blur:
            planes = ndimage.gaussian_filter(
                planes, self._blur, mode="constant", radius=reach, axes=(1, 2)
            )
        return planes[:, *box.within(wider)]
