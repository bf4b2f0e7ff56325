"""Running one block's windows, and weighing them into partial sums.

Blocks overlap where their windows do, and their sums are added there. The sums are integers, so
the order of adding cannot matter: the result is the same to the bit for any block size and any
number of workers, and no window has to run twice.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from landslip.detection.engine import Engine
from landslip.detection.windows import Block, Windows
from landslip.errors import ModelError
from landslip.imagery.scene import Scene

CERTAIN = 100 * 256
"""The sum that means a probability of 1."""

UNSEEN = np.iinfo(np.uint16).max
"""The sum that means no data."""

NEGLIGIBLE_GAPS = 1e-4
"""A share of a window that is not worth the time that filling takes."""

Sums = NDArray[np.uint16]


def fuse_block(scene: Scene, engine: Engine, windows: Windows, block: Block) -> Sums | None:
    """The block's part of the probability over `block.box`, or None if it has no data."""
    if scene.grid.south_up:  # a network's answer to a mirror image is near, but not the same
        image = scene.read(block.box.flipped(windows.shape[0]), windows.shape)
        pixels, valid = image.pixels[:, ::-1], image.valid[::-1]
    else:
        pixels, valid = scene.read(block.box, windows.shape)
    if not valid.any():
        return None
    sums = np.zeros(block.box.shape, np.uint16)
    for box, by_row, by_column in windows.of(block):
        rows, columns = box.within(block.box)
        if not valid[rows, columns].any():
            continue
        window = _mirrored_into_gaps(pixels[:, rows, columns], valid[rows, columns])
        if box.shape != windows.window_shape:
            missing = np.subtract(windows.window_shape, box.shape)
            window = np.pad(window, [(0, 0), (0, missing[0]), (0, missing[1])], mode="symmetric")
        weighted = engine(window[None])[0, : box.shape[0], : box.shape[1]]
        weighted *= CERTAIN * by_row[:, None]
        weighted *= by_column
        if np.isnan(weighted.max()):
            raise ModelError(
                f"The model gives no number on {scene.path}: its weights are broken, as after "
                "training that diverged. Train it again with a lower learning rate."
            )
        sums[rows, columns] += np.rint(weighted, out=weighted).astype(np.uint16)
    sums[~valid] = UNSEEN
    return sums


def _mirrored_into_gaps(pixels: NDArray[np.uint8], valid: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Fill no data with the ground across its edge. Beside black, all ground looks like a scar."""
    if np.count_nonzero(valid) >= (1 - NEGLIGIBLE_GAPS) * valid.size:
        return pixels
    gaps = ~valid & ~pixels.any(axis=0)  # ground outside the area of interest is there to be seen
    if not gaps.any():
        return pixels
    nearest = ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True)
    here, edge = np.nonzero(gaps), nearest[:, gaps]
    across = np.clip(2 * edge - here, 0, np.subtract(gaps.shape, 1)[:, None])
    filled = pixels.copy()
    rows, columns = np.where(gaps[*across], edge, across)
    filled[:, gaps] = pixels[:, rows, columns]
    return filled
