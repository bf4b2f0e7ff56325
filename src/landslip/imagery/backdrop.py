"""The imagery of several scenes on one grid, for a person to see."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.scene import GREY, Image, Scene
from landslip.imagery.values import shrunk
from landslip.imagery.warping import Warp, frame

MOST_OPEN = 8


class Piece(NamedTuple):
    scene: Scene
    warp: Warp
    ground: Callable[[Box, Shape], NDArray[np.bool_]] | None = None
    """What was mapped from it, in a box of the common grid at a shape."""


class Backdrop:
    """A place shows the scene that it was mapped from, and else the first that has data there."""

    def __init__(self, grid: Grid, pieces: Sequence[Piece]) -> None:
        self.grid, self._pieces = grid, pieces
        self._tree = shapely.STRtree([piece.warp.footprint for piece in pieces])
        self._open: list[Scene] = []
        self._opening = threading.Lock()

    def read(self, box: Box, shape: Shape) -> Image:
        """Red, green and blue of a box of the grid, as it would be if it had `shape`."""
        pixels, valid = np.zeros((3, *box.shape), np.uint8), np.zeros(box.shape, bool)
        whole = box.rescaled(shape, self.grid.shape)
        for at in np.sort(self._tree.query(frame(whole))).tolist():
            piece = self._pieces[at]
            near = piece.warp.over(piece.warp.source.box).rescaled(self.grid.shape, shape)
            if (part := near.overlap(box)).empty:
                continue
            into = part.within(box)
            wanted = ~valid[into]
            if piece.ground and not wanted.all():
                wanted |= piece.ground(part, shape)
            if wanted.any() and (image := seen_through(piece.warp, self._use(piece), part, shape)):
                wanted &= image.valid
                np.copyto(pixels[:, *into], image.pixels, where=wanted)
                valid[into] |= wanted
        return Image(pixels, valid)

    def picture(self, longest: int, box: Box | None = None) -> NDArray[np.uint8]:
        """The grid or a part, at most `longest` pixels a side: (rows, columns, 3)."""
        box = box or self.grid.box
        shape = shrunk(self.grid.shape, max(self.grid.shape) // -(-max(box.shape) // longest))
        pixels, valid = self.read(box.rescaled(self.grid.shape, shape), shape)
        pixels[:, ~valid] = GREY
        return np.dstack(list(pixels))

    def close(self) -> None:
        for piece in self._pieces:
            piece.scene.close()

    def _use(self, piece: Piece) -> Scene:
        """A scene opens its files again when it is next read."""
        with self._opening:
            self._open = [*(scene for scene in self._open if scene is not piece.scene), piece.scene]
            if len(self._open) > MOST_OPEN:
                self._open.pop(0).close()
        return piece.scene


def seen_through(warp: Warp, scene: Scene, box: Box, shape: Shape) -> Image | None:
    """A scene's colours in a box of a warp's target at `shape`, or None if it lies elsewhere."""
    own = scene.grid.shape
    if own == warp.target.shape and warp.source.matches(warp.target):
        own = shape
    elif (ratio := warp.enlargement * shape[0] / warp.target.shape[0]) < 0.7:
        own = max(1, round(own[0] * ratio)), max(1, round(own[1] * ratio))

    def colours(part: Box) -> NDArray[np.uint8]:
        image = scene.read(part, own, context=0)
        return np.maximum(np.moveaxis(scene.shown(image), 2, 0), 1) * image.valid

    pixels = warp.rescaled(own, shape).read(colours, box, 0, smooth=True)
    return None if pixels is None else Image(pixels, pixels[0] > 0)
