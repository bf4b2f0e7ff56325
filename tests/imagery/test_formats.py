"""The same ground in any file gives the same pixels."""

import os

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import rasterio.shutil
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, Resampling

import landslip
from landslip.errors import SceneError
from landslip.imagery.box import Box
from landslip.imagery.products import find_sources
from landslip.imagery.scene import open_scene
from landslip.options import ReadOptions
from tests.helpers import PLAIN, metres, read_whole, write_raster


@pytest.fixture
def rgb(hillside):
    return hillside[0][:, :250, :200]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("striped.TIF", {"driver": "GTiff", "interleave": "band"}),
        ("tiled.tiff", {"driver": "GTiff", "tiled": True, "compress": "zstd", "bigtiff": "yes"}),
        ("cog.tif", {"driver": "COG", "blocksize": 128}),
        ("mosaic.vrt", {"driver": "VRT"}),
        ("lossless.jp2", {"driver": "JP2OpenJPEG", "reversible": "yes", "quality": 100}),
        ("plain.PNG", {"driver": "PNG"}),
        ("滑坡 no suffix", {"driver": "GTiff"}),
        ("it's a&b?.dat", {"driver": "GTiff"}),
    ],
)
def test_any_format_under_any_name(tmp_path, rgb, name, options):
    (tmp_path / "in").mkdir()
    rasterio.shutil.copy(write_raster(tmp_path / "a.tif", rgb), tmp_path / "in" / name, **options)
    (source,) = find_sources([tmp_path / "in"])
    np.testing.assert_array_equal(read_whole(source).pixels, rgb)
    assert open_scene(source).grid.pixel_size == pytest.approx((1, 1), rel=1e-4)


def test_a_world_file_places_the_results_but_gives_no_unit(tmp_path, rgb):
    PIL.Image.fromarray(np.dstack(rgb)).save(tmp_path / "a.jpg", quality=95)
    (tmp_path / "a.jgw").write_text("2\n0\n0\n-2\n101\n199\n")
    (summary,) = landslip.detect(tmp_path, tmp_path / "out")["scenes"]
    assert (summary["count"], summary["area_m2"]) == (1, None)
    with rasterio.open(tmp_path / "out" / "a" / "mask.tif") as mask:
        assert (mask.transform, mask.crs) == (metres(2, 100, 200), None)


def test_a_photograph_with_a_palette_is_read_in_colour(tmp_path, rgb):
    image = PIL.Image.fromarray(np.dstack(rgb)).quantize(200)
    image.save(tmp_path / "a?b=c.png")
    np.testing.assert_array_equal(
        np.dstack(read_whole(tmp_path / "a?b=c.png").pixels), image.convert("RGB")
    )


def test_scenes_of_one_stem_get_folders_of_their_own(tmp_path, rgb):
    paths = ["2020/a.tif", "2020/A.png", "2021/a.tif", "2021/b.tif"]
    files = [write_raster(tmp_path / path, rgb[:, :9, :9]) for path in paths]
    names = [source.name for source in find_sources([*files, tmp_path / "2021"])]
    assert names == ["2020_a_tif", "2020_A_png", "2021_a_tif", "b"]


@pytest.mark.parametrize(
    ("pattern", "blue_green_red_nir", "name"),
    [
        ("T48RUU_20220905_{}_10m.tif", ["B02", "B03", "B04", "B08"], "T48RUU_20220905_10m"),
        ("LC08_L2SP_130038_SR_{}.TIF", ["B2", "B3", "B4", "B5"], "LC08_L2SP_130038_SR"),
        ("LE07_L2SP_130038_SR_{}.TIF", ["B1", "B2", "B3", "B4"], "LE07_L2SP_130038_SR"),
        ("{}.tif", ["blue", "green", "red", "nir"], "product"),
    ],
)
def test_one_file_a_band_is_one_scene(tmp_path, rgb, pattern, blue_green_red_nir, name):
    files = [
        write_raster(tmp_path / "product" / pattern.format(band), values)
        for band, values in zip(blue_green_red_nir, [*rgb[::-1], 255 - rgb[0]], strict=True)
    ]
    if name != "product":
        write_raster(tmp_path / "product" / pattern.format("QA"), rgb[0])
    for given in ([tmp_path / "product"], files):
        (source,) = find_sources(given)
        assert source.name == name
        np.testing.assert_array_equal(read_whole(source).pixels, rgb)


def test_a_safe_folder_is_one_scene(tmp_path, rgb):
    inside = tmp_path / "S2A.SAFE" / "GRANULE" / "L2A" / "IMG_DATA" / "R10m"
    for band, values in zip(["B04", "B03", "B02"], rgb, strict=True):
        write_raster(inside / f"T48_{band}_10m.jp2", values, reversible="yes", quality=100)
    assert landslip.detect(tmp_path / "S2A.SAFE", tmp_path / "out")["count"] == 1


def tagged(*names):
    return {"colorinterp": [ColorInterp[name] for name in names]}


@pytest.mark.parametrize(
    ("order", "says"),
    [
        ("rgb", {}),
        ("rgb", {"descriptions": ["b1", "b2", "b3"]}),
        ("rgb", {"descriptions": ["Band 1", "Band 2", "Band 3"]}),
        ("rgb", {"descriptions": ["SR_B3", "SR_B2", "SR_B1"]}),
        ("bgr", tagged("blue", "green", "red")),
        ("bgrn", tagged("blue", "green", "red", "undefined")),
        ("rgbn", tagged("red", "green", "blue", "undefined")),
        ("bgr", {"descriptions": ["B2", "B3", "B4"], **tagged("red", "green", "blue")}),
        ("bgrn", {"descriptions": ["Blue", "Green", "Red", "Near-infrared"]}),
        ("nbngr", {"descriptions": ["coastal_blue", "blue", "green_i", "green", "red"]}),
        ("nbgr", {"descriptions": ["B01", "B02", "B03", "B04"]}),
        ("nbgrn", {"descriptions": ["coastal_blue", "blue", "green", "Red (665 nm)", "red edge"]}),
    ],
)
def test_bands_by_description_then_by_tag(tmp_path, rgb, order, says):
    planes = dict(zip("rgbn", [*rgb, rgb[0] // 2 * (rgb[0] > 40)], strict=True))
    bands = np.array([planes[letter] for letter in order])
    image = read_whole(write_raster(tmp_path / "a.tif", bands, set=says, photometric="minisblack"))
    np.testing.assert_array_equal(image.pixels, rgb)
    assert image.valid.all()


@pytest.mark.parametrize(
    ("count", "says"),
    [
        (1, {}),
        (2, {}),
        (4, {}),
        (4, {"descriptions": ["B1", "B2", "B3", "B4"]}),
        (3, {"descriptions": ["nir", "red", "green"]}),
        (3, {"descriptions": ["B08", "B04", "B03"]}),
        (3, {"descriptions": ["B12", "B11", "B8A"]}),
        (3, {"descriptions": ["swir2", "swir1", "ndvi"]}),
        (3, {"descriptions": ["SR_B1", "SR_B2", "SR_B3"]}),
    ],
)
def test_bands_that_are_missing_or_in_doubt_name_the_option(tmp_path, count, says):
    path = write_raster(tmp_path / "a.tif", np.ones((count, 5, 5), np.uint16), set=says)
    with pytest.raises(SceneError, match=r"a\.tif.*--bands"):
        open_scene(path)
    assert open_scene(path, options=ReadOptions(bands=(1, 1, count))).spec.values.bands == (
        1,
        1,
        count,
    )
    with pytest.raises(SceneError, match="--bands asks for"):
        open_scene(path, options=ReadOptions(bands=(1, 1, count + 1)))


def test_the_colour_tags_that_gdal_gives_any_four_bytes_are_no_evidence(tmp_path, rgb):
    path = write_raster(tmp_path / "bgrn.tif", np.concatenate([rgb[::-1], rgb[1:2] // 2 + 120]))
    with pytest.raises(SceneError, match="--bands"):
        open_scene(path)
    np.testing.assert_array_equal(read_whole(path, bands=(3, 2, 1)).pixels, rgb)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_read_upright(tmp_path, rgb, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(np.dstack(rgb)).save(tmp_path / "a.jpg", quality=98, exif=exif)
    upright = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(tmp_path / "a.jpg")), int)
    assert np.abs(np.dstack(read_whole(tmp_path / "a.jpg").pixels) - upright).mean() < 1
    (tmp_path / "a.jgw").write_text("2\n0\n0\n-2\n101\n199\n")  # a GIS shows it as stored
    assert np.abs(read_whole(tmp_path / "a.jpg").pixels - rgb.astype(int)).mean() < 3


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize("fault", ["none", "other picture", "edited since", "empty"])
@pytest.mark.parametrize("resampling", [Resampling.nearest, Resampling.average])
def test_overviews_are_used_only_if_they_show_the_scene(
    tmp_path, hillside, beside, fault, resampling
):
    now = hillside[0].repeat(2, 1).repeat(2, 2)
    then = {"other picture": now[:, ::-1], "empty": 0 * now}.get(fault, now).copy()
    if fault == "edited since":
        then[:, 300:600, 200:500] = 200
    path = write_raster(tmp_path / "a.tif", then, tiled=True)
    with rasterio.Env(TIFF_USE_OVR=beside), rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4], resampling)
    with rasterio.open(path, "r+") as file:
        file.write(now)
    os.utime(path, (0, 0))  # as a copy may leave it
    scene = open_scene(path)
    assert scene.spec.overviews == (2 if fault == "none" else 0)
    expected = now.reshape(3, 125, 8, 100, 8).mean((2, 4))
    assert np.abs(scene.read(Box.of((125, 100)), (125, 100)).pixels - expected).mean() < 4
    assert np.abs(scene.thumbnail(125).pixels - expected).mean() < 10


def test_overviews_beside_a_scene_that_was_edited_later_are_not_used(tmp_path, rgb):
    path = write_raster(tmp_path / "a.tif", rgb)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(path, "r+") as file:
        file.build_overviews([2])
    for time, levels in ((path.stat().st_mtime + 9, 1), (0, 0)):
        os.utime(f"{path}.ovr", (time, time))
        assert open_scene(path).spec.overviews == levels


def test_control_points_are_refused_with_the_cure(tmp_path, rgb):
    points = [GroundControlPoint(row, col, col, -row) for row, col in [(0, 0), (9, 0), (0, 9)]]
    with pytest.raises(SceneError, match="gdalwarp"):
        open_scene(write_raster(tmp_path / "a.tif", rgb, transform=None, gcps=points))


def test_metres_that_are_tagged_as_degrees_are_refused(tmp_path, rgb):
    with pytest.raises(SceneError, match="--pixel-size"):
        open_scene(write_raster(tmp_path / "a.tif", rgb, crs="EPSG:4326"))


@pytest.mark.parametrize(("side", "bands"), [(2_000_000_000, 3), (600_000, 3), (9, 5000)])
def test_a_header_past_the_limits_is_refused_at_once(tmp_path, side, bands):
    band = '<VRTRasterBand dataType="Byte"/>'
    path = tmp_path / "huge.vrt"
    path.write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{band * bands}</VRTDataset>'
    )
    with pytest.raises(SceneError, match=r"huge\.vrt.*The limit is"):
        open_scene(path)


def test_a_vrt_whose_tile_is_gone_is_refused(tmp_path, rgb):
    tile = write_raster(tmp_path / "tile.png", rgb, **PLAIN)
    rasterio.shutil.copy(tile, tmp_path / "a.vrt", driver="VRT")
    tile.unlink()
    with pytest.raises(SceneError, match=r"a\.vrt"):
        landslip.detect(tmp_path / "a.vrt", tmp_path / "out")


def test_every_odd_raster_is_mapped_or_refused_by_name(tmp_path, shared):
    files = [f for f in sorted(shared.glob("rasters/*/*")) if f.suffix not in (".wld", ".msk")]
    refusals = {}
    for file in files:
        try:
            landslip.detect(file, tmp_path, outputs="mask")
        except SceneError as error:
            refusals[file] = str(error)
    assert all(str(file) in message for file, message in refusals.items())
    mapped = {file.name for file in files if file not in refusals}
    assert {"RGB.byte.tif", "RGBA.uint16.tif", "all-nodata.tif", "autzen.jpg", "rgb.tif"} <= mapped


def test_a_paletted_scene_reads_the_same_from_its_overviews(tmp_path, rgb):
    image = PIL.Image.fromarray(np.dstack(rgb)).quantize(200)
    image.resize((800, 1000), PIL.Image.Resampling.NEAREST).save(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif", "r+") as file:
        file.build_overviews([2, 4, 8])
    pixels, _ = open_scene(tmp_path / "a.tif").read(Box.of((250, 200)), (250, 200))
    np.testing.assert_array_equal(np.dstack(pixels), image.convert("RGB"))
