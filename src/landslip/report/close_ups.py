"""Single landslides, with some of the ground around them."""

from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from landslip.imagery.backdrop import Backdrop
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.report.layers import Rings
from landslip.report.light import Light
from landslip.report.pages import encoded, inline

SIDE, LEAST_SIDE = 400, 64
MARGIN = 1.5
MOST_POINTS = 2000


class CloseUp(NamedTuple):
    box: Box
    picture: str
    """Upright, like the map."""
    outline: str
    """An SVG path in the box's pixels."""


def close_up(
    grid: Grid, polygon: Any, thumbnail: PIL.Image.Image, scene: Backdrop | None, light: Light
) -> CloseUp:
    """It is cut from the thumbnail where that is fine enough, or where the scene is gone.

    The thumbnail has been given `light` already.
    """
    left, top, right, bottom = polygon.bounds
    side = max(LEAST_SIDE, round(MARGIN * max(right - left, bottom - top)))
    shape = min(side, grid.shape[0]), min(side, grid.shape[1])
    corner = np.clip(
        np.subtract([top + bottom, left + right], shape) // 2, 0, np.subtract(grid.shape, shape)
    )
    box = Box.of(shape, *map(int, corner))

    # The scene is shrunk by a whole factor, so it too may give only half of SIDE.
    if scene is None or 2 * thumbnail.width * side >= grid.shape[1] * SIDE:
        upright = box.flipped(grid.shape[0]) if grid.south_up else box
        corners = np.reshape(upright, (2, 2))[:, ::-1] * thumbnail.size / grid.shape[::-1]
        height, width = (max(1, length * min(side, SIDE) // side) for length in shape)
        image = thumbnail.resize((width, height), box=tuple(corners.flat))
    else:
        pixels = scene.picture(SIDE, box)[:: -1 if grid.south_up else 1]
        image = light.on(PIL.Image.fromarray(pixels))

    rings = Rings.of(np.array([polygon]), MOST_POINTS)
    points = (rings.points - [box.left, box.top]).round(1)
    if grid.south_up:
        points[:, 1] = shape[0] - points[:, 1]
    outline = "".join(
        f"M{' '.join(map(str, ring.ravel().tolist()))}Z"
        for ring in np.split(points, rings.sizes.cumsum()[:-1])
    )
    return CloseUp(box, inline(encoded(image, fine=max(image.size) <= SIDE // 2), "jpeg"), outline)
