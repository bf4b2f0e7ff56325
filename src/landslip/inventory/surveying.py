"""Noting a result's coverage while its probability is stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.detection.mosaic import Mosaic
from landslip.detection.probability import CLOUD, NO_DATA, View, without_cloud
from landslip.imagery.box import Box
from landslip.imagery.extent import Extent, reach_of
from landslip.imagery.grid import Grid
from landslip.imagery.vector_paths import is_vector
from landslip.imagery.warping import Warp, cropped, frame
from landslip.inventory.coverage import (
    CLOUDY,
    EXCLUDED,
    MAPPED,
    UNIMAGED,
    Coverage,
    Key,
    Part,
    areal,
)
from landslip.inventory.rasterized import ground_of
from landslip.inventory.runs import NO_RUNS, Runs, pitch_of

FARTHEST = 500_000
"""Metres around a result within which its area of interest is followed. A projection ends there."""


class Surveyor:
    """Turns a view into percents as they are stored, a tile at a time and on any thread.

    With no area of interest, that is the frames of `grids`, or else the view's own.
    """

    def __init__(
        self,
        view: View,
        scenes: Sequence[str],
        aoi: Sequence[Path] = (),
        exclude: Sequence[Path] = (),
        grids: Sequence[Grid] = (),
    ) -> None:
        self._view, self._scenes, self._aoi, self._exclude = view, scenes, aoi, exclude
        self._extent = Extent(view.grid, aoi, exclude, Path("the imagery"))
        self._grids, self._pitch = grids, pitch_of(view.grid.shape[1])
        self._pieces: dict[Box, list[tuple[Key, Runs]]] = {}
        self._inside: dict[Box, Runs] = {}

    def read(self, box: Box) -> NDArray[np.uint8] | None:
        """None where there is no data."""
        if not self._extent.touches(box):
            return None
        wanted, excluded = self._extent.parts(box)
        self._pieces[box] = pieces = []
        if wanted is not None:
            self._inside[box] = self._runs(wanted, box)
        if excluded is not None:
            pieces.append(((EXCLUDED, None), self._runs(excluded, box)))
            wanted = ~excluded if wanted is None else wanted & ~excluded
        if self._view.blank(box):
            return None
        if isinstance(self._view, Mosaic):
            view, scenes = self._view.with_scenes(box)
            owners = Runs.of_values(scenes, box, self._pitch)
        else:
            view, owners = self._view.view(box), Runs.filling(box, self._pitch)
        if wanted is not None:
            view[~wanted] = NO_DATA
        states = {MAPPED: Runs.filling(box, self._pitch)}
        if view.max() >= CLOUD:
            states = {MAPPED: self._runs(view < CLOUD, box), CLOUDY: self._runs(view == CLOUD, box)}
        for scene in np.unique(owners.ids).tolist():
            own, name = owners.take(owners.ids == scene), self._scenes[scene - 1]
            pieces += [((state, name), runs & own) for state, runs in states.items()]
        return without_cloud(view)

    def coverage(self) -> Coverage:
        """Once every tile has been read."""
        grid = self._view.grid
        area = Runs.filling(grid.box, self._pitch)
        if self._aoi:
            area = Runs.joined([NO_RUNS, *self._inside.values()])
        elif self._grids:
            # The warp is true only to an eighth of a pixel, which must leave no sliver of no data.
            frames = [Warp.between(own, grid).footprint for own in self._grids]
            area = ground_of(shapely.buffer(frames, -0.25, join_style="mitre"), grid)
        pieces = (
            (key, runs & area if key[0] == EXCLUDED else runs)
            for box in sorted(self._pieces)
            for key, runs in self._pieces[box]
        )
        return Coverage.of(grid, pieces, area, self._beyond())

    def _runs(self, mask: NDArray[np.bool_], box: Box) -> Runs:
        return Runs.of(mask, box, self._pitch)

    def _beyond(self) -> list[Part]:
        """The area of interest's polygons, where they reach past the grid."""
        grid = self._view.grid
        aoi, exclude = (list(filter(is_vector, own)) for own in (self._aoi, self._exclude))
        if not aoi:
            return []
        margin = int(FARTHEST / min(grid.pixel_size)) if grid.crs and grid.pixel_size else 0
        wide = cropped(grid, grid.box.grown(margin))

        def outside(paths: list[Path]) -> Any:
            shape = shapely.transform(reach_of(paths, wide), lambda xy: xy - margin)
            return shapely.set_precision(shape, 1 / 64) - frame(grid.box)

        wanted, unwanted = outside(aoi), outside(exclude)
        return [
            Part(UNIMAGED, None, areal(wanted - unwanted)),
            Part(EXCLUDED, None, areal(wanted & unwanted)),
        ]
