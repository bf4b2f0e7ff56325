"""Moving values between two grids that cover the same ground.

A target pixel is the mean of the source over a footprint of its own size, or of one source pixel
if that is larger: an area average on the way down, and bilinear on the way up. Its value depends
on nothing but its place in the grid, so a raster comes out the same however it is cut into boxes.
"""

from collections.abc import Callable
from math import ceil

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from landslip.imagery.box import Box, Shape

PIECE_PIXELS = 1 << 21
"""The most source pixels that are read at once."""


def resample(
    read: Callable[[Box], NDArray[np.generic]], source: Shape, target: Shape, box: Box
) -> NDArray[np.float32]:
    """The `box` of the `target` grid, from planes (P, rows, columns) on the `source` grid."""
    down, across = (max(given / wanted, 1) for given, wanted in zip(source, target, strict=True))
    columns = min(box.shape[1], max(1, int(8192 / across)))
    rows = max(1, int(PIECE_PIXELS / (columns * across * down)))
    result = None
    for piece in box.tiles((rows, columns)):
        by_row, top = weights_along(source[0], source[0] / target[0], piece.top, piece.shape[0])
        by_column, left = weights_along(
            source[1], source[1] / target[1], piece.left, piece.shape[1]
        )
        planes = read(Box.of((by_row.shape[1], by_column.shape[1]), top, left))
        if result is None:
            result = np.empty((len(planes), *box.shape), np.float32)
        for plane, into in zip(planes, result, strict=True):
            # The pass along rows transposes, so it runs on the smaller of the two arrays.
            if source[0] >= target[0]:
                into[piece.within(box)] = (by_column @ (by_row @ plane).T).T
            else:
                into[piece.within(box)] = by_row @ (by_column @ plane.T).T
    assert result is not None
    return result


def weights_along(source: int, scale: float, start: float, count: int) -> tuple[csr_array, int]:
    """Weights for some target pixels of `scale` source pixels each, and the first one used."""
    reach = max(scale, 1) / 2
    centres = (np.arange(count)[:, None] + start + 0.5) * scale
    low, high = np.maximum(centres - reach, 0), np.minimum(centres + reach, source)
    pixels = np.floor(low).astype(np.int64) + np.arange(ceil(2 * reach) + 1)
    shares = (np.minimum(pixels + 1, high) - np.maximum(pixels, low)) / (high - low)
    used = shares > 1e-9
    first = int(pixels[used][0])
    starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
    return csr_array((shares[used].astype(np.float32), pixels[used] - first, starts)), first


def highest_near(values: NDArray[np.uint8], reach: int) -> NDArray[np.uint8]:
    """In place, and without the import of SciPy's filters."""
    for lines in (values, values.T):
        done = 0
        while step := min(done + 1, reach - done):
            lines[step:] = np.maximum(lines[step:], lines[:-step])
            lines[:-step] = np.maximum(lines[:-step], lines[step:])
            done += step
    return values
