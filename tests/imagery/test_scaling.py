import numpy as np
import pytest

from landslip.imagery.box import Box
from landslip.imagery.scene import open_scene
from landslip.options import ReadOptions
from tests.helpers import iou, mask_of, pixel_box, read_whole, write_polygons, write_raster


def encoded(pixels, black, white, dtype):
    """As a sensor would store it, with noise in the low bits so that they give nothing away."""
    fine = (pixels + np.random.default_rng(0).uniform(-0.45, 0.45, pixels.shape)).clip(0, 255)
    values = black + fine / 255 * (white - black)
    return (values if np.dtype(dtype).kind == "f" else values.round()).astype(dtype)


ENCODINGS = {
    "12 bits in 16": (0, 4095, "uint16"),
    "16 bits": (0, 65_535, "uint16"),
    "reflectance to 10,000": (0, 10_000, "uint16"),
    "reflectance to 3,000": (0, 3000, "int16"),
    "float to 1": (0, 1, "float32"),
    "float reflectance": (0, 0.35, "float64"),
    "float to 255": (0, 255, "float32"),
    "signed about zero": (-32_768, 32_767, "int16"),
    "Sentinel-2's offset": (1000, 4000, "uint16"),
    "Landsat's offset": (7273, 18_000, "uint16"),
    "an unheard-of offset": (3000, 7000, "uint16"),
}


@pytest.fixture(scope="module")
def real(shared):
    """Four real images at 1 m."""
    files = sorted(shared.glob("landslides/val/sichuan/images/*"))[:4]
    cells = [open_scene(file).read(Box.of((256, 256)), (256, 256)).pixels for file in files]
    return np.block([cells[:2], cells[2:]])


@pytest.mark.parametrize("ground", ["hillside", "real"])
@pytest.mark.parametrize("encoding", ENCODINGS.values(), ids=ENCODINGS)
def test_any_encoding_gives_the_landslides_of_the_8_bit_scene(tmp_path, request, ground, encoding):
    pixels = request.getfixturevalue(ground)[0 if ground == "hillside" else ...]
    expected = mask_of(write_raster(tmp_path / "a.tif", pixels))
    found = mask_of(write_raster(tmp_path / "b.tif", encoded(pixels, *encoding)))
    assert iou(found, expected) >= (0.8 if encoding[0] else 0.9)


@pytest.mark.parametrize("encoding", ENCODINGS.values(), ids=ENCODINGS)
def test_plain_forest_is_not_stretched_into_landslides(tmp_path, hillside, encoding):
    forest = hillside[0][:, ~hillside[1].any(axis=1)][:, 10:-10]
    forest = forest[:, forest.max(axis=(0, 2)) < 150]
    path = write_raster(tmp_path / "a.tif", encoded(forest, *encoding))
    assert np.median(read_whole(path).pixels) < 120
    assert not mask_of(path).any()


@pytest.mark.parametrize("share", [0.05, 0.45, 0.8])
@pytest.mark.parametrize(
    ("black", "white", "dtype", "profile"),
    [
        (0, 3000, "uint16", {}),
        (0, 3000, "uint16", {"nbits": 15}),
        (1000, 4000, "uint16", {}),
        (7273, 18_182, "uint16", {}),
        (0, 0.3, "float32", {}),
    ],
)
@pytest.mark.parametrize("cloud", [(1.8, 3.7), (2.3, 3.3), (3, 6)], ids=str)
def test_cloud_and_snow_do_not_move_the_scaling(
    tmp_path, hillside, share, black, white, dtype, profile, cloud
):
    """`cloud` is in whites. Its edge is soft, its bands differ a little, and it may saturate."""
    values, rng = encoded(hillside[0], black, white, "float64"), np.random.default_rng(0)
    bright = rng.uniform(*cloud, (500, 400)) * rng.uniform(0.95, 1, (3, 500, 400))
    opacity = np.clip((500 * share - np.arange(500)) / 15, 0, 1)[:, None]
    values += opacity * (np.minimum(black + bright * (white - black), 65_535) - values)
    scaling = open_scene(
        write_raster(tmp_path / "a.tif", values.astype(dtype), **profile)
    ).spec.scaling
    assert (scaling.black[0], scaling.white[0]) == pytest.approx((black, white))


GROUNDS = {
    "forest": ([0.025, 0.045, 0.02], 0),
    "dark forest": ([0.012, 0.025, 0.012], 0),
    "hazy forest": ([0.045, 0.07, 0.09], 1000),
    "forest by a lake": ([0.025, 0.045, 0.02], 1000),
    "dry": ([0.27, 0.2, 0.14], 0),
}
BRIGHT = {
    "nothing": (0, [0, 0, 0], 0),
    "coloured noise": (0.05, [0.8, 0.8, 0.8], 0.35),
    "much of it": (0.45, [0.8, 0.8, 0.8], 0.35),
    "blue snow": (0.1, [0.6, 0.75, 0.9], 0.05),
    "roofs": (0.004, [0.55, 0.42, 0.3], 0.05),
    "all but a gap": (0.96, [0.8, 0.8, 0.8], 0.1),
}


@pytest.mark.parametrize("bright", BRIGHT)
@pytest.mark.parametrize("ground", GROUNDS)
def test_reflectance_has_one_mapping_whatever_else_is_in_the_scene(tmp_path, ground, bright):
    (colour, black), (share, other, spread) = GROUNDS[ground], BRIGHT[bright]
    rng = np.random.default_rng(0)
    values = np.reshape(colour, (3, 1, 1)) * rng.uniform(0.6, 1.3, (250, 200))
    if "lake" in ground:
        values[:, -1] = rng.uniform(-0.03, 0, 200)
    rows = round(250 * share)
    values[:, :rows] = np.reshape(other, (3, 1, 1)) * (
        1 + spread * rng.uniform(-1, 1, (3, rows, 200))
    )
    path = write_raster(tmp_path / "a.tif", np.uint16(black + 10_000 * values))
    scaling = open_scene(path).spec.scaling
    assert (scaling.black[0], scaling.white[0]) == (black, black + 3000)


@pytest.mark.parametrize("white", [1, 10_000])
@pytest.mark.parametrize(("bright", "share"), [([1, 0.97, 0.9], 1), ([0.97, 0.98, 1], 0.3)])
def test_bright_scars_in_dark_forest_are_told_from_cloud(tmp_path, white, bright, share):
    rng = np.random.default_rng(0)
    values = np.reshape([0.06, 0.09, 0.05], (3, 1, 1)) * rng.uniform(0.6, 1.3, (250, 200))
    values[:, :50] = np.reshape(bright, (3, 1, 1)) * rng.uniform(0.35, 1, (50, 200))
    path = write_raster(tmp_path / "a.tif", np.float32(white * values))
    assert open_scene(path).spec.scaling.white[0] == share * white


def test_excluded_ground_does_not_move_the_scaling(tmp_path, hillside):
    values = encoded(hillside[0], 0, 3000, "uint16")
    values[:, :300] = np.uint16([[[9000]], [[6000]], [[3000]]]) + values[:, :300] // 9
    path = write_raster(tmp_path / "a.tif", values)
    area = write_polygons(tmp_path / "desert.gpkg", [pixel_box(0, 0, 300, 400)])
    assert open_scene(path).spec.scaling.white[0] > 3000
    assert open_scene(path, options=ReadOptions(exclude=area)).spec.scaling.white[0] == 3000


def test_full_16_bits_with_shadows_near_landsat_s_offset_keep_their_black(tmp_path):
    pixels = np.random.default_rng(0).gamma(2, 16, (3, 200, 200)).clip(0, 80) + 19
    pixels[:, :20] = np.linspace(150, 247, 200)
    path = write_raster(tmp_path / "a.tif", encoded(pixels.round(), 0, 65_535, "uint16"))
    np.testing.assert_array_equal(read_whole(path).pixels, pixels.round())


def test_what_the_file_states_is_used(tmp_path, hillside):
    dim = hillside[0] // 2
    bits = write_raster(tmp_path / "a.tif", encoded(dim, 0, 4095, "uint16"), nbits=12)
    np.testing.assert_array_equal(read_whole(bits).pixels, dim)
    tags = {"scales": [1e-4] * 3, "offsets": [-0.3] * 3}
    shifted = write_raster(
        tmp_path / "b.tif", encoded(hillside[0], 3000, 13_000, "uint16"), set=tags
    )
    np.testing.assert_array_equal(read_whole(shifted).pixels, hillside[0])
    real = write_raster(tmp_path / "c.tif", encoded(dim, 3000, 6000, "uint16"), set=tags)
    np.testing.assert_array_equal(read_whole(real).pixels, dim)


@pytest.mark.parametrize("factor", [1, 16, 257])
def test_8_bit_values_in_a_wider_type_come_back_exactly(tmp_path, hillside, factor):
    path = write_raster(tmp_path / "a.tif", (hillside[0] // 2).astype(np.uint16) * factor)
    np.testing.assert_array_equal(read_whole(path).pixels, hillside[0] // 2)


def test_range_overrules(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.tile(np.int16([-5, 100, 150, 300, 900]), (3, 1, 1)))
    assert read_whole(path, range=(100, 300)).pixels[0].tolist() == [[0, 0, 64, 255, 255]]


def test_a_box_is_scaled_as_the_whole_scene_is(tmp_path, hillside):
    path = write_raster(tmp_path / "a.tif", encoded(hillside[0], 0, 3000, "uint16"))
    part = open_scene(path, options=ReadOptions()).read(Box(0, 0, 20, 20), (500, 400))
    np.testing.assert_array_equal(part.pixels, read_whole(path).pixels[:, :20, :20])


@pytest.mark.parametrize("value", [0, 7, -3, 10_000])
def test_a_scene_of_one_value_has_no_landslide(tmp_path, value):
    path = write_raster(tmp_path / "a.tif", np.full((3, 5, 5), value, np.float32))
    assert 1 not in mask_of(path)
