"""The valley's files. It lies in the open Atlantic, so as not to slander a real place."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyogrio
import rasterio
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS

from landslip.files import replacing, writing_to
from landslip.imagery.demo.land import PIXEL, SHAPE, run_outs, shape_land
from landslip.imagery.demo.painting import paint
from landslip.imagery.demo.works import Named, build_houses, divide, lay_roads
from landslip.imagery.grid import Grid
from landslip.imagery.raster import open_raster
from landslip.imagery.synthetic import SYNTHETIC_TAG
from landslip.imagery.vector_layers import vector_path
from landslip.imagery.warping import to_map

GRID = Grid(SHAPE, Affine(PIXEL, 0, 500_000, 0, -PIXEL, 3_000_000), CRS.from_epsg(32626))
SEED = 4
DATE = "2024-04-03"
DEM_STEP = 4
"""Pixels to a side of the DEM's cells."""


class Valley(NamedTuple):
    pixels: NDArray[np.uint8]
    scars: NDArray[np.bool_]
    heights: NDArray[np.float32]
    roads: Named
    buildings: Named
    districts: Named


class DemoFiles(NamedTuple):
    scene: Path
    dem: Path
    roads: Path
    buildings: Path
    districts: Path


def draw_valley(seed: int = SEED) -> Valley:
    rng = np.random.default_rng(seed)
    land, roads = shape_land(rng), lay_roads()
    ways, houses = run_outs(rng, land), build_houses(rng, land, roads)
    return Valley(*paint(rng, land, ways, roads, houses), land.heights, roads, houses, divide(land))


def write_demo(folder: Path) -> DemoFiles:
    """A file that is there already is left as it is, but for an earlier release's scene."""
    names = "synthetic.tif", "dem.tif", "roads.gpkg", "buildings.gpkg", "districts.gpkg"
    files = DemoFiles(*(folder / name for name in names))
    drawn = files.scene.exists() and not _is_outdated(files.scene)
    if drawn and all(map(Path.exists, files)):
        return files
    valley = draw_valley()
    cells = valley.heights.reshape(SHAPE[0] // DEM_STEP, DEM_STEP, -1, DEM_STEP).mean(axis=(1, 3))
    with writing_to(folder):
        if not drawn:
            _write_raster(files.scene, valley.pixels, 1, ACQUISITION_DATE=DATE)
        if not files.dem.exists():
            _write_raster(files.dem, cells[None], DEM_STEP)
        for path, shapes in zip(files[2:], valley[3:], strict=True):
            if not path.exists():
                _write_layer(path, shapes)
    return files


def _is_outdated(scene: Path) -> bool:
    with open_raster(scene) as file:
        return SYNTHETIC_TAG in file.tags() and file.shape != SHAPE


def _write_raster(path: Path, bands: NDArray[Any], step: int, **tags: str) -> None:
    size = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    place = {"crs": GRID.crs, "transform": GRID.transform @ Affine.scale(step)}
    with (
        replacing(path) as partial,
        rasterio.open(partial, "w", "GTiff", dtype=bands.dtype, **size, **place) as file,
    ):
        file.update_tags(**{SYNTHETIC_TAG: "yes"}, **tags)
        file.write(bands)


def _write_layer(path: Path, named: Any) -> None:
    shapes = to_map(np.array(list(named.values())), GRID)
    with replacing(path) as partial:
        pyogrio.raw.write(
            vector_path(partial),
            shapely.to_wkb(shapes),
            [np.array(list(named), object)],
            ["name"],
            layer=path.stem,
            driver="GPKG",
            geometry_type=shapes[0].geom_type,
            crs=str(GRID.crs),
            dataset_options={"VERSION": "1.2"},
        )
