"""A scene's probability on its own grid, put together from stored blocks a box at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil
from typing import Protocol

import numpy as np
import scipy  # its ndimage is slow to import, and is loaded only when first used
from numpy.typing import NDArray

from landslip.detection.fusion import CERTAIN, THUMBNAIL_SIDE, UNSEEN, Fused, thumbnail_step
from landslip.detection.store import Store
from landslip.detection.windows import Block
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.resample import resample
from landslip.imagery.scene import Image, Scene

NO_DATA = 255
CLOUD = 254
"""In place of `NO_DATA`, while the two are still told apart. No result stores it."""

CLOUD_PERCENT = 50
_PERCENT = CERTAIN // 100


class Probability(Protocol):
    """Whole percents on a grid, with `NO_DATA` where nothing was seen."""

    grid: Grid

    def read(self, box: Box) -> NDArray[np.uint8]: ...

    def blank(self, box: Box) -> bool:
        """True only where the box has no data, and only where that is cheap to tell."""
        ...


class View(Protocol):
    """A probability that tells cloud, as `CLOUD`, from other ground that was not seen."""

    grid: Grid

    def view(self, box: Box) -> NDArray[np.uint8]: ...

    def blank(self, box: Box) -> bool: ...


def without_cloud(view: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A view's percents as they are stored, in place."""
    if view.max() >= CLOUD:
        view[view == CLOUD] = NO_DATA
    return view


class FusedProbability:
    """With `clouds`, what the model or the product takes for cloud is no data."""

    def __init__(
        self,
        scene: Scene,
        working_shape: Shape,
        blocks: Sequence[Block],
        store: Store,
        blur: float,
        clouds: bool = False,
    ) -> None:
        self.grid = scene.grid
        self.working_shape = working_shape
        self._scene, self._blocks, self._store, self._blur = scene, blocks, store, blur
        self._boxes = np.array([block.box for block in blocks])
        self._clouds = clouds

    def read(self, box: Box) -> NDArray[np.uint8]:
        return without_cloud(self.view(box))

    def _may_be_cloudy(self, box: Box) -> bool:
        """Whether the blocks' highest sums for cloud there could add up to enough."""
        under, highest = self._working_box(box), 0
        for block, fused in self._parts(under) if self._clouds else ():
            part = fused.sums[1:, *block.box.overlap(under).within(block.box)]
            highest += int(part.max(initial=0))
        return highest >= (CLOUD_PERCENT - 1) * _PERCENT

    def view(self, box: Box) -> NDArray[np.uint8]:
        outputs = 1 + self._may_be_cloudy(box)
        if self.working_shape != self.grid.shape or self._blur:
            # No data must not dilute its neighbours, so its share is divided out again.
            planes = partial(self._planes, outputs=outputs)
            *sums, seen = resample(planes, self.working_shape, self.grid.shape, box)
            valid = seen > 0
            if valid.any():
                valid &= self._scene.valid(box)
            seen = np.maximum(seen, 1e-12)
            percents = [(plane / seen / _PERCENT + 0.5).astype(np.uint8) for plane in sums]
        else:
            whole, valid = self._sums(box, outputs)
            whole += _PERCENT // 2
            whole //= _PERCENT
            percents = list(whole.astype(np.uint8))
        percent, cloud = percents[0], self._scene.cloud(box) if self._clouds else None
        if outputs > 1:
            found = percents[1] >= CLOUD_PERCENT
            cloud = found if cloud is None else cloud | found
        if cloud is not None:
            percent[cloud] = CLOUD
        if not valid.all():
            percent[~valid] = NO_DATA
        return percent

    def blank(self, box: Box) -> bool:
        return not any(self._parts(self._working_box(box)))

    def picture(self) -> NDArray[np.uint8]:
        """The scene for a person to see. A large one is not decoded again."""
        if min(max(self.grid.shape), max(self.working_shape)) < THUMBNAIL_SIDE // 2:
            return self._scene.picture(THUMBNAIL_SIDE // 2)
        step = thumbnail_step(self.working_shape)
        shape = -(-self.working_shape[0] // step), -(-self.working_shape[1] // step)
        planes = np.zeros((len(self._scene.spec.band_names) + 1, *shape), np.uint8)
        for block, fused in self._parts(Box.of(self.working_shape)):
            box = Box.of(fused.thumbnail.shape[1:], *(-(-start // step) for start in block.box[:2]))
            planes[:, *box.within(Box.of(shape))] = fused.thumbnail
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

    def _working_box(self, box: Box) -> Box:
        """The upright box of the working grid that bears on one of the scene's own."""
        under = box.rescaled(self.grid.shape, self.working_shape).grown(1 + ceil(4 * self._blur))
        return self._upright(under)

    def _sums(self, box: Box, outputs: int) -> tuple[NDArray[np.uint16], NDArray[np.bool_]]:
        box = self._upright(box)
        sums, valid = np.zeros((outputs, *box.shape), np.uint16), np.zeros(box.shape, bool)
        for block, fused in self._parts(box):
            shared = block.box.overlap(box)
            part, into = fused.sums[:outputs, *shared.within(block.box)], shared.within(box)
            if part[0].max() < UNSEEN:
                sums[: len(part), *into] += part
                valid[into] = True
            else:
                seen = part[0] != UNSEEN
                sums[: len(part), *into] += part * seen
                valid[into] |= seen
        return (sums[:, ::-1], valid[::-1]) if self.grid.south_up else (sums, valid)

    def _planes(self, box: Box, outputs: int) -> NDArray[np.float32]:
        """The sums and their validity on the working grid, all blurred if the model asks."""
        reach = ceil(4 * self._blur)
        wider = box.grown(reach).overlap(Box.of(self.working_shape))
        sums, valid = self._sums(wider, outputs)
        planes = np.concatenate([sums, valid[None]], dtype=np.float32)
        if self._blur:
            planes = scipy.ndimage.gaussian_filter(
                planes, self._blur, mode="constant", radius=reach, axes=(1, 2)
            )
        return planes[:, *box.within(wider)]
