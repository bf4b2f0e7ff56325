"""Hits, misses and false alarms over the image that they were mapped from."""

import io
from collections.abc import Callable
from contextlib import closing
from math import floor, log10
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.errors import OptionError
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.raster import open_raster
from landslip.imagery.scene import GREY, Scene
from landslip.imagery.values import shrunk
from landslip.imagery.warping import Warp
from landslip.inventory.result import open_result
from landslip.report.layers import as_thumbnail, lit
from landslip.report.pages import encoded, inline, inline_palette
from landslip.report.scene import kept_thumbnail, thumbnail_of
from landslip.scoring.agreement import OUTCOMES

Picture = Callable[[Grid, Box, int], bytes | None]
"""Gives a box of a grid as an upright JPEG, of about so many pixels at most; None if it cannot."""

KEY = {**OUTCOMES, "Not scored": (190, 190, 190)}
_COLOURS = [(0, 0, 0, 0), *((*colour, 190) for colour in KEY.values())]


class ErrorMap(NamedTuple):
    outcomes: str
    picture: str | None
    aspect: float
    """Width over height."""
    bar: tuple[str, float]
    """The scale bar's label, and its share of the width."""


def error_map(agreement: Path, grid: Grid, picture: Picture | None, side: int) -> ErrorMap:
    """Of the part that was scored."""
    with open_raster(agreement) as dataset:
        outcomes = dataset.read(1, out_shape=shrunk(grid.shape, side))
        box = _around(outcomes != NO_DATA).rescaled(outcomes.shape, grid.shape)
        if box != grid.box:
            outcomes = dataset.read(1, window=box.window, out_shape=shrunk(box.shape, side))
    outcomes[outcomes == NO_DATA] = len(KEY)
    down, across = grid.pixel_size or (1, 1)
    width, image = box.shape[1] * across, picture(grid, box, side) if picture else None
    return ErrorMap(
        inline_palette(outcomes[::-1] if grid.south_up else outcomes, _COLOURS),
        inline(image, "jpeg") if image else None,
        width / (box.shape[0] * down),
        _scale_bar(width, grid.measurable),
    )


def picture_in_result(folder: Path, grid: Grid, box: Box, side: int) -> bytes | None:
    """A `Picture`, from a result's own. The grid may be a reference's."""
    try:
        with open_result(folder) as result:
            own, kept = result.grid, kept_thumbnail(folder) or thumbnail_of(result)
    except OptionError:  # it has only polygons
        return None
    if not (own.crs and grid.crs) and not own.matches(grid):
        return None
    image = PIL.Image.open(io.BytesIO(lit(kept)[0]))
    planes = np.moveaxis(np.asarray(image)[:: -1 if own.south_up else 1], 2, 0)
    shape = shrunk(grid.shape, max(grid.shape) * side // max(box.shape))
    warp = Warp.between(own, grid).rescaled(planes.shape[1:], shape)

    def read(part: Box) -> NDArray[np.uint8]:
        return planes[:, *part.within(Box.of(planes.shape[1:]))]

    pixels = warp.read(read, box.rescaled(grid.shape, shape), GREY, smooth=True)
    if pixels is None:
        return None
    return encoded(PIL.Image.fromarray(np.dstack(list(pixels))[:: -1 if grid.south_up else 1]))


def picture_in_scene(open_scene: Callable[[], Scene], grid: Grid, box: Box, side: int) -> bytes:
    """A `Picture`, from the scene whose grid that is."""
    with closing(open_scene()) as scene:
        return as_thumbnail(scene.picture(side, box), grid)


def _around(scored: NDArray[np.bool_]) -> Box:
    whole = Box.of(scored.shape)
    return Box.holding(scored).grown(1).overlap(whole) if scored.any() else whole


def _scale_bar(width: float, in_metres: bool) -> tuple[str, float]:
    unit = 10 ** floor(log10(width / 3))
    length = unit * next((step for step in (5, 2) if step * unit <= width / 3), 1)
    label = f"{length:g} m" if length < 1000 else f"{length / 1000:g} km"
    return label if in_metres else f"{length:g} px", length / width
