from dataclasses import replace

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from landslip.detection import engine as engines
from landslip.detection.detector import Detector
from landslip.detection.windows import Axis, Windows
from landslip.errors import ModelError
from landslip.imagery.scene import open_scene
from landslip.model.card import Card, Windowing
from tests.helpers import metres, scratch_folder, write_raster


class Engine(engines.Engine):
    """Its answer depends on the whole window and on the place in it, so overlaps disagree."""

    name, precision = "test", "fp32"

    def __init__(self):
        self.calls = 0

    def __call__(self, windows):
        self.calls += 1
        red = windows[:, 0] / 255
        slope = np.linspace(0, 1, red.shape[1])[:, None] * np.linspace(1, 0.2, red.shape[2])
        return ((red + slope + red[:, :3, :3].mean()) / 3).astype(np.float32)[:, None]


class Answering(Engine):
    def __init__(self, answer):
        self.answer = answer

    def __call__(self, windows):
        return self.answer(windows)


def detector(engine=None, **windowing):
    card = Card(
        name="test",
        network="none",
        bands=("red", "green", "blue"),
        mean=(0, 0, 0),
        std=(1, 1, 1),
        pixel_size=(1, 5),
        windowing=Windowing(**windowing),
        threshold=0.5,
        min_area_m2=0,
    )
    return Detector(card, engine or Engine())


def noise(shape):
    return np.random.default_rng(0).integers(1, 255, (3, *shape), np.uint8)


def percent(runner, path, tile=(2048, 2048)):
    scene = open_scene(path)
    result = np.empty(scene.grid.shape, np.uint8)
    with scratch_folder() as scratch:
        probability = runner.run(scene, scratch).probability
        for box in scene.grid.box.tiles(tile):
            result[box.within(scene.grid.box)] = probability.read(box)
    return result


def plain_fusion(pixels, size, stride):
    """The textbook sliding window, on the whole array."""
    height, width = pixels.shape[1:]
    padding = [(0, 0), (0, max(size - height, 0)), (0, max(size - width, 0))]
    pixels = np.pad(pixels, padding, "symmetric")
    rows, columns = np.indices((size, size)) - (size - 1) / 2
    bell = np.exp(-(rows**2 + columns**2) / (2 * (size / 8) ** 2))
    total, weight = np.zeros((2, *pixels.shape[1:]))
    tops, lefts = ({min(s, n - size) for s in range(0, n, stride)} for n in pixels.shape[1:])
    for top in tops:
        for left in lefts:
            window = np.s_[top : top + size, left : left + size]
            total[window] += bell * Engine()(pixels[None, :, *window])[0, 0]
            weight[window] += bell
    return (total / weight)[:height, :width]


shapes = st.tuples(st.integers(1, 200), st.integers(1, 200))


@given(shapes, st.sampled_from([(32, 16), (64, 32), (64, 64), (96, 40)]))
def test_fusion_equals_a_plain_whole_array_reference(shape, windowing):
    size, stride = windowing
    with scratch_folder() as folder:
        path = write_raster(folder / "a.tif", noise(shape))
        fused = percent(replace(detector(size=size, stride=stride), block=70), path)
    # Half a percent is the rounding of the stored result.
    assert np.abs(fused - 100 * plain_fusion(noise(shape), size, stride)).max() < 0.52


@given(
    shapes,
    st.sampled_from([0.3, 1, 8]),
    st.sampled_from(["fixed", "free", "local"]),
    st.sampled_from([0, 1.5]),
    st.integers(1, 150),
    st.integers(1, 4),
)
def test_result_is_the_same_for_any_block_tile_and_workers(shape, size, mode, blur, block, workers):
    pixels = noise(shape)
    pixels[:, shape[0] // 3 : shape[0] // 2 + 40, 20:150] = 0
    runner = detector(mode=mode, size=64, stride=32 if mode == "local" else 48, blur=blur)
    with scratch_folder() as folder:
        path = write_raster(folder / "a.tif", pixels, transform=metres(size), nodata=0)
        expected = percent(runner, path)
        cut_up = percent(replace(runner, block=block, workers=workers), path, (57, 91))
    np.testing.assert_array_equal(cut_up, expected)
    np.testing.assert_array_equal(expected == 255, pixels[0] == 0)


@pytest.mark.parametrize("mode", ["fixed", "free", "whole"])
@pytest.mark.parametrize(("size", "stride"), [(64, 32), (64, 64), (128, 120), (96, 7)])
def test_every_pixel_is_covered_at_every_length(mode, size, stride):
    for length in range(1, 400):
        axis = Axis.plan(length, Windowing(mode=mode, size=size, stride=stride))
        total = np.zeros(length)
        for window, start in enumerate(axis.starts):
            total[start : start + axis.size] += axis.shares(window)
        np.testing.assert_allclose(total, 1, atol=1e-6)
        assert axis.size % 32 == 0
        assert mode == "whole" or axis.size <= size


@given(
    st.integers(1, 40_000), st.sampled_from([(64, 32), (512, 448), (768, 672)]), st.integers(0, 31)
)
def test_local_windows_begin_on_one_lattice_and_cover_every_pixel(length, windowing, before):
    size, stride = windowing
    axis = Axis.plan(length, Windowing(mode="local", size=size, stride=stride), before)
    total = np.zeros(length)
    for window, start in enumerate(axis.starts):
        total[max(start, 0) : start + axis.size] += axis.shares(window)
    np.testing.assert_allclose(total, 1, atol=1e-6)
    assert {(start + before) % 32 for start in axis.starts} == {0}
    assert set(np.diff(axis.starts)) <= {axis.size - (size - stride)}


@given(st.integers(0, 70), st.integers(0, 70), st.sampled_from([1, 10]), st.booleans())
def test_local_windows_fall_alike_on_any_cut_of_a_scene(down, across, size, south_up):
    def lattice(windows):
        return np.float32(np.indices(windows.shape[2:]).prod(0) % 16 == 0)[None, None]

    def mapped(top, left):
        pixels, place = (
            noise((150, 150))[:, top:, left:],
            metres(size) @ Affine.translation(left, top),
        )
        if south_up:
            pixels, place = pixels[:, ::-1], place @ Affine(1, 0, 0, 0, -1, 150 - top)
        runner = detector(Answering(lattice), mode="local", size=128, stride=96)
        with scratch_folder() as folder:
            found = percent(runner, write_raster(folder / "a.tif", pixels, transform=place))
        return found[::-1] if south_up else found

    whole = mapped(0, 0)
    assert whole.std() > 10
    assert np.abs(mapped(down, across).astype(int) - whole[down:, across:]).max() <= 1


@pytest.mark.parametrize("size", [0.5, 1, 8])
@pytest.mark.parametrize("block", [40, 2048])
def test_cloud_is_left_unmapped_unless_it_is_ignored(tmp_path, size, block):
    pixels = np.full((3, 200, 300), 100, np.uint8)
    pixels[2, 40:120, 60:160] = 250
    path = write_raster(tmp_path / "a.tif", pixels, transform=metres(size))
    blue_is_cloud = Answering(lambda w: np.float32([w[:, 0] / 250, w[:, 2] > 175]).swapaxes(0, 1))
    runner = replace(detector(blue_is_cloud, size=64, stride=48), block=block)
    np.testing.assert_array_equal(percent(runner, path), 40)
    expected = np.where(pixels[2] == 250, 255, 40)
    differing = percent(replace(runner, clouds=True), path) != expected
    assert differing.sum() <= 4 * (size != 1)  # resampling may round its corners


def test_free_windows_shrink_to_fit_the_scene():
    windowing = Windowing(mode="free", size=1024, stride=960)
    assert Windows.plan((200, 1100), windowing).window_shape == (224, 608)


def test_no_window_runs_twice_and_empty_ones_never(tmp_path):
    pixels = noise((256, 256))
    pixels[:, :, 128:] = 0
    engine = Engine()
    runner = replace(detector(engine, size=64, stride=32), block=64)
    percent(runner, write_raster(tmp_path / "a.tif", pixels, nodata=0))
    assert engine.calls == 7 * 4


def test_the_network_sees_mirrored_ground_in_place_of_no_data(tmp_path):
    pixels, seen = noise((64, 64)), []
    pixels[:, :, 50:] = 0
    runner = detector(Answering(lambda w: seen.append(w[0]) or Engine()(w)), size=64, stride=64)
    percent(runner, write_raster(tmp_path / "a.tif", pixels, nodata=0))
    np.testing.assert_array_equal(
        seen[0], np.pad(pixels[..., :50], [(0, 0), (0, 0), (0, 14)], "reflect")
    )


def test_blur_is_a_gaussian_of_the_fused_result(tmp_path):
    path = write_raster(tmp_path / "a.tif", noise((90, 90)))
    blurred = percent(detector(size=64, stride=32, blur=2), path)
    expected = ndimage.gaussian_filter(100 * plain_fusion(noise((90, 90)), 64, 32), 2)
    assert np.abs(blurred - expected)[8:-8, 8:-8].max() < 0.52


def test_a_resize_model_sees_one_window_and_answers_on_the_scenes_grid(tmp_path):
    engine = Engine()
    runner = detector(engine, mode="resize", size=64, stride=64)
    assert percent(runner, write_raster(tmp_path / "a.tif", noise((150, 40)))).shape == (150, 40)
    assert engine.calls == 1


def test_a_model_that_gives_nan_is_refused(tmp_path):
    runner = detector(Answering(lambda windows: np.full(windows[:, :1].shape, np.nan, np.float32)))
    with pytest.raises(ModelError, match="weights are broken"):
        percent(runner, write_raster(tmp_path / "a.tif", noise((9, 9))))


@pytest.mark.parametrize("mode", ["fixed", "free", "whole"])
def test_a_users_window_is_taken_exactly(mode):
    assert Windows.plan((900, 900), Windowing(mode=mode).changed(256, None, None)).down.size == 256
