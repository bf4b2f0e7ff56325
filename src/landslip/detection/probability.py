"""A scene's probability on its own grid, put together from stored blocks a box at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any, Protocol

import numpy as np
import scipy  # its ndimage is slow to import, and is loaded only when first used
from numpy.typing import NDArray
from scipy.sparse import csr_array

from landslip.detection.engine import SUREST
from landslip.detection.fusion import CERTAIN, THUMBNAIL_SIDE, Fused, thumbnail_step
from landslip.detection.store import Store
from landslip.detection.windows import Block, Windows
from landslip.imagery.box import Box
from landslip.imagery.extent import Extent
from landslip.imagery.grid import Grid
from landslip.imagery.resample import resample, weights_along
from landslip.imagery.scene import Image, Scene

NO_DATA = 255
CLOUD = 254
"""In place of `NO_DATA`, while the two are still told apart. No result stores it."""

CLOUD_PERCENT = 50
RIM = 4
"""A scene's pixels beside its cloud and its gaps. They are hazy, dimmed or seen without context."""

Planes = tuple[NDArray[np.uint8], NDArray[np.bool_] | None]
"""Percents, and where the model finds cloud, if anywhere."""

_PERCENT = CERTAIN // 100
_UNDER_A_PERCENT = -2.7
"""Half the log odds below which a probability rounds to nothing."""
_STRIP = 64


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
    extent: Extent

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
        windows: Windows,
        blocks: Sequence[Block],
        store: Store,
        blur: float,
        clouds: bool = False,
    ) -> None:
        self.grid, self.extent, self.working_shape = scene.grid, scene.extent, windows.shape
        self.scene, self._windows, self._blocks, self._store = scene, windows, blocks, store
        self._boxes = np.array([block.box for block in blocks]).reshape(-1, 4)
        self._blur, self._clouds = blur, clouds

    def for_box(self, box: Box) -> Callable[[Scene], "FusedProbability"]:
        """What makes one that can give a box and its rim, wherever the scene can be opened."""
        near = self._parts(self._working_box(box.grown(RIM)))
        store = {block: fused._replace(thumbnail=fused.thumbnail[:0]) for block, fused in near}
        own = {"windows": self._windows, "blur": self._blur, "clouds": self._clouds}
        return partial(FusedProbability, blocks=list(store), store=store, **own)  # type: ignore[arg-type]

    def read(self, box: Box) -> NDArray[np.uint8]:
        return without_cloud(self.view(box))

    def view(self, box: Box) -> NDArray[np.uint8]:
        if self._windows.stride > 1:
            percent, cloud = self._from_odds(box)
        else:
            percent, cloud = self._from_probabilities(box)
        for hidden in (cloud, self.scene.cloud(box) if self._clouds else None):
            if hidden is not None:
                percent[hidden] = CLOUD
        if (valid := self._valid(box)) is not None:
            percent[~valid] = NO_DATA
        return percent

    def blank(self, box: Box) -> bool:
        return not any(self._parts(self._working_box(box)))

    def picture(self) -> NDArray[np.uint8]:
        """The scene for a person to see. A large one is not decoded again."""
        if min(max(self.grid.shape), max(self.working_shape)) < THUMBNAIL_SIDE // 2:
            return self.scene.picture(THUMBNAIL_SIDE // 2)
        step = thumbnail_step(self.working_shape)
        shape = -(-self.working_shape[0] // step), -(-self.working_shape[1] // step)
        planes = np.zeros((len(self.scene.spec.band_names) + 1, *shape), np.uint8)
        for block, fused in self._parts(Box.of(self.working_shape)):
            box = Box.of(fused.thumbnail.shape[1:], *(-(-start // step) for start in block.box[:2]))
            planes[:, *box.within(Box.of(shape))] = fused.thumbnail
        planes = self._turned(planes)
        return self.scene.shown(Image(planes[:-1], planes[-1].view(bool)))

    def _from_odds(self, box: Box) -> Planes:
        """Bilinearly, from the cells straight to the scene's own pixels."""
        windows, box = self._windows, box.flipped(self.grid.shape[0]) if self.grid.south_up else box
        weights = []
        for at, axis in enumerate((windows.down, windows.across)):
            scale = axis.length / self.grid.shape[at]
            start = box[at] - axis.starts[0] / scale
            weights.append(
                weights_along(windows.cells.shape[at], scale / windows.stride, start, box.shape[at])
            )
        (by_row, top), (by_column, left) = weights
        cells = Box.of((by_row.shape[1], by_column.shape[1]), top, left)
        sums = self._sums(cells, 1 + self._clouds)
        halves = (sums * np.float32(1 / CERTAIN) - 0.5) * SUREST  # of the log odds

        percent, cloud = np.zeros(box.shape, np.uint8), None
        for rows, half in _enlarged(halves[0], by_row, by_column, _UNDER_A_PERCENT):
            np.tanh(half, out=half)
            half *= 50
            half += 50.5
            percent[rows] = half
        if self._clouds and halves[1].max() >= 0:
            cloud = np.zeros(box.shape, bool)
            for rows, half in _enlarged(halves[1], by_row, by_column, 0):
                cloud[rows] = half >= 0
        return self._turned(percent), None if cloud is None else self._turned(cloud)

    def _from_probabilities(self, box: Box) -> Planes:
        outputs = 1 + self._may_be_cloudy(box)
        if self.working_shape != self.grid.shape or self._blur:
            # No data must not dilute its neighbours, so its share is divided out again.
            planes = partial(self._planes, outputs=outputs)
            *sums, seen = resample(planes, self.working_shape, self.grid.shape, box)
            seen = np.maximum(seen, 1e-12)
            percents = [(plane / seen / _PERCENT + 0.5).astype(np.uint8) for plane in sums]
        else:
            whole = self._turned(self._sums(self._upright(box), outputs))
            whole += _PERCENT // 2
            whole //= _PERCENT
            percents = list(whole.astype(np.uint8))
        return percents[0], percents[1] >= CLOUD_PERCENT if outputs > 1 else None

    def _may_be_cloudy(self, box: Box) -> bool:
        """Whether the blocks' highest sums for cloud there could add up to enough."""
        under, highest = self._working_box(box), 0
        for block, fused in self._parts(under) if self._clouds else ():
            part = fused.sums[1:, *block.box.overlap(under).within(block.box)]
            highest += int(part.max(initial=0))
        return highest >= (CLOUD_PERCENT - 1) * _PERCENT

    def _valid(self, box: Box) -> NDArray[np.bool_] | None:
        """None if all is."""
        if self.working_shape != self.grid.shape:
            valid = np.zeros(box.shape, bool) if self.blank(box) else self.scene.valid(box)
        else:
            valid = self._turned(self._seen(self._upright(box)))
        return None if valid.all() else valid

    def _upright(self, box: Box) -> Box:
        return box.flipped(self.working_shape[0]) if self.grid.south_up else box

    def _turned(self, upright: NDArray[Any]) -> NDArray[Any]:
        return upright[..., ::-1, :] if self.grid.south_up else upright

    def _parts(self, box: Box) -> Iterator[tuple[Block, Fused]]:
        """The blocks with data that reach into an upright box of the working grid."""
        tops, lefts, bottoms, rights = self._boxes.T
        near = (tops < box.bottom) & (box.top < bottoms) & (lefts < box.right) & (box.left < rights)
        for index in np.flatnonzero(near).tolist():
            if (fused := self._store[self._blocks[index]]) is not None:
                yield self._blocks[index], fused

    def _working_box(self, box: Box) -> Box:
        """The upright box of the working grid that bears on one of the scene's own."""
        reach = 2 * self._windows.stride - 1 + ceil(4 * self._blur)
        return self._upright(box.rescaled(self.grid.shape, self.working_shape).grown(reach))

    def _sums(self, cells: Box, outputs: int) -> NDArray[np.uint16]:
        """In an upright box of the cells."""
        windows, sums = self._windows, np.zeros((outputs, *cells.shape), np.uint16)
        box = cells
        if windows.stride > 1:
            box = Box(*(windows.stride * end for end in cells)).moved(
                windows.down.starts[0], windows.across.starts[0]
            )
        for block, fused in self._parts(box):
            own = windows.in_cells(block).box
            if not (shared := own.overlap(cells)).empty:
                part = fused.sums[:outputs, *shared.within(own)]
                sums[: len(part), *shared.within(cells)] += part
        return sums

    def _seen(self, box: Box) -> NDArray[np.bool_]:
        """In an upright box of the working grid."""
        seen = np.zeros(box.shape, bool)
        for block, fused in self._parts(box):
            shared = block.box.overlap(box)
            rows, columns = shared.within(block.box)
            own = np.unpackbits(fused.valid[rows], axis=1)[:, columns] if len(fused.valid) else True
            seen[shared.within(box)] = own
        return seen

    def _planes(self, box: Box, outputs: int) -> NDArray[np.float32]:
        """The sums and their validity on the working grid, all blurred if the model asks."""
        reach = ceil(4 * self._blur)
        wider = box.grown(reach).overlap(Box.of(self.working_shape))
        seen = self._seen(self._upright(wider))
        sums = self._sums(self._upright(wider), outputs) * seen
        planes = self._turned(np.concatenate([sums, seen[None]], dtype=np.float32))
        if self._blur:
            planes = scipy.ndimage.gaussian_filter(
                planes, self._blur, mode="constant", radius=reach, axes=(1, 2)
            )
        return planes[:, *box.within(wider)]


def _enlarged(
    plane: NDArray[np.float32], by_row: csr_array, by_column: csr_array, least: float
) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """In strips that fit the processor's cache, leaving out those that stay under `least`."""
    wide, highest = np.ascontiguousarray((by_column @ plane.T).T), plane.max(axis=1)
    for top in range(0, by_row.shape[0], _STRIP):
        own = by_row[top : top + _STRIP]
        if highest[own.indices].max() >= least:
            yield slice(top, top + _STRIP), own @ wide
