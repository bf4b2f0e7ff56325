"""What Landslip writes, GDAL reads as a Cloud Optimized GeoTIFF."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.crs import CRS

from landslip.imagery.grid import Grid
from landslip.inventory import tiff
from landslip.inventory.cog import compress
from landslip.inventory.rasters import MASK_COLOURS, write_mask
from tests.helpers import METRE, UTM


def written(path, values, grid):
    parts = ((box, values[box.within(grid.box)]) for box in grid.box.tiles())
    write_mask(path, grid, (compress(box, None if own.min() == 255 else own) for box, own in parts))
    return path


@pytest.mark.parametrize("big", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (512, 513), (2101, 4803), (8500, 70)])
def test_pixels_and_overviews_come_back_from_tiles_in_order(tmp_path, monkeypatch, shape, big):
    monkeypatch.setattr(tiff, "CLASSIC_BYTES", 0 if big else tiff.CLASSIC_BYTES)
    values = np.random.default_rng(0).integers(0, 2, shape, np.uint8)
    values[600:, 2048:4096] = values[2048:4096, :70] = 255
    path, offsets = written(tmp_path / "a.tif", values, Grid(shape)), []
    with rasterio.open(path) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        levels = len(file.overviews(1))
    assert max(shape) <= 512 << levels < 2 * max(*shape, 512)
    for level in reversed(range(levels + 1)):
        with rasterio.open(path, **({"overview_level": level - 1} if level else {})) as file:
            np.testing.assert_array_equal(file.read(1), values[:: 1 << level, :: 1 << level])
            blocks = (f"BLOCK_OFFSET_{x}_{y}" for (y, x), _ in file.block_windows(1))
            offsets += [int(at) for name in blocks if (at := file.get_tag_item(name, "TIFF", 1))]
    assert offsets == sorted(offsets)
    assert (path.read_bytes()[2] == 43) == big
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (UTM, METRE),
        ("+proj=tmerc +lon_0=25 +ellps=WGS84", METRE @ Affine.rotation(20)),
        ("EPSG:4326", Affine(1e-4, 0, 179.99, 0, 1e-4, -17)),
        (None, METRE),
    ],
)
def test_its_place_and_its_colours_come_back(tmp_path, crs, transform):
    grid = Grid((600, 700), transform, crs and CRS.from_user_input(crs))
    with rasterio.open(written(tmp_path / "a.tif", np.ones(grid.shape, np.uint8), grid)) as file:
        assert (file.crs, file.transform, file.nodata) == (grid.crs, transform, 255)
        assert file.colormap(1)[1] == MASK_COLOURS[1]
