"""Noting a result's coverage while its probability is stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.detection.mosaic import Mosaic
from landslip.detection.probability import CLOUD, NO_DATA, View, without_cloud
from landslip.imagery.box import Box
from landslip.imagery.extent import reach_of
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
from landslip.options import ReadOptions

FARTHEST = 500_000
"""Metres around a result within which its area of interest is followed. A projection ends there."""


class Surveyed(NamedTuple):
    """What is noted of one tile."""

    pieces: list[tuple[Key, Runs]]
    inside: Runs = NO_RUNS
    """The area of interest, if one was given."""


def survey(
    view: View, scenes: Sequence[str], box: Box
) -> tuple[NDArray[np.uint8] | None, Surveyed]:
    """A tile's percents as they are stored, or None where it has no data, and its coverage."""
    if not view.extent.touches(box):
        return None, Surveyed([])
    pitch, (wanted, excluded) = pitch_of(view.grid.shape[1]), view.extent.parts(box)

    def runs(mask: NDArray[np.bool_]) -> Runs:
        return Runs.of(mask, box, pitch)

    noted = Surveyed([], NO_RUNS if wanted is None else runs(wanted))
    if excluded is not None:
        noted.pieces.append(((EXCLUDED, None), runs(excluded)))
        wanted = ~excluded if wanted is None else wanted & ~excluded
    if view.blank(box):
        return None, noted
    if isinstance(view, Mosaic):
        codes, which = view.with_scenes(box)
        owners = Runs.of_values(which, box, pitch)
    else:
        codes, owners = view.view(box), Runs.filling(box, pitch)
    if wanted is not None:
        codes[~wanted] = NO_DATA
    states = {MAPPED: Runs.filling(box, pitch)}
    if codes.max() >= CLOUD:
        states = {MAPPED: runs(codes < CLOUD), CLOUDY: runs(codes == CLOUD)}
    for scene in np.unique(owners.ids).tolist():
        own = owners.take(owners.ids == scene)
        noted.pieces.extend(
            ((state, scenes[scene - 1]), part & own) for state, part in states.items()
        )
    return without_cloud(codes), noted


def coverage_from(
    grid: Grid, tiles: Sequence[Surveyed], options: ReadOptions, grids: Sequence[Grid] = ()
) -> Coverage:
    """With no area of interest, that is the frames of `grids`, or else the grid's own."""
    area = Runs.filling(grid.box, pitch_of(grid.shape[1]))
    if options.aoi:
        area = Runs.joined([tile.inside for tile in tiles])
    elif grids:
        # The warp is true only to an eighth of a pixel, which must leave no sliver of no data.
        frames = [Warp.between(own, grid).footprint for own in grids]
        area = ground_of(shapely.buffer(frames, -0.25, join_style="mitre"), grid)
    pieces = (
        (key, runs & area if key[0] == EXCLUDED else runs)
        for tile in tiles
        for key, runs in tile.pieces
    )
    return Coverage.of(grid, pieces, area, _beyond(grid, options))


def _beyond(grid: Grid, options: ReadOptions) -> list[Part]:
    """The area of interest's polygons, where they reach past the grid."""
    aoi, exclude = (list(filter(is_vector, own)) for own in (options.aoi, options.exclude))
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
