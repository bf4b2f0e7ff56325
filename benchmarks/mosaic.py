"""A large scene at 1 m, laid from the images of a data set."""

from itertools import product
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray

from landslip.datasets.folders import find_examples
from landslip.imagery.box import Box
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import Scene

CELL = 256


def cells(dataset: Path) -> list[NDArray[np.uint8]]:
    """Every image of the data set, resampled to one cell."""
    with gdal_settings():
        shape = CELL, CELL
        return [Scene(e.image).read(Box.of(shape), shape).pixels for e in find_examples(dataset)]


def write_mosaic(path: Path, images: list[NDArray[np.uint8]], side: int) -> None:
    """A tiled, deflated GeoTIFF of randomly chosen and turned cells."""
    rng = np.random.default_rng(0)
    place = {"crs": "EPSG:32648", "transform": Affine(1, 0, 680_000, 0, -1, 3_400_000)}
    size = {"height": side, "width": side, "count": 3, "dtype": "uint8"}
    with rasterio.open(path, "w", tiled=True, compress="deflate", **size, **place) as file:
        for top, left in product(range(0, side, CELL), repeat=2):
            image = np.rot90(images[rng.integers(len(images))], rng.integers(4), (1, 2))
            file.write(image, window=Box.of((CELL, CELL), top, left).window)
