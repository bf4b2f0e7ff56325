"""Single landslides, with some of the ground around them."""

from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from landslip.imagery.box import Box
from landslip.imagery.scene import Scene
from landslip.report.layers import Rings
from landslip.report.pages import inline_picture

SIDE, LEAST_SIDE = 400, 64
MARGIN = 1.5
MOST_POINTS = 2000


class CloseUp(NamedTuple):
    box: Box
    picture: str
    """Upright, like the map."""
    outline: str
    """An SVG path in the box's pixels."""


def close_up(scene: Scene, picture: NDArray[np.uint8], polygon: Any) -> CloseUp:
    """It is cut from the whole scene's `picture` where that is fine enough, and else read."""
    grid = scene.grid
    left, top, right, bottom = polygon.bounds
    side = max(LEAST_SIDE, round(MARGIN * max(right - left, bottom - top)))
    shape = min(side, grid.shape[0]), min(side, grid.shape[1])
    corner = np.clip(
        np.subtract([top + bottom, left + right], shape) // 2, 0, np.subtract(grid.shape, shape)
    )
    box = Box.of(shape, *map(int, corner))

    if picture.shape[1] * side >= grid.shape[1] * min(side, SIDE):
        size = [max(1, length * min(side, SIDE) // side) for length in shape]
        stored = picture.shape[0], picture.shape[1]
        under = box.rescaled(grid.shape, stored)
        exact = np.reshape(box, (2, 2)) * stored / grid.shape - under[:2]
        cut = PIL.Image.fromarray(picture[under.within(Box.of(stored))])
        pixels = np.asarray(cut.resize((size[1], size[0]), box=tuple(exact[:, ::-1].flat)))
    else:
        pixels = scene.picture(SIDE, box)

    rings = Rings.of(np.array([polygon]), MOST_POINTS)
    points = rings.points - [box.left, box.top]
    if grid.south_up:
        pixels, points[:, 1] = pixels[::-1], shape[0] - points[:, 1]
    outline = "".join(
        f"M{' '.join(f'{value:g}' for value in ring.flat)}Z"
        for ring in np.split(points, rings.sizes.cumsum()[:-1])
    )
    return CloseUp(box, inline_picture(pixels), outline)
