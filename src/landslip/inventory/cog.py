"""Writing one band of bytes as a Cloud Optimized GeoTIFF, from tiles that any worker compresses."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.files import replacing
from landslip.imagery.box import TILE, Box
from landslip.imagery.grid import Grid
from landslip.imagery.raster import Dataset
from landslip.inventory.tiff import FRAME, SIDE, framed, head, map_tags

OWN_LEVELS = (TILE[0] // SIDE).bit_length()
"""Those of which a tile of the raster makes whole stored tiles."""

Place = tuple[int, int, int]
"""A stored tile's level, row and column."""


class Compressed(NamedTuple):
    """One of a grid's `tiles()`. Each overview is every other pixel of the level before it."""

    box: Box
    stored: dict[Place, bytes]
    rest: NDArray[np.uint8] | None
    """Its pixels at the first level whose stored tiles it shares with others."""


def compress(box: Box, values: NDArray[np.uint8] | None) -> Compressed:
    """None stands for no data, which takes no room in the file."""
    stored: dict[Place, bytes] = {}
    for level in range(OWN_LEVELS) if values is not None else ():
        assert values is not None
        for part in Box.of(values.shape).tiles((SIDE, SIDE)):
            row, column = (
                ((at >> level) + own) // SIDE for at, own in zip(box[:2], part[:2], strict=True)
            )
            stored[level, row, column] = _deflated(
                values[part.top : part.bottom, part.left : part.right]
            )
        values = np.ascontiguousarray(values[::2, ::2])
    return Compressed(box, stored, values)


def write_cog(
    path: Path, grid: Grid, tiles: Iterable[Compressed], describe: Callable[[Dataset], None]
) -> None:
    """The tiles come in reading order, and wait in a nameless file until all have a place."""
    levels = 1 + ((max(grid.shape) - 1) // SIDE).bit_length()
    shapes = [(-(-grid.shape[0] >> level), -(-grid.shape[1] >> level)) for level in range(levels)]
    sizes, starts = (
        [np.zeros(-(-np.array(s) // SIDE), np.int64) for s in shapes] for _ in range(2)
    )
    filling: dict[Place, NDArray[np.uint8]] = {}
    with tempfile.TemporaryFile(dir=path.absolute().parent) as spool:

        def store(place: Place, tile: bytes) -> None:
            if tile and place[0] < levels:
                sizes[place[0]][place[1:]], starts[place[0]][place[1:]] = len(tile), spool.tell()
                spool.write(framed(tile))

        for box, stored, rest in tiles:
            for place, tile in stored.items():
                store(place, tile)
            if rest is not None:
                _share_out(box, rest, range(OWN_LEVELS, levels), filling)
            for place in list(filling) if box.right == grid.shape[1] else ():
                if box.bottom >= min((place[1] + 1) * SIDE << place[0], grid.shape[0]):
                    store(place, _deflated(filling.pop(place)))
        with replacing(path) as partial, partial.open("wb") as file:
            file.write(head(map_tags(grid, describe), shapes, sizes))
            for size, start in zip(sizes[::-1], starts[::-1], strict=True):
                for length, at in zip(
                    size[size > 0].tolist(), start[size > 0].tolist(), strict=True
                ):
                    spool.seek(at)
                    file.write(spool.read(length + FRAME))


def _share_out(
    box: Box, values: NDArray[np.uint8], levels: range, filling: dict[Place, NDArray[np.uint8]]
) -> None:
    for level in levels:
        (row, top), (column, left) = (divmod(at >> level, SIDE) for at in box[:2])
        if (place := (level, row, column)) not in filling:
            filling[place] = np.full((SIDE, SIDE), NO_DATA, np.uint8)
        filling[place][top : top + values.shape[0], left : left + values.shape[1]] = values
        values = values[::2, ::2]


def _deflated(values: NDArray[np.uint8]) -> bytes:
    """Empty if it has no data. ISA-L is four to ten times as quick as zlib, for files as small."""
    if values.min() == NO_DATA:
        return b""
    if values.shape != (SIDE, SIDE):
        values = np.pad(
            values, [(0, SIDE - side) for side in values.shape], constant_values=NO_DATA
        )
    return isal_zlib.compress(np.ascontiguousarray(values).data, 1)
