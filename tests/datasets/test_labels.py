import numpy as np
import PIL.Image
import pytest
import shapely
from rasterio.crs import CRS
from rasterio.warp import transform_geom

from landslip.datasets.folders import DatasetSettings
from landslip.datasets.labels import open_labels
from landslip.errors import DatasetError
from landslip.imagery.grid import Grid
from tests.helpers import (
    EAST,
    METRE,
    NORTH,
    PLAIN,
    UTM,
    metres,
    pixel_box,
    write_polygons,
    write_raster,
)

SCAR = np.zeros((48, 64), bool)
SCAR[8:30, 10:44] = True
GRID = Grid(SCAR.shape, METRE, CRS.from_string(UTM))


def read(path, *others, **stated):
    return open_labels(path, GRID, DatasetSettings(**stated).encoding([path, *others])).read(
        GRID.box
    )


def painted(landslide, background=0):
    return np.where(SCAR, np.reshape(landslide, (-1, 1, 1)), np.reshape(background, (-1, 1, 1)))


@pytest.mark.parametrize(
    "values",
    [
        painted(1),
        painted(255),
        painted([255, 0, 255]),
        painted([0, 0, 128]),
        painted([255, 255, 255, 255], [0, 0, 0, 255]),
        painted([200, 0, 0, 255], [255, 255, 255, 0]),
    ],
    ids=["0/1", "0/255", "magenta", "navy", "opaque RGBA", "transparent background"],
)
def test_masks_as_publishers_save_them(tmp_path, values):
    landslide, valid = read(write_raster(tmp_path / "m.png", values.astype(np.uint8), **PLAIN))
    np.testing.assert_array_equal(landslide, SCAR)
    assert valid.all()


@pytest.mark.parametrize("black_first", [True, False])
def test_palette(tmp_path, black_first):
    image = PIL.Image.fromarray((black_first == SCAR).astype(np.uint8))
    image.putpalette([0, 0, 0, 128, 0, 0] if black_first else [128, 0, 0, 0, 0, 0])
    image.save(tmp_path / "m.png")
    np.testing.assert_array_equal(read(tmp_path / "m.png").landslide, SCAR)


def test_jpeg_noise_is_not_landslide(tmp_path):
    PIL.Image.fromarray(SCAR * np.uint8(255)).save(tmp_path / "m.jpg", quality=70)
    np.testing.assert_array_equal(read(tmp_path / "m.jpg").landslide, SCAR)


def test_255_is_no_data_only_where_the_file_or_the_user_says_so(tmp_path):
    values = SCAR.astype(np.uint8)
    values[-5:] = 255
    tagged = write_raster(tmp_path / "tagged.tif", values, nodata=255)
    untagged = write_raster(tmp_path / "untagged.tif", values)
    for landslide, valid in (read(tagged), read(untagged, ignore_value=255)):
        np.testing.assert_array_equal(landslide, SCAR)
        np.testing.assert_array_equal(valid, values != 255)
    with pytest.raises(DatasetError, match=r"untagged\.tif.*ignore_value"):
        read(untagged)


def test_a_background_that_is_tagged_as_no_data_still_counts(tmp_path):
    assert read(write_raster(tmp_path / "m.tif", SCAR.astype(np.uint8), nodata=0)).valid.all()


def test_two_colours_need_the_users_word(tmp_path):
    path = write_raster(tmp_path / "m.png", painted([255, 0, 0], 255).astype(np.uint8), **PLAIN)
    with pytest.raises(DatasetError, match=r"\[255, 0, 0\]"):
        read(path)
    np.testing.assert_array_equal(read(path, landslide_value=(255, 0, 0)).landslide, SCAR)


def test_a_photograph_is_not_a_mask(tmp_path, hillside):
    with pytest.raises(DatasetError, match="not clear what means landslide"):
        read(write_raster(tmp_path / "m.tif", hillside[0][:, :48, :64]))


def test_a_raster_on_another_grid_is_unknown_where_it_does_not_reach(tmp_path):
    finer = np.kron(SCAR[4:40], np.ones((2, 2))).astype(np.uint8)
    path = write_raster(tmp_path / "m.tif", finer, transform=metres(0.5, EAST, NORTH - 4))
    landslide, valid = read(path)
    np.testing.assert_array_equal(landslide, SCAR)
    assert np.flatnonzero(valid.any(axis=1)).tolist() == list(range(4, 40))


def test_a_plain_mask_of_another_size_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="63 × 48 px"):
        read(write_raster(tmp_path / "m.png", SCAR[:, 1:].astype(np.uint8), **PLAIN))


@pytest.mark.parametrize("name", ["l.gpkg", "l.shp", "l.geojson"])
def test_polygons_in_another_crs(tmp_path, name):
    moved = shapely.geometry.shape(transform_geom(UTM, "EPSG:4326", pixel_box(8, 10, 30, 44)))
    path = write_polygons(tmp_path / name, [moved], "EPSG:4326")
    np.testing.assert_array_equal(read(path).landslide, SCAR)


def test_a_bow_tie_is_mended(tmp_path):
    corners = np.array([(0, 0), (40, -40), (40, 0), (0, -40)]) + np.array([EAST, NORTH])
    path = write_polygons(tmp_path / "l.gpkg", [shapely.Polygon(corners)])
    assert read(path).landslide.sum() == pytest.approx(800, abs=41)


def test_labels_that_miss_the_image_or_are_not_areas_are_refused(tmp_path):
    elsewhere = write_raster(tmp_path / "far.tif", SCAR.astype(np.uint8), transform=metres(1, 5e5))
    for path in (elsewhere, write_polygons(tmp_path / "far.gpkg", [pixel_box(900, 0, 910, 9)])):
        with pytest.raises(DatasetError, match=r"far\..*wholly outside"):
            read(path)
    with pytest.raises(DatasetError, match="points or lines"):
        read(write_polygons(tmp_path / "p.gpkg", [shapely.Point(EAST + 3, NORTH - 3)]))
