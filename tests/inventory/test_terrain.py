from contextlib import closing

import numpy as np
import pyproj
import pytest
from affine import Affine
from rasterio.crs import CRS

from landslip.errors import SceneError
from landslip.imagery import elevation
from landslip.imagery.elevation import Dem
from landslip.imagery.grid import Grid
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.terrain import terrain_fields
from landslip.progress import silent
from tests.helpers import EAST, METRE, NORTH, PLAIN, UTM, ArrayProbability, metres, write_raster

SIDE = 240
GRID = Grid((SIDE, SIDE), METRE, CRS.from_string(UTM))


def terrain(dem, marked=None, grid=GRID, unit=None, tile=(100, 100)):
    if marked is None:
        marked = np.zeros(grid.shape, bool)
        marked[80:160, 60:180] = True
    probability = ArrayProbability(np.uint8(90 * marked), grid)
    landslides = Landslides.find(probability, Criteria(threshold=0.5, min_area=0), tile=tile)
    with closing(Dem(dem, grid, unit)) as opened:
        return terrain_fields(landslides, opened, 2, silent)


def on_the_ground(grid, crs, x, y):
    """True metres east and north of a scene's centre."""
    centre = grid.transform @ (SIDE / 2, SIDE / 2)
    origin = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True).transform(*centre)
    local = f"+proj=aeqd +lon_0={origin[0]} +lat_0={origin[1]} +ellps=WGS84"
    return pyproj.Transformer.from_crs(crs, local, always_xy=True).transform(x, y)


def plane(slope, aspect):
    rise, angle = np.tan(np.radians(slope)), np.radians(aspect)
    return lambda east, north: 2000 - rise * (east * np.sin(angle) + north * np.cos(angle))


def write_dem(path, surface, crs=UTM, cell=10, cells=60, turn=None, grid=GRID, **profile):
    centre = grid.transform @ (SIDE / 2, SIDE / 2)
    centre = pyproj.Transformer.from_crs(grid.crs, crs, always_xy=True).transform(*centre)
    transform = (
        Affine.translation(*centre) @ (turn or Affine.identity()) @ Affine.scale(cell, -cell)
    )
    transform @= Affine.translation(-cells / 2, -cells / 2)
    x, y = transform @ np.meshgrid(*[np.arange(cells) + 0.5] * 2)
    heights = surface(*on_the_ground(grid, crs, x, y))
    return write_raster(path, np.float32(heights), crs, transform, **profile)


DEMS = {
    "the scene's CRS": {},
    "degrees": {"crs": "EPSG:4326", "cell": 1 / 3600},
    "web mercator": {"crs": "EPSG:3857", "cell": 25},
    "the next zone": {"crs": "EPSG:32649"},
    "with a vertical CRS": {"crs": "EPSG:4326+3855", "cell": 1 / 3600},
    "rotated": {"turn": Affine.rotation(40)},
    "south up": {"turn": Affine.scale(1, -1)},
    "finer than the scene": {"cell": 0.3, "cells": 500},
    "coarser than the landslide": {"cell": 200, "cells": 5},
}


@pytest.mark.parametrize("options", DEMS.values(), ids=DEMS)
def test_a_plane_has_its_slope_aspect_and_heights(tmp_path, options):
    surface = plane(32, 250)
    fields = terrain(write_dem(tmp_path / "dem.tif", surface, **options))
    corners = METRE @ np.meshgrid([60.5, 179.5], [80.5, 159.5])
    heights = surface(*on_the_ground(GRID, UTM, *corners))
    assert [fields["slope_deg"][0], fields["aspect_deg"][0]] == pytest.approx([32, 250], abs=0.05)
    assert fields["elevation_min_m"][0] == pytest.approx(heights.min(), abs=0.15)
    assert fields["elevation_max_m"][0] == pytest.approx(heights.max(), abs=0.15)


@pytest.mark.parametrize(
    ("crs", "transform", "options"),
    [
        ("EPSG:3031", Affine(1, 0, 9e5, 0, -1, 9e5), {"crs": "EPSG:3031"}),
        ("EPSG:32760", Affine(1, 0, 819_330, 0, -1, 8_118_000), DEMS["degrees"]),
    ],
    ids=["grid north is 45° off", "across 180°"],
)
def test_aspect_is_from_true_north_anywhere(tmp_path, crs, transform, options):
    grid = Grid((SIDE, SIDE), transform, CRS.from_string(crs))
    fields = terrain(
        write_dem(tmp_path / "dem.tif", plane(20, 100), grid=grid, **options), grid=grid
    )
    assert [fields["slope_deg"][0], fields["aspect_deg"][0]] == pytest.approx([20, 100], abs=0.05)


def test_aspects_on_both_sides_of_north_average_to_north(tmp_path, monkeypatch):
    ridge = write_dem(
        tmp_path / "dem.tif", lambda e, n: 900 - 0.5 * n - 0.2 * abs(e), cell=2, cells=150
    )
    fields = terrain(ridge)
    assert (fields["aspect_deg"][0] + 180) % 360 == pytest.approx(180, abs=1)
    assert fields["slope_deg"][0] == pytest.approx(
        np.degrees(np.arctan(np.hypot(0.5, 0.2))), abs=0.2
    )
    monkeypatch.setattr(elevation, "MOST_CELLS", 100)
    assert terrain(ridge) == fields


@pytest.mark.parametrize("aspect", [180, 40])
def test_a_dem_that_was_enlarged_by_nearest_neighbour_keeps_its_slope(tmp_path, aspect):
    def stairs(east, north):
        return plane(20, aspect)(east // 29 * 29, north // 29 * 29)

    fields = terrain(write_dem(tmp_path / "dem.tif", stairs, cell=2, cells=200))
    assert fields["slope_deg"][0] == pytest.approx(20, abs=1.5)
    assert fields["aspect_deg"][0] == pytest.approx(aspect, abs=3)


@pytest.mark.parametrize("unit", [1, 0.3048, 0.2])
def test_rounded_heights_on_gentle_ground_are_not_taken_for_an_enlarged_dem(tmp_path, unit):
    rows, columns = np.indices((500, 400))
    heights = 300 + (rows + columns / 2) / 13 + 0.7 * np.clip(rows - 240, 0, 20)
    path = write_raster(tmp_path / "dem.tif", np.float32(heights // unit * unit + 31.7))
    dem = Dem(path, Grid((500, 400), metres(), CRS.from_string(UTM)))
    along = np.arange(100.5, 300)
    _, east, north = dem.at(along, np.full(200, 250.5), np.zeros(200, int))
    assert dem.cell_in_pixels == pytest.approx(1)
    assert np.hypot(east, north).mean() == pytest.approx(0.78, abs=0.15)


def test_level_ground_faces_nowhere(tmp_path):
    fields = terrain(write_dem(tmp_path / "dem.tif", plane(0, 0)))
    assert fields["slope_deg"] == [0]
    assert np.isnan(fields["aspect_deg"]).all()


@pytest.mark.parametrize(
    ("void", "declared"),
    [(-9999, -9999), (0, 0), (0, None), (-999, None), (np.nan, None), (-3.4e38, None)],
)
def test_a_void_is_null_and_makes_no_cliff(tmp_path, void, declared):
    def surface(east, north):
        return np.where(east > 0, void, plane(30, 180)(east, north))

    marked = np.zeros(GRID.shape, bool)
    marked[10:20, 10:200] = marked[50:60, 150:200] = True
    fields = terrain(write_dem(tmp_path / "dem.tif", surface, nodata=declared), marked)
    assert fields["slope_deg"][0] == pytest.approx(30, abs=0.05)
    assert fields["elevation_min_m"][0] > 2000
    assert np.isnan([column[1] for column in fields.values()]).all()


def test_beyond_its_edge_is_null(tmp_path):
    dem = write_raster(
        tmp_path / "dem.tif", np.ones((9, 9), np.int16), UTM, metres(30, EAST, NORTH + 900)
    )
    assert np.isnan(list(terrain(dem).values())).all()


def test_heights_are_brought_to_metres_or_their_unit_is_asked_for(tmp_path):
    def slope(name, gain, unit=None, **options):
        dem = write_dem(tmp_path / name, lambda *at: gain * plane(30, 0)(*at), **options)
        return terrain(dem, unit=unit)["slope_deg"][0]

    feet = {"crs": "+proj=utm +zone=48 +datum=WGS84 +units=ft", "cell": 30}
    assert slope("tagged.tif", 1 / 0.3048, set={"units": ["ft"]}) == pytest.approx(30, abs=0.05)
    assert slope("scaled.tif", 10, set={"scales": [0.1]}) == pytest.approx(30, abs=0.05)
    assert slope("stated.tif", 1 / 0.3048, "ft", **feet) == pytest.approx(30, abs=0.05)
    with pytest.raises(SceneError, match="--dem-unit"):
        slope("unstated.tif", 1, **feet)


def test_a_plain_image_takes_a_dem_of_its_own_shape(tmp_path):
    heights = np.float32(np.arange(SIDE) * np.ones((SIDE, 1)))
    dem = write_raster(tmp_path / "dem.tif", heights, **PLAIN)
    fields = terrain(dem, grid=Grid((SIDE, SIDE), stated_pixel_size=1))
    assert [fields["slope_deg"][0], fields["aspect_deg"][0]] == [45, 270]
    with pytest.raises(SceneError, match="--pixel-size"):
        terrain(dem, grid=Grid((SIDE, SIDE)))
    with pytest.raises(SceneError, match="cannot be laid over"):
        terrain(dem, grid=Grid((200, 200), stated_pixel_size=1))


@pytest.mark.parametrize("shape", [(9, 9), (3, 9, 9)])
def test_a_picture_is_no_dem(tmp_path, shape):
    with pytest.raises(SceneError, match="not a DEM"):
        terrain(write_raster(tmp_path / "shade.tif", np.ones(shape, np.uint8)))
