"""Writing one band of bytes as a Cloud Optimized GeoTIFF, a tile at a time."""

import errno
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import rasterio.shutil
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.io import MemoryFile

from landslip.detection.probability import NO_DATA
from landslip.errors import SceneError
from landslip.files import replacing
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.raster import Dataset, Handles
from landslip.parallel import ordered_map

STORED_TILE = 512
IN_MEMORY = 2048**2

Tiles = Iterable[tuple[Box, NDArray[np.uint8] | None]]
"""None for a tile with no data. It takes no room in the file, and no time."""

_COG = {"driver": "COG", "compress": "deflate", "level": 1, "resampling": "nearest"}


def write_cog(
    path: Path, grid: Grid, tiles: Tiles, describe: Callable[[Dataset], None], workers: int
) -> None:
    """GDAL makes a COG only as a copy, so the tiles go into a draft first.

    On a full disk GDAL can close a file in silence, and lost tiles read as no data. So a small
    file is written by Python, and a large one is read back.
    """
    profile = {"count": 1, "dtype": "uint8", "nodata": NO_DATA}
    if grid.placed:
        profile |= {"crs": grid.crs, "transform": grid.transform}
    height, width = grid.shape
    try:
        with replacing(path.absolute()) as partial:
            if height * width > IN_MEMORY:
                _through_disk(partial, grid, profile, tiles, describe, workers)
                return
            with (
                rasterio.open("", "w+", "MEM", width, height, **profile) as draft,
                MemoryFile() as file,
            ):
                describe(draft)
                for box, values in tiles:
                    whole = np.full(box.shape, NO_DATA, np.uint8) if values is None else values
                    draft.write(whole, 1, window=box.window)
                rasterio.shutil.copy(draft, file.name, **_COG)
                partial.write_bytes(file.getbuffer())
    except (RasterioError, CPLE_BaseError) as error:
        cause = error.__cause__ or error
        raise OSError(errno.EIO, f"{path.name} failed ({cause}); the disk may be full") from error


def _through_disk(
    path: Path,
    grid: Grid,
    profile: dict[str, object],
    tiles: Tiles,
    describe: Callable[[Dataset], None],
    workers: int,
) -> None:
    # GDAL takes x.ovr for the overview of x, and decimating here is quicker: see docs/speed.md.
    drafts = [path.with_suffix(".draft" + ".ovr" * level) for level in range(_levels(grid))]
    layout = {"tiled": True, "blockxsize": STORED_TILE, "blockysize": STORED_TILE}
    checksums, sparse = {}, False
    with ExitStack() as cleanup:
        with ExitStack() as opened:
            files = []
            for level, draft in enumerate(drafts):
                cleanup.callback(draft.unlink, missing_ok=True)
                height, width = (-(-side >> level) for side in grid.shape)
                file = rasterio.open(
                    draft, "w", "GTiff", width, height, sparse_ok=True, **profile, **layout
                )
                files.append(opened.enter_context(file))
            describe(files[0])
            for box, values in tiles:
                if values is None:
                    sparse = True
                else:
                    checksums[box] = zlib.crc32(values.data)
                    _write_levels(files, box, values)
        with rasterio.open(drafts[0]) as file:
            options = {"bigtiff": "IF_SAFER", "sparse_ok": sparse, "num_threads": workers}
            rasterio.shutil.copy(file, path, **_COG, **options)
    _check(path, checksums, workers)


def _levels(grid: Grid) -> int:
    """The full size, and halves down to one tile."""
    return 1 + ((max(grid.shape) - 1) // STORED_TILE).bit_length()


def _write_levels(files: list[Dataset], box: Box, values: NDArray[np.uint8]) -> None:
    top, left = box.top, box.left
    for file in files:
        if values.size:
            file.write(values[None], window=Box.of(values.shape, top, left).window)
        values = values[top % 2 :: 2, left % 2 :: 2].copy()
        top, left = -(-top // 2), -(-left // 2)


def _check(path: Path, checksums: dict[Box, int], workers: int) -> None:
    def intact(box: Box) -> bool:
        with handles.borrow() as file:
            return zlib.crc32(file.read(1, window=box.window)) == checksums[box]

    try:
        with closing(Handles(path)) as handles:
            whole = all(list(ordered_map(intact, list(checksums), workers)))
    except SceneError:
        whole = False
    if not whole:
        raise RasterioError("it does not read back as written")
