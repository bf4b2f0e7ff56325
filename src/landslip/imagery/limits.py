"""What is refused from a raster's header alone, before any pixel is read."""

from pathlib import Path

import numpy as np

from landslip.errors import SceneError
from landslip.imagery.grid import Grid
from landslip.imagery.raster import Dataset

MAX_SIDE = 1_000_000
MAX_PIXELS = 250_000_000_000
MAX_BANDS = 1024
MAX_STORED_BLOCK_BYTES = 4 << 30
"""GDAL decodes a whole strip or tile at a time, whatever part of it is asked for."""


def check_size(dataset: Dataset, path: Path) -> None:
    height, width = dataset.shape
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise SceneError(
            f"{path} is {width:,} × {height:,} px. The limit is {MAX_SIDE:,} px a side and "
            f"{MAX_PIXELS:,} px in all. Cut it into parts, for example with gdal_retile."
        )
    if dataset.count > MAX_BANDS:
        raise SceneError(
            f"{path} has {dataset.count:,} bands. The limit is {MAX_BANDS:,}. "
            "Pick out the ones you need with gdal_translate -b."
        )
    if dataset.count == 0:
        raise SceneError(
            f"{path} has no bands of its own, only {len(dataset.subdatasets)} subdatasets. "
            "Save the one you want as a GeoTIFF with gdal_translate."
        )
    rows, columns = dataset.block_shapes[0]
    if rows * columns * dataset.count * 4 > MAX_STORED_BLOCK_BYTES:
        raise SceneError(
            f"{path} is stored in blocks of {columns:,} × {rows:,} px, too large to decode. "
            "Save it tiled, with gdal_translate -of COG."
        )


def check_dataset(dataset: Dataset, path: Path) -> None:
    """Refuse a scene that is too large, not optical, or not yet on a map grid."""
    check_size(dataset, path)
    # GDAL would read the missing part as zeros.
    if dataset.driver in ("ENVI", "EHdr") and path.exists():
        values = dataset.height * dataset.width * dataset.count
        if path.stat().st_size < values * np.dtype(dataset.dtypes[0]).itemsize:
            raise SceneError(f"{path} is cut short. Copy or download it again.")
    if any(kind.startswith("complex") for kind in dataset.dtypes):
        raise SceneError(f"{path} holds complex numbers, as radar does. Give optical imagery.")
    if dataset.transform.is_identity:
        if dataset.rpcs is not None:
            raise SceneError(
                f"{path} is placed by RPCs, not by a map grid. Orthorectify it first: "
                "gdalwarp -rpc -to RPC_DEM=dem.tif -dstalpha scene.tif ortho.tif"
            )
        if dataset.gcps[0]:
            raise SceneError(
                f"{path} is placed by ground control points, not by a map grid. Warp it first: "
                "gdalwarp -dstalpha scene.tif warped.tif"
            )


def check_grid(grid: Grid, path: Path) -> None:
    """Refuse georeferencing that cannot be true, since every area would be wrong."""
    if grid.transform.is_degenerate:
        raise SceneError(f"{path} has pixels of no size. Mend its georeferencing with gdal_edit.")
    if grid.pixel_size is not None and not all(1e-4 < size < 1e6 for size in grid.pixel_size):
        raise SceneError(
            f"{path} has coordinates that make no sense in its CRS ({grid.crs}). Assign the right "
            "CRS with gdal_edit -a_srs, or give --pixel-size in metres."
        )
