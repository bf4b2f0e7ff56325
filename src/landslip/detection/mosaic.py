"""Several probabilities on one grid, each place from the first that saw it clearly."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.detection.probability import CLOUD, NO_DATA, RIM, View
from landslip.imagery.box import Box
from landslip.imagery.extent import Extent
from landslip.imagery.grid import Grid
from landslip.imagery.raster import Handles, unwritten
from landslip.imagery.resample import highest_near
from landslip.imagery.warping import Warp, box_around, frame
from landslip.options import ReadOptions

ENLARGED = 1.2
"""From here on, the nearest pixel would give outlines a staircase."""


ON_RIM = 128
"""In a layer, it is added to the percents within `RIM` of cloud or a gap."""


def as_layer(view: View, box: Box) -> NDArray[np.uint8]:
    wide = box.grown(RIM).overlap(view.grid.box)
    codes = view.view(wide)
    if codes.max() >= CLOUD:
        codes += ON_RIM * ((highest_near(codes.copy(), RIM) >= CLOUD) & (codes < CLOUD)).view(
            np.uint8
        )
    return np.ascontiguousarray(codes[box.within(wide)])


class Layer(NamedTuple):
    """One scene's stored view. Its file is open only while it is read, as there may be hundreds."""

    path: Path
    warp: Warp
    scene: int

    def view(self, box: Box) -> NDArray[np.uint8] | None:
        handles = Handles(self.path)
        try:
            with handles.borrow() as file:
                codes = self.warp.read(lambda b: file.read(window=b.window), box, NO_DATA)
                if codes is None or self.warp.enlargement < ENLARGED:
                    return None if codes is None else codes[0]

                def percents(part: Box) -> NDArray[np.uint8]:
                    stored = file.read(window=part.window)
                    return np.where(stored < CLOUD, stored % ON_RIM, NO_DATA)

                smooth = self.warp.read(percents, box, NO_DATA, smooth=True)
        finally:
            handles.close()
        assert smooth is not None
        return np.where((codes < CLOUD) & (smooth < CLOUD), smooth + (codes & ON_RIM), codes)[0]

    def blank(self, box: Box) -> bool:
        handles, part = Handles(self.path), self.warp.under(box)
        try:
            with handles.borrow() as file:
                return part.empty or unwritten(file, part)
        finally:
            handles.close()


class Mosaic:
    def __init__(
        self,
        grid: Grid,
        layers: Sequence[Layer],
        aoi: Sequence[Path] = (),
        exclude: Sequence[Path] = (),
    ) -> None:
        self.grid, self.layers = grid, layers
        self.extent = Extent(grid, aoi, exclude, Path("the imagery"))
        self._tree = shapely.STRtree([layer.warp.footprint for layer in layers])

    def within(self, options: ReadOptions) -> "Mosaic":
        return Mosaic(self.grid, self.layers, options.aoi, options.exclude)

    def view(self, box: Box) -> NDArray[np.uint8]:
        return self.with_scenes(box)[0]

    def with_scenes(self, box: Box) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
        """The view, and the scene that gave each pixel; for cloud, the first that showed cloud."""
        view, scenes = self._best(box)
        if view.max() >= ON_RIM:
            view[view < CLOUD] %= ON_RIM
        return view, scenes

    def _best(self, box: Box) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
        view, scenes = np.full(box.shape, NO_DATA, np.uint8), np.zeros(box.shape, np.uint16)
        for layer in self._near(box):
            part = box_around(layer.warp.footprint).overlap(box)
            so_far = view[part.within(box)]
            if part.empty or so_far.max() < ON_RIM or (own := layer.view(part)) is None:
                continue
            better = (own < so_far) & ((so_far >= CLOUD) | (own < ON_RIM) & (so_far >= ON_RIM))
            np.copyto(so_far, own, where=better)
            np.copyto(scenes[part.within(box)], layer.scene, where=better)
        return view, scenes

    def blank(self, box: Box) -> bool:
        return all(layer.blank(box) for layer in self._near(box))

    def covers(self, box: Box) -> bool:
        """Whether all of a box is seen clearly."""
        frames = shapely.union_all([layer.warp.footprint for layer in self._near(box)])
        return bool(frames.buffer(0.01).covers(frame(box))) and all(
            self._best(tile)[0].max() < ON_RIM for tile in box.tiles()
        )

    def _near(self, box: Box) -> list[Layer]:
        return [self.layers[at] for at in np.sort(self._tree.query(frame(box), "intersects"))]
