from itertools import product

import numpy as np
import pytest

from landslip.datasets.folders import DatasetSettings, find_examples
from landslip.errors import DatasetError
from landslip.imagery.bands import COLOUR
from landslip.imagery.box import Box
from landslip.progress import silent
from landslip.training.data.cache import PageCache
from landslip.training.data.samples import load_samples
from landslip.training.data.split import split
from landslip.training.optim.losses import IGNORE
from landslip.training.trainer import judge
from tests.helpers import (
    EAST,
    NORTH,
    PLAIN,
    metres,
    pixel_box,
    texture,
    write_polygons,
    write_raster,
)


def loaded(folder, *found, shape=lambda grid: grid.shape):
    return load_samples(
        find_examples(*found or [folder]), COLOUR, shape, PageCache(folder), 1, silent
    )


def dots(side, every=48):
    return np.uint8(np.outer(*[np.arange(side) % every < 12] * 2))


def test_both_sides_have_the_landslide_share_of_the_whole(tmp_path):
    sizes = np.random.default_rng(0).integers(0, 32, 27)
    for number, size in enumerate(sizes):
        mask = np.uint8(np.outer(*[np.arange(32) < size] * 2))
        write_raster(tmp_path / "images" / f"{number}.png", texture(32, number), **PLAIN)
        write_raster(tmp_path / "masks" / f"{number}.png", mask, **PLAIN)
    samples = loaded(tmp_path)
    training, validation = split(samples, 0.26, 0, None)
    aside = [sample for sample in samples if sample.example in validation]
    assert (len(training), len(aside), len({*training, *aside})) == (20, 7, 27)
    for side in (training, aside):
        share = np.mean([sample.landslide for sample in side]) / 32**2
        assert share == pytest.approx(np.mean(sizes**2) / 32**2, abs=0.003)
    assert len(split(samples, 0.26, 0, limit=3 * 32**2 / 1e6).validation) == 3


@pytest.mark.parametrize("factor", [1, 0.7, 2])
def test_one_scene_is_split_by_place_within_its_area_of_interest(tmp_path, factor):
    scene = write_raster(tmp_path / "scene.tif", texture(640, 0))
    labels = write_raster(tmp_path / "labels.tif", dots(640))
    aoi = write_polygons(tmp_path / "aoi.gpkg", [pixel_box(100, 30, 600, 640)])
    shape = (round(640 * factor),) * 2
    samples = loaded(tmp_path, scene, labels, DatasetSettings(aoi=aoi), shape=lambda grid: shape)
    (sample,), (example,) = split(samples, 0.2, 0, None)
    learnt = sample.labels(Box.of(shape)) != IGNORE
    judged = example.open(COLOUR).read(Box.of(shape), shape).valid
    assert not (learnt & judged).any()
    assert not (learnt | judged)[: int(99 * factor)].any()
    assert (
        0.1
        < judged.sum() / (500 * 610 * factor**2)
        < 0.3
        < 0.6
        < learnt.sum() / (500 * 610 * factor**2)
    )


@pytest.mark.parametrize("placed", [True, False])
def test_tiles_that_overlap_never_lie_on_both_sides(tmp_path, placed):
    ground, mask = texture(480, 1), dots(480)
    for top, left in product(range(0, 353, 70), repeat=2):
        where = {"transform": metres(1, EAST + left, NORTH - top)} if placed else PLAIN
        cut = np.s_[..., top : top + 128, left : left + 128]
        write_raster(tmp_path / "images" / f"{top}_{left}.tif", ground[cut], **where)
        write_raster(tmp_path / "masks" / f"{top}_{left}.tif", mask[cut], **where)
    training, validation = split(loaded(tmp_path), 0.15, 0, None)
    first, second = (
        np.array([e.image.stem.split("_") for e in side], int)
        for side in ([sample.example for sample in training], validation)
    )
    shared = np.prod(np.clip(128 - np.abs(first[:, None] - second), 0, None), axis=2) / 128**2
    assert shared.max() <= (0 if placed else 0.25)  # pixels alone can miss a shared corner
    assert len(training) > 18


@pytest.mark.parametrize("shift", [0, 410])
def test_scenes_that_overlap_give_up_the_same_ground(tmp_path, shift):
    for number in (0, 1):
        where = {"transform": metres(1, EAST + number * shift)}
        write_raster(tmp_path / "images" / f"{number}.tif", texture(448, number), **where)
        write_raster(tmp_path / "masks" / f"{number}.tif", dots(448), **where)
    whole = Box.of((448, 448))
    for seed in range(4):
        training, validation = split(loaded(tmp_path), 0.2, seed, None)
        learnt, judged = np.zeros((2, 448, 448 + shift), bool)
        for sample in training:
            learnt[:, int(sample.example.image.stem) * shift :][:, :448] |= (
                sample.labels(whole) != IGNORE
            )
        for example in validation:
            judged[:, int(example.image.stem) * shift :][:, :448] |= example.open(COLOUR).valid(
                whole
            )
        assert not (learnt & judged).any()
        assert (learnt.mean() > 0.6, judged.mean() > 0.1) == (True, True)


def test_one_landslide_cannot_serve_both_sides(tmp_path):
    scene = write_raster(tmp_path / "scene.tif", texture(300, 0))
    labels = write_polygons(tmp_path / "one.gpkg", [pixel_box(70, 70, 100, 100)])
    with pytest.raises(DatasetError, match="too few landslides"):
        split(loaded(tmp_path, scene, labels), 0.2, 0, None)


def test_too_little_ground_to_split_says_so(tmp_path):
    scene = write_raster(tmp_path / "scene.tif", texture(50, 0))
    samples = loaded(tmp_path, scene, write_raster(tmp_path / "labels.tif", dots(50)))
    with pytest.raises(DatasetError, match=r"scene\.tif.*--val"):
        split(samples, 0.2, 0, None)


def test_false_alarms_count_in_a_group_with_no_landslide():
    examples = [type("Example", (), {"group": name}) for name in ("slides", "town")]
    histograms = np.zeros((2, 2, 101), np.int64)
    histograms[0, 1, 90] = histograms[1, 0, 60] = 100
    assert judge(examples, histograms, 0.5).iou == 0.5
    assert judge(examples, histograms, None)[:2] == (1, 0.61)
