"""Running one block's windows, and weighing them into partial sums.

Blocks overlap where their windows do, and their sums are added there. The sums are integers, so
the order of adding cannot matter: the result is the same to the bit for any block size and any
number of workers, and no window has to run twice.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy  # its ndimage is slow to import, and is loaded only when first used
from numpy.typing import NDArray

from landslip.detection.engine import Engine, Piece, Sums
from landslip.detection.windows import Block, Windows
from landslip.imagery.box import Box, Shape
from landslip.imagery.scene import Scene

CERTAIN = 100 * 256
"""The sum that means a probability of 1."""

NEGLIGIBLE_GAPS = 1e-4
"""A share of a window that is not worth the time that filling takes."""

THUMBNAIL_SIDE = 3300


class Fused(NamedTuple):
    """A block's part of the sums over its cells, and a thumbnail of the scene there.

    The thumbnail is the bands and their validity, at every `thumbnail_step`th working pixel. It
    spares the report a second decoding of the scene.
    """

    sums: Sums
    valid: NDArray[np.uint8]
    """For each working pixel a bit, packed along the rows; no rows if all are valid."""
    thumbnail: NDArray[np.uint8]


def thumbnail_step(shape: Shape) -> int:
    return -(-max(shape) // THUMBNAIL_SIDE)


def on_scene(scene: Scene, windows: Windows, block: Block) -> Box:
    """Blocks are upright, since a network's answer to a mirror image is near, but not the same."""
    return block.box.flipped(windows.shape[0]) if scene.grid.south_up else block.box


def fuse_block(scene: Scene, engine: Engine, windows: Windows, block: Block) -> Fused | None:
    """None if the block has no data."""
    pixels, valid = scene.read(on_scene(scene, windows, block), windows.shape, windows.context)
    if scene.grid.south_up:
        pixels, valid = pixels[:, ::-1], valid[::-1]
    cells, all_valid = windows.in_cells(block), valid.all()
    if not (all_valid or valid.any()):
        return None

    def pieces() -> Iterator[Piece]:
        for (whole, *_), (own, by_row, by_column) in zip(
            windows.of(block), windows.cells.of(cells), strict=True
        ):
            box = whole.overlap(block.box)
            rows, columns = box.within(block.box)
            window = pixels[:, rows, columns]
            if not all_valid:
                if not valid[rows, columns].any():
                    continue
                window = mirrored_into_gaps(window, valid[rows, columns], windows.context)
            if box != whole:
                window = np.pad(window, [(0, 0), *box.margins_in(whole)], "symmetric")
            part = own.overlap(cells.box)
            yield Piece(
                window, part.within(own), part.within(cells.box), CERTAIN * by_row, by_column
            )

    engine = engine.of_odds() if windows.stride > 1 else engine
    sums = engine.tuned(windows.window_shape, len(windows)).fuse(pieces(), cells.box.shape)
    step = thumbnail_step(windows.shape)
    seen = np.s_[-block.box.top % step :: step, -block.box.left % step :: step]
    return Fused(
        sums,
        np.packbits(valid[:0] if all_valid else valid, axis=1),
        np.concatenate([pixels[:, *seen], valid[None, *seen]]),
    )


def mirrored_into_gaps(
    pixels: NDArray[np.uint8], valid: NDArray[np.bool_], reach: int | None = None
) -> NDArray[np.uint8]:
    """Fill no data with the ground across its edge. Beside black, all ground looks like a scar.

    Beyond `reach` pixels from the ground, a cheaper fill may do.
    """
    if np.count_nonzero(valid) >= (1 - NEGLIGIBLE_GAPS) * valid.size:
        return pixels
    gaps = ~valid & ~pixels.any(axis=0)  # ground outside the area of interest is there to be seen
    if not gaps.any():
        return pixels
    whole = near = Box.of(gaps.shape)
    if reach is not None:
        near = Box.holding(~gaps).grown(reach).overlap(whole)
    filled = _mirrored(pixels[:, *near.within(whole)], gaps[near.within(whole)])
    return np.pad(filled, [(0, 0), *near.margins_in(whole)], "edge")


def _mirrored(pixels: NDArray[np.uint8], gaps: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """A gap takes the pixel as far beyond its nearest ground; if that is a gap too, the nearest."""
    down, along = scipy.ndimage.distance_transform_edt(
        gaps, return_distances=False, return_indices=True
    )
    height, width = gaps.shape
    across = (2 * down - np.arange(height, dtype=np.int32)[:, None]).clip(0, height - 1) * width
    across += (2 * along - np.arange(width, dtype=np.int32)).clip(0, width - 1)
    sources = np.where(gaps.take(across), down * width + along, across)
    return pixels.reshape(len(pixels), -1).take(sources, axis=1)
