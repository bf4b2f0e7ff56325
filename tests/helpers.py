"""Making small files, and reading results back without Landslip."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pyogrio
import rasterio
import shapely
from affine import Affine
from rasterio.vrt import WarpedVRT
from rasterio.warp import Resampling
from scipy import ndimage

import landslip
from landslip.imagery.grid import Grid
from landslip.imagery.scene import open_scene
from landslip.imagery.synthetic import draw_hillside
from landslip.options import ReadOptions

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
SHARED = Path(__file__).parents[2] / "shared" / "data"

UTM = "EPSG:32648"
# 180 km from the central meridian, a metre on this map is a metre on the ground.
EAST, NORTH = 680_000, 3_400_000


def metres(size=1.0, east=EAST, north=NORTH):
    return Affine(size, 0, east, 0, -size, north)


METRE = metres()
PLAIN = {"crs": None, "transform": None}


def write_raster(path, values, crs=UTM, transform=METRE, mask=None, set=None, **profile):
    """`set` holds attributes of the open dataset, such as `descriptions`."""
    bands = values.reshape(-1, *values.shape[-2:])
    path.parent.mkdir(parents=True, exist_ok=True)
    size = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2]}
    with rasterio.open(
        path, "w", dtype=bands.dtype, crs=crs, transform=transform, **size, **profile
    ) as file:
        for name, value in (set or {}).items():
            setattr(file, name, value)
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
    return path


def read_whole(source, **read_options):
    scene = open_scene(source, options=ReadOptions(**read_options))
    return scene.read(scene.grid.box, scene.grid.shape)


def read_band(path):
    with rasterio.open(path) as file:
        return file.read(1)


def write_polygons(path, polygons, crs=UTM, **options):
    geometry = shapely.to_wkb(np.array(polygons, object))
    pyogrio.raw.write(str(path), geometry, [], [], geometry_type="Unknown", crs=crs, **options)
    return path


def pixel_box(top, left, bottom, right):
    """A rectangle of pixels on the `METRE` grid, as a polygon on the map."""
    return shapely.box(EAST + left, NORTH - bottom, EAST + right, NORTH - top)


def read_polygons(path):
    meta, _, geometry, columns = pyogrio.raw.read(path, layer="landslides")
    return shapely.from_wkb(geometry), dict(zip(meta["fields"], columns, strict=True))


def mask_of(scene, **options):
    """The mask that `detect` writes."""
    with tempfile.TemporaryDirectory() as folder:
        (summary,) = landslip.detect(scene, folder, outputs="mask", **options)["scenes"]
        return read_band(Path(summary["folder"], "mask.tif"))


def iou(first, second):
    return np.sum((first == 1) & (second == 1)) / np.sum((first == 1) | (second == 1))


def write_dataset(folder, count, side=128, seed=0):
    """Drawn images with 0/255 masks, at 1 m."""
    for number in range(count):
        pixels, scars = draw_hillside((side, side), seed + number)
        write_raster(folder / "images" / f"image_{number}.png", pixels, **PLAIN)
        write_raster(folder / "masks" / f"mask_{number}.png", scars * np.uint8(255), **PLAIN)
    (folder / "dataset.toml").write_text("pixel_size = 1.0\n")
    return folder


@contextmanager
def scratch_folder():
    """For property tests, whose examples must not share a folder."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


class ArrayProbability:
    def __init__(self, percent, grid=None):
        self.percent, self.grid = percent, grid or Grid(percent.shape)

    def read(self, box):
        return self.percent[box.top : box.bottom, box.left : box.right].copy()

    def blank(self, box):
        return (self.read(box) == 255).all()


def texture(side, seed):
    """Ground with no landslide, unlike that of any other seed."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 3)
    return np.uint8(np.clip(np.array([90, 120, 70])[:, None, None] + 250 * noise, 1, 254))


def write_chip(path, **arrays):
    """An HDF5 file as Landslide4Sense has them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def write_landslide4sense(folder, count, seed=0):
    for number in range(count):
        pixels, scars = draw_hillside((128, 128), seed + number)
        optical = pixels[[2, 2, 1, 0, *[1] * 8]] / 90
        bands = np.concatenate([optical, [0.5 + scars, np.full(scars.shape, 1.0 + number)]])
        write_chip(folder / "img" / f"image_{number}.h5", img=np.moveaxis(bands, 0, 2))
        write_chip(folder / "mask" / f"mask_{number}.h5", mask=np.uint8(scars))
    return folder


def read_layer(result, layer="landslides"):
    """A result's layer as a list of rows, each with its `shape` and its `fid`."""
    path = Path(result, "landslides.gpkg")
    meta, fids, geometry, columns = pyogrio.raw.read(
        path, layer=layer, return_fids=True, datetime_as_string=True
    )
    names = [*meta["fields"], "shape", "fid"]
    rows = zip(*columns, shapely.from_wkb(geometry), fids, strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def by_id(result, layer="landslides"):
    return {row["id"]: row for row in read_layer(result, layer)}


def warped(path, source, crs, **options):
    """A copy of a raster in another CRS, with 0 around it."""
    with (
        rasterio.open(source) as file,
        WarpedVRT(file, crs=crs, nodata=0, resampling=Resampling.cubic) as copy,
    ):
        return write_raster(path, copy.read(), crs, copy.transform, nodata=0, **options)


def on_grid_of(path, like):
    """A raster's band on the grid of another."""
    with rasterio.open(like) as other, rasterio.open(path) as file:
        grid = {key: getattr(other, key) for key in ("crs", "transform", "width", "height")}
        with WarpedVRT(file, **grid) as copy:
            return copy.read(1)
