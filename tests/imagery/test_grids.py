import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from rasterio.warp import Resampling, calculate_default_transform, reproject

import landslip
from landslip.detection.detector import working_shape
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.resample import resample
from landslip.imagery.scene import open_scene
from landslip.imagery.values import ValueReader
from landslip.model.card import Windowing
from landslip.model.file import load_model
from tests.helpers import EAST, METRE, NORTH, UTM, iou, mask_of, metres, write_raster

sides = st.tuples(st.integers(1, 60), st.integers(1, 60))


def shape_for(grid, pixel_size, least_side=0):
    changes = {"pixel_size": pixel_size, "least_side": least_side, "windowing": Windowing()}
    return working_shape(grid, load_model().card.model_copy(update=changes))


def resampled(planes, target, box=None):
    whole = Box.of(planes.shape[1:])
    return resample(
        lambda part: planes[:, *part.within(whole)], whole.shape, target, box or Box.of(target)
    )


@given(sides, sides, sides)
def test_resampling_keeps_a_constant_and_does_not_depend_on_the_box(source, target, tile):
    planes = np.stack([np.random.default_rng(0).random(source), np.full(source, 7)]).astype("f4")
    whole = resampled(planes, target)
    np.testing.assert_allclose(whole[1], 7, rtol=1e-5)
    box = Box.of(target).tiles(tile)[-1]
    np.testing.assert_array_equal(resampled(planes, target, box), whole[:, box.top :, box.left :])


def test_resampling_averages_on_the_way_down_and_is_bilinear_on_the_way_up():
    assert resampled(np.uint8([[[0, 4, 8, 200]]]), (1, 2)).tolist() == [[[2, 104]]]
    assert resampled(np.uint8([[[0, 8]]]), (1, 4)).tolist() == [[[0, 2, 6, 8]]]


@pytest.mark.parametrize(
    ("size", "side"), [(0.03, 30), (0.5, 500), (0.99, 1000), (3, 1000), (8, 1600), (30, 2000)]
)
def test_a_scene_is_brought_into_the_range_but_enlarged_at_most_twice(size, side):
    assert shape_for(Grid((1000, 1000), stated_pixel_size=size), (1, 5)) == (side, side)


def test_each_axis_of_a_pixel_in_degrees_has_its_own_factor():
    grid = Grid((1000, 1000), Affine(5e-6, 0, 10, 0, -5e-6, 60), CRS.from_epsg(4326))
    assert shape_for(grid, (1, 5)) == (557, 279)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=tmerc +lon_0=106 +units=ft"])
def test_the_same_ground_in_another_crs_has_the_same_landslides(tmp_path, scene, hillside, crs):
    bounds = EAST, NORTH - 500, EAST + 400, NORTH
    transform, width, height = calculate_default_transform(UTM, crs, 400, 500, *bounds)
    warped = np.zeros((3, height, width), np.uint8)
    reproject(
        hillside[0],
        warped,
        METRE,
        src_crs=UTM,
        dst_transform=transform,
        dst_crs=crs,
        resampling=Resampling.cubic,
    )
    found = landslip.detect(write_raster(tmp_path / "b.tif", warped, crs, transform), tmp_path)
    expected = landslip.detect(scene, tmp_path)
    assert found["count"] == expected["count"]
    assert found["area_m2"] == pytest.approx(expected["area_m2"], rel=0.05)
    assert found["mapped_area_m2"] == pytest.approx(200_000, rel=0.005)


def test_a_south_up_scene_has_exactly_the_same_landslides(tmp_path, scene, hillside):
    upside_down = Affine(1, 0, EAST, 0, 1, NORTH - 500)
    path = write_raster(tmp_path / "b.tif", hillside[0][:, ::-1], transform=upside_down)
    options = {"window": 128, "block": 200}
    np.testing.assert_array_equal(mask_of(path, **options)[::-1], mask_of(scene, **options))


def test_a_drone_orthophoto_is_read_from_its_overviews_and_mapped_on_its_own_grid(
    tmp_path, hillside, monkeypatch
):
    ground = hillside[0][:, 40:200, 30:190]
    fine = ground.repeat(16, axis=1).repeat(16, axis=2)
    path = write_raster(tmp_path / "fine.tif", fine, transform=metres(1 / 16), tiled=True)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4, 8, 16], Resampling.average)
    expected = mask_of(write_raster(tmp_path / "coarse.tif", ground))
    assert iou(mask_of(path), np.kron(expected, np.ones((16, 16)))) > 0.95

    scene, widths, read = open_scene(path), set(), ValueReader.read
    monkeypatch.setattr(ValueReader, "read", lambda *a: widths.add(a[1].width) or read(*a))
    np.testing.assert_array_equal(scene.read(Box.of((160, 160)), (160, 160)).pixels, ground)
    assert widths == {320}


def test_far_coarser_pixels_are_said_in_the_log_and_in_the_report(tmp_path, hillside, caplog):
    for size in (10, 30):
        path = write_raster(
            tmp_path / f"{size}.tif", hillside[0][:, :64, :64], transform=metres(size)
        )
        landslip.detect(path, tmp_path)
        report = (tmp_path / str(size) / "report.html").read_text(encoding="utf-8")
        assert ("far coarser" in report) == ("far coarser" in caplog.text) == (size == 30)


@pytest.mark.parametrize(
    ("side", "size", "expected"),
    [(1024, 0.25, 256), (400, 0.25, 128), (128, 0.25, 64), (90, 0.8, 90), (60, 2, 60)],
)
def test_a_small_fine_image_is_shrunk_less(side, size, expected):
    grid = Grid((side, side), stated_pixel_size=size)
    assert shape_for(grid, (1, 7), least_side=128) == (expected, expected)
