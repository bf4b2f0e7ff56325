import numpy as np
import PIL.Image
import pytest
import rasterio.shutil
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import landslip
from landslip.errors import DatasetError
from landslip.imagery.box import Box
from landslip.imagery.scene import open_scene
from landslip.imagery.values import ValueReader
from tests.helpers import (
    iou,
    mask_of,
    metres,
    pixel_box,
    read_whole,
    scratch_folder,
    write_polygons,
    write_raster,
)


def with_gaps(path, pixels, valid, how, **profile):
    if how == "value":
        return write_raster(path, pixels * valid, nodata=0, **profile)
    if how == "value in one band":
        values = pixels.astype(np.int16)
        values[1, ~valid] = -9999
        return write_raster(path, values, nodata=-9999, **profile)
    if how == "huge value":
        least = np.finfo(np.float32).min
        return write_raster(path, np.where(valid, pixels, least), nodata=least, **profile)
    if how == "nan":
        return write_raster(path, np.where(valid, pixels, np.float32("nan")), **profile)
    if how == "alpha":
        return write_raster(path, np.concatenate([pixels, [valid * np.uint8(255)]]), **profile)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=how == "internal mask"):
        return write_raster(path, pixels, mask=valid, **profile)


WAYS = [
    "value",
    "value in one band",
    "huge value",
    "nan",
    "alpha",
    "internal mask",
    "external mask",
]


@pytest.mark.parametrize("how", WAYS)
@settings(max_examples=6)
@given(
    shape=st.tuples(st.integers(1, 150), st.integers(1, 150)),
    size=st.sampled_from([0.13, 1, 9]),
    share=st.sampled_from([0.01, 0.5, 0.99, 1]),
    grain=st.sampled_from([0, 6]),
)
def test_no_data_stays_exactly_no_data(hillside, how, shape, size, share, grain):
    field = ndimage.gaussian_filter(np.random.default_rng(0).random(shape), grain)
    valid = field > np.quantile(field, share)
    pixels = hillside[0][:, 60 : 60 + shape[0], 40 : 40 + shape[1]]
    with scratch_folder() as folder:
        mask = mask_of(with_gaps(folder / "a.tif", pixels, valid, how, transform=metres(size)))
    np.testing.assert_array_equal(mask != 255, valid)


def test_stray_nan_does_not_change_the_landslides(tmp_path, scene, hillside):
    valid = np.random.default_rng(0).random((500, 400)) > 0.002
    found = mask_of(with_gaps(tmp_path / "a.tif", hillside[0], valid, "nan"))
    assert iou(found[valid], mask_of(scene)[valid]) > 0.95


def test_shadow_that_is_zero_in_one_band_is_data(tmp_path, hillside):
    pixels = hillside[0].copy()
    pixels[2, 50:99] = 0
    assert read_whole(write_raster(tmp_path / "a.tif", pixels, nodata=0)).valid.all()


def test_the_users_nodata_replaces_the_files(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.tile(np.uint8([5, 9, 7]), (3, 1, 1)), nodata=5)
    assert read_whole(path, nodata=9).valid.tolist() == [[True, False, True]]


def footprint(shape):
    rows, columns = np.indices(shape)
    return (rows + 0.4 * columns > 90) & (columns + 0.15 * rows < 420)


@pytest.mark.parametrize(
    ("fill", "factor", "dtype"),
    [
        (0, 1, "uint8"),
        (255, 1, "uint8"),
        (0, 11.3, "uint16"),
        (65_535, 11.3, "uint16"),
        (-9999, 0.001, "float32"),
    ],
)
def test_an_undeclared_collar_is_no_data_and_does_not_disturb_the_scaling(
    tmp_path, hillside, fill, factor, dtype
):
    valid = footprint((500, 400))
    values = np.where(valid, hillside[0] * float(factor), fill).astype(dtype)
    found = read_whole(write_raster(tmp_path / "a.tif", values))
    expected = read_whole(write_raster(tmp_path / "b.tif", values, nodata=fill))
    np.testing.assert_array_equal(found.valid, valid)
    np.testing.assert_array_equal(found.pixels, expected.pixels)


@pytest.mark.parametrize("fill", [0, 255])
def test_a_collar_in_a_jpeg_raises_no_alarm(tmp_path, hillside, fill):
    valid = footprint((500, 400))
    image = PIL.Image.fromarray(np.dstack(np.where(valid, hillside[0], np.uint8(fill))))
    image.save(tmp_path / "a.jpg", quality=80)
    mask = mask_of(tmp_path / "a.jpg")
    assert np.mean(mask[~valid] == 255) > 0.95
    assert not np.any(mask[valid] == 255)
    assert not np.any(mask[~ndimage.binary_dilation(hillside[1], iterations=12)] == 1)


def test_a_collar_on_a_scene_too_large_to_map_in_full(tmp_path, hillside):
    valid = np.kron(footprint((500, 400)), np.ones((1, 9), bool))
    path = write_raster(tmp_path / "a.tif", np.tile(hillside[0], 9) * valid)
    np.testing.assert_array_equal(read_whole(path).valid, valid)


@pytest.mark.parametrize(("fill", "dtype"), [(0, "uint8"), (255, "uint8"), (65_535, "uint16")])
@pytest.mark.parametrize("tiled", [True, False])
def test_a_collar_is_followed_deep_into_a_scene_whose_middle_is_not_read(
    tmp_path, hillside, monkeypatch, fill, dtype, tiled
):
    valid = np.ones((2000, 2000), bool)
    valid[:150] = valid[:1200, 700:730] = valid[1000:1200, 300:730] = False
    values = np.where(valid, np.tile(hillside[0], (4, 5)).astype(dtype), fill)
    path = write_raster(tmp_path / "a.tif", values, tiled=tiled)
    np.testing.assert_array_equal(read_whole(path).valid, valid)

    boxes, read = [], ValueReader.read
    monkeypatch.setattr(ValueReader, "read", lambda *a: boxes.append(a[2]) or read(*a))
    open_scene(path).close()
    if tiled and dtype == "uint8":
        assert sum(np.prod(box.shape) for box in boxes) < 0.4 * valid.size


def test_cloud_along_the_edge_does_not_hide_a_collar_beside_dark_ground(tmp_path, hillside):
    pixels = np.tile(hillside[0], (4, 5)) // 2 + np.uint8(10)
    pixels[:, -300:] = pixels[:, :, -300:] = pixels[:, :100, 700:] = 235
    valid = np.ones((2000, 2000), bool)
    valid[:300, :300] = False
    path = write_raster(tmp_path / "a.tif", pixels * valid, tiled=True)
    np.testing.assert_array_equal(read_whole(path).valid, valid)


@pytest.mark.parametrize(
    "where", ["inside", "at the edge", "wide, at the edge", "in a corner", "large, and fading out"]
)
def test_a_pure_white_scar_is_not_a_collar(tmp_path, hillside, where):
    pixels = hillside[0].astype(float)
    rows, columns = np.indices((500, 400))
    if where == "inside":
        pixels[:, 50:350, 50:350] = 255
    elif where == "at the edge":
        pixels[:, :70, 100:160] = 255
    elif where == "wide, at the edge":
        pixels[:, :110, 100:280] = 255
    elif where == "in a corner":
        pixels[:, np.hypot(rows, columns) < 130 + 20 * np.sin(rows / 12)] = 255
    else:
        pixels += np.clip(600 - 3 * np.hypot(rows, columns - 200), 0, None)
    assert read_whole(
        write_raster(tmp_path / "a.tif", pixels.clip(0, 255).astype("u1"))
    ).valid.all()


@pytest.mark.parametrize("size", [1, 0.4])
@pytest.mark.parametrize("kind", ["gpkg", "tif"])
def test_outside_the_aoi_and_inside_the_exclusion_is_no_data(tmp_path, hillside, size, kind):
    path = write_raster(tmp_path / "a.tif", hillside[0], transform=metres(size))
    areas, wanted = {}, np.zeros((500, 400), bool)
    for name, box in {"aoi": (20, 20, 180, 140), "exclude": (40, 0, 60, 100)}.items():
        top, left, bottom, right = (round(side / size) for side in box)
        wanted[top:bottom, left:right] = name == "aoi"
        areas[name] = tmp_path / f"{name}.{kind}"
        if kind == "gpkg":
            write_polygons(areas[name], [pixel_box(*box)])
        else:
            coarse = np.zeros((100, 100), np.uint8)
            coarse[box[0] // 2 : box[2] // 2, box[1] // 2 : box[3] // 2] = 7
            write_raster(areas[name], coarse, transform=metres(2))
    mask = mask_of(path, **areas)
    np.testing.assert_array_equal(mask != 255, wanted)
    assert iou(mask[wanted], mask_of(path)[wanted]) > 0.98


def test_blocks_outside_the_aoi_are_not_read(tmp_path, scene, monkeypatch):
    boxes, read = [], ValueReader.read

    def noting(self, dataset, box, shape=None):
        if shape is None:  # the rest is the thin survey of the scene's edge
            boxes.append(box)
        return read(self, dataset, box, shape)

    monkeypatch.setattr(ValueReader, "read", noting)
    mask_of(
        scene,
        aoi=write_polygons(tmp_path / "aoi.gpkg", [pixel_box(5, 5, 50, 50)]),
        window=64,
        block=64,
    )
    assert boxes
    assert max(max(box) for box in boxes) <= 128


def test_an_aoi_that_misses_the_scene_is_refused(tmp_path, scene):
    aoi = write_polygons(tmp_path / "aoi.gpkg", [pixel_box(900, 900, 950, 950)])
    with pytest.raises(DatasetError, match=r"aoi\.gpkg marks no part of"):
        landslip.detect(scene, tmp_path / "out", aoi=aoi)


def test_inspect_says_how_no_data_is_recognised(tmp_path, hillside):
    path = write_raster(tmp_path / "a.tif", hillside[0] * footprint((500, 400)), nodata=7)
    facts = landslip.inspect(path)
    assert (
        facts["nodata"]
        == open_scene(path).spec.nodata_marks
        == ["value 7", "undeclared black collar"]
    )
    assert facts["valid_share"] == pytest.approx(footprint((500, 400)).mean(), abs=0.001)


@pytest.mark.parametrize(
    ("fill", "dtype", "black"),
    [(-9999, "int16", 0), (65_535, "uint16", 0), (-3.4e38, "float32", 0), (0, "uint16", 1000)],
)
def test_an_undeclared_hole_is_no_data_and_does_not_disturb_the_scaling(
    tmp_path, hillside, fill, dtype, black
):
    values = (black + hillside[0] * 11.3).astype(dtype)
    values[:, 200:240, 180:220] = fill
    found = read_whole(write_raster(tmp_path / "a.tif", values))
    np.testing.assert_equal(found, read_whole(tmp_path / "a.tif", nodata=fill))
    assert np.sum(~found.valid) == 1600


@pytest.mark.parametrize("frame", ["alpha", "value", "black"])
def test_a_white_collar_inside_a_frame_of_no_data(tmp_path, hillside, frame):
    inside = np.pad(np.ones((488, 388), bool), 6)
    pixels = np.where(footprint((500, 400)), hillside[0], np.uint8(255)) * inside
    path = tmp_path / "a.tif"
    write_raster(path, pixels) if frame == "black" else with_gaps(path, pixels, inside, frame)
    np.testing.assert_array_equal(read_whole(path).valid, footprint((500, 400)) & inside)


def test_the_small_white_corners_of_a_turned_scene(tmp_path, hillside):
    rows, columns = np.abs(np.indices((500, 400)) - np.reshape([249.5, 199.5], (2, 1, 1)))
    valid = rows + columns < 400
    path = write_raster(tmp_path / "a.tif", np.where(valid, hillside[0], np.uint8(255)))
    np.testing.assert_array_equal(read_whole(path).valid, valid)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("legs", [(40, 40), (15, 130), (90, None)])
def test_a_small_white_wedge_or_tile_in_one_corner(tmp_path, hillside, legs, turns):
    rows, columns = np.indices((400, 400)) + 0.5
    fill = (
        rows / legs[0] + columns / legs[1] < 1 if legs[1] else np.maximum(rows, columns) < legs[0]
    )
    valid = ~np.rot90(fill, turns)
    path = write_raster(tmp_path / "a.tif", np.where(valid, hillside[0][:, :400], np.uint8(255)))
    np.testing.assert_array_equal(read_whole(path).valid, valid)


@pytest.mark.parametrize(
    "corners",
    [
        [(0, 0), (150, 0), (110, 90), (0, 120)],
        [(0, 0), (150, 0), (150, 50), (100, 50), (100, 100), (50, 100), (50, 150), (0, 150)],
        [(100, 0), (300, 0), (220, 130)],
    ],
)
def test_white_with_straight_sides_is_fill(tmp_path, hillside, corners):
    valid = ~shapely.contains_xy(shapely.Polygon(corners), *np.indices((500, 400))[::-1] + 0.5)
    path = write_raster(tmp_path / "a.tif", np.where(valid, hillside[0], np.uint8(255)))
    np.testing.assert_array_equal(read_whole(path).valid, valid)


@pytest.mark.parametrize("nodata", [None, 255])
def test_a_lossy_collar_is_found_through_a_vrt_and_beside_a_nodata_tag(tmp_path, hillside, nodata):
    valid = footprint((500, 400))
    pixels = np.where(valid, hillside[0] | np.uint8([[[128]], [[0]], [[0]]]), np.uint8(255))
    path = write_raster(
        tmp_path / "a.tif", pixels, nodata=nodata, compress="jpeg", photometric="ycbcr"
    )
    rasterio.shutil.copy(path, tmp_path / "a.vrt", driver="VRT")
    assert np.mean(read_whole(tmp_path / "a.vrt").valid != valid) < 0.002


def test_a_feathered_alpha_is_still_alpha(tmp_path, hillside):
    alpha = np.clip(8 * ndimage.distance_transform_edt(np.pad(np.ones((300, 200)), 100)), 0, 255)
    path = write_raster(tmp_path / "a.tif", np.concatenate([hillside[0], [alpha]]).astype("u1"))
    np.testing.assert_array_equal(read_whole(path).valid, alpha > 0)


def test_a_missing_tile_in_a_mosaic_is_no_data(tmp_path, hillside):
    tile = write_raster(tmp_path / "tile.tif", hillside[0][:, :50, :50])
    size = 'xSize="50" ySize="50"'
    sources = "".join(
        f'<SimpleSource><SourceFilename>{tile}</SourceFilename><SrcRect xOff="0" yOff="0" {size}/>'
        f'<DstRect xOff="{50 * column}" yOff="{50 * row}" {size}/></SimpleSource>'
        for row, column in np.ndindex(3, 4)
        if (row, column) != (1, 2)
    )
    bands = f'<VRTRasterBand dataType="Byte">{sources}</VRTRasterBand>' * 3
    path = tmp_path / "a.vrt"
    path.write_text(f'<VRTDataset rasterXSize="200" rasterYSize="150">{bands}</VRTDataset>')
    np.testing.assert_array_equal(
        read_whole(path).valid, ~np.pad(np.ones((50, 50), bool), [(50, 50), (100, 50)])
    )


def test_band_files_keep_their_mask(tmp_path, hillside):
    valid = footprint((500, 400))
    for name, band in zip(("red", "green", "blue"), hillside[0], strict=True):
        write_raster(tmp_path / f"{name}.tif", band, mask=valid)
    np.testing.assert_array_equal(mask_of(tmp_path) != 255, valid)


@pytest.mark.parametrize("internal", [True, False])
def test_overviews_that_are_older_than_the_mask_do_not_unmask(tmp_path, hillside, internal):
    path = write_raster(tmp_path / "a.tif", hillside[0])
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2])
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(path, "r+") as file:
        file.write_mask(footprint((500, 400)))
    valid = open_scene(path).read(Box.of((125, 100)), (125, 100)).valid
    assert valid.mean() == pytest.approx(footprint((500, 400)).mean(), abs=0.02)


def test_layers_from_all_over_the_world(tmp_path, scene):
    far = write_polygons(tmp_path / "peru.gpkg", [shapely.box(-80, -5, -70, 5)], "EPSG:4326")
    world = write_polygons(tmp_path / "world.gpkg", [shapely.box(-180, -90, 180, 90)], "EPSG:4326")
    globe = write_raster(
        tmp_path / "g.tif", np.ones((18, 36), "u1"), "EPSG:4326", metres(10, -180, 90)
    )
    assert read_whole(scene, aoi=world, exclude=far).valid.all()
    assert read_whole(scene, aoi=globe).valid.all()
    assert not read_whole(scene, exclude=globe).valid.any()


def test_an_aoi_across_the_antimeridian(tmp_path, hillside):
    path = write_raster(tmp_path / "a.tif", hillside[0], "EPSG:4326", metres(1e-5, 179.998, -17))
    halves = [shapely.box(179.999, -18, 180, -16), shapely.box(-180, -18, -179.9995, -16)]
    valid = read_whole(path, aoi=write_polygons(tmp_path / "a.gpkg", halves, "EPSG:4326")).valid
    assert np.flatnonzero(valid[9]).tolist() == list(range(100, 250))


def test_an_area_that_cannot_be_placed_is_refused(tmp_path, scene):
    no_crs = write_polygons(tmp_path / "a.shp", [shapely.box(106, 30, 107, 31)], None)
    local = write_polygons(
        tmp_path / "b.gpkg", [pixel_box(0, 0, 9, 9)], 'LOCAL_CS["x",UNIT["metre",1]]'
    )
    for layer in ("landslides", "study area"):
        two_layers = write_polygons(tmp_path / "c.gpkg", [pixel_box(0, 0, 9, 9)], layer=layer)
    for path in (no_crs, local, two_layers):
        with pytest.raises(DatasetError, match=path.name):
            read_whole(scene, exclude=path)
