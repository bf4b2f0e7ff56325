"""Scenes at 1 m, laid from the images of a data set."""

from itertools import product
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray
from rasterio.warp import calculate_default_transform

from landslip.datasets.folders import find_examples
from landslip.datasets.labels import open_labels
from landslip.imagery.bands import COLOUR
from landslip.imagery.box import Box
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import open_scene

CELL = 256
CRS = "EPSG:32648"


def transform(metres: float = 1) -> Affine:
    return Affine(metres, 0, 680_000, 0, -metres, 3_400_000)


def cells(dataset: Path) -> list[NDArray[np.uint8]]:
    """Every image of the data set, resampled to one cell."""
    with gdal_settings():
        shape = CELL, CELL
        return [
            open_scene(e.image).read(Box.of(shape), shape).pixels for e in find_examples(dataset)
        ]


def write_mosaic(
    path: Path,
    images: list[NDArray[np.uint8]],
    side: int,
    metres: float = 1,
    seed: int = 0,
    **layout: object,
) -> Path:
    """A GeoTIFF of randomly chosen and turned cells: by default tiled and deflated."""
    rng = np.random.default_rng(seed)
    size = {"height": side, "width": side, "count": 3, "dtype": "uint8"}
    layout = {"tiled": True, "compress": "deflate", "num_threads": "all_cpus"} | layout
    with rasterio.open(path, "w", crs=CRS, transform=transform(metres), **size, **layout) as file:
        for top in range(0, side, CELL):
            picks = zip(*rng.integers([[len(images)], [4]], size=(2, side // CELL)), strict=True)
            row = [np.rot90(images[image], turns, (1, 2)) for image, turns in picks]
            file.write(np.concatenate(row, axis=2), window=Box.of((CELL, side), top).window)
    return path


def write_hills(path: Path, scene: Path, coarse: bool) -> Path:
    """A deflated DEM of a scene's ground: at one second of arc, or on the scene's own grid."""
    with rasterio.open(scene) as file:
        crs, place, (height, width) = file.crs, file.transform, file.shape
        if coarse:
            crs = "EPSG:4326"
            place, width, height = calculate_default_transform(
                file.crs, crs, width, height, *file.bounds, resolution=1 / 3600
            )
    layout = {"tiled": True, "compress": "deflate", "predictor": 3, "num_threads": "all_cpus"}
    waves = np.sin(np.arange(max(height, width), dtype=np.float32) * (0.1 if coarse else 0.003))
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, crs, place, "float32", **layout
    ) as file:
        for box in Box.of((height, width)).tiles():
            heights = 1500 + 200 * waves[box.top : box.bottom, None] * waves[box.left : box.right]
            file.write(heights, 1, window=box.window)
    return path


def write_sparse(path: Path, tile: Path, tile_side: int, side: int, count: int) -> Path:
    """A VRT that shows a tile `count` times along its diagonal, and nothing elsewhere."""
    bands = dict.fromkeys((1, 2, 3), "")
    size = f'xSize="{tile_side}" ySize="{tile_side}"'
    for band, start in product(bands, np.linspace(0, side - tile_side, count).astype(int)):
        bands[band] += (
            f"<SimpleSource><SourceFilename>{tile}</SourceFilename><SourceBand>{band}</SourceBand>"
            f'<SrcRect xOff="0" yOff="0" {size}/><DstRect xOff="{start}" yOff="{start}" {size}/>'
            "</SimpleSource>"
        )
    inner = "".join(
        f'<VRTRasterBand dataType="Byte">{own}</VRTRasterBand>' for own in bands.values()
    )
    place = f"<SRS>{CRS}</SRS><GeoTransform>{str(transform().to_gdal())[1:-1]}</GeoTransform>"
    path.write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{place}{inner}</VRTDataset>'
    )
    return path


def write_labelled(path: Path, groups: list[Path], side: int = 256) -> NDArray[np.bool_]:
    """The groups' images in cells of one scene, at the first's pixel size. Returns the truth."""
    pieces, size = [], None
    for example in (e for group in groups for e in find_examples(group)):
        scene = example.open(COLOUR)
        size, shape = size or scene.grid.pixel_size[0], scene.grid.shape
        truth = open_labels(example.labels, scene.grid, example.encoding).read(scene.grid.box)
        planes = np.concatenate([scene.read(scene.grid.box, shape).pixels, truth.landslide[None]])
        side = side if pieces else min(side, *shape)
        boxes = (box for box in scene.grid.box.tiles((side, side)) if box.shape == (side, side))
        pieces.append([planes[:, *box.within(scene.grid.box)] for box in boxes])
    pieces = [piece for own in pieces for piece in own]
    across = int(len(pieces) ** 0.5)
    whole = np.block(
        [pieces[at : at + across] for at in range(0, len(pieces) - across + 1, across)]
    )
    layout = {"count": 3, "dtype": "uint8", "crs": CRS, "transform": transform(size), "tiled": True}
    with rasterio.open(path, "w", "GTiff", whole.shape[2], whole.shape[1], **layout) as file:
        file.write(whole[:3])
    return whole[3] > 0
