from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from landslip.datasets.folders import DatasetSettings, find_examples
from landslip.imagery.bands import COLOUR
from landslip.imagery.box import Box
from landslip.progress import silent
from landslip.training.data import cache
from landslip.training.data.anchors import anchor_starts, tile_counts
from landslip.training.data.augment import augment
from landslip.training.data.batches import Batches
from landslip.training.data.samples import load_samples
from landslip.training.optim.losses import IGNORE
from landslip.training.recipe import Augmentation, load_recipe
from tests.helpers import pixel_box, write_polygons, write_raster


def samples_of(folder, masks, shape=lambda grid: grid.shape):
    """Images whose red band shows the mask, and whose green band is their number."""
    for number, mask in enumerate(masks):
        bands = [40 + 160 * mask, np.full(mask.shape, number), np.full(mask.shape, 99)]
        write_raster(folder / "images" / f"{number:02}.tif", np.uint8(bands))
        write_raster(folder / "masks" / f"{number:02}.tif", np.uint8(mask))
    return load_samples(find_examples(folder), COLOUR, shape, cache.PageCache(folder), 1, silent)


def corner(side, size):
    mask = np.zeros((side, side), np.uint8)
    mask[:size, :size] = 1
    return mask


def batches(samples, **changes):
    return Batches(samples, load_recipe("van-uperattn", {"tile": 64, "augment": [], **changes}))


@given(st.tuples(st.integers(1, 90), st.integers(1, 90)), st.integers(1, 70), st.integers(1, 12))
def test_the_summed_area_table_counts_what_cutting_tiles_would(shape, tile, anchors):
    labels = np.random.default_rng(0).choice(np.uint8([0, 1, IGNORE]), shape)
    sample = SimpleNamespace(shape=shape, labels=lambda box: labels[box.within(Box.of(shape))])
    tops, lefts = (anchor_starts(length, tile, anchors) for length in shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Box.tiles, "__defaults__", ((25, 31),))
        counts = tile_counts(sample, tops, lefts, tile)
    cut = [[labels[top : top + tile, left : left + tile] for left in lefts] for top in tops]
    assert counts[0].tolist() == [[np.sum(piece == 1) for piece in row] for row in cut]
    assert counts[1].tolist() == [[np.sum(piece != IGNORE) for piece in row] for row in cut]


def test_balanced_tiles_are_half_landslide_and_uniform_ones_are_as_the_data(tmp_path):
    samples = samples_of(tmp_path, [corner(256, 90), corner(256, 0)])
    balanced = batches(samples, batch=200)[0][1].float().mean(dim=(1, 2))
    np.testing.assert_allclose(balanced[::2] + balanced[1::2], 1, atol=0.06)
    assert len(set(balanced.tolist())) > 100
    uniform = batches(samples, sampler="uniform", batch=400, epoch_length=400, anchors=21)[0]
    assert uniform[0][:4, 1, 0, 0].tolist() == [0, 1, 0, 1]
    assert uniform[1].float().mean() == pytest.approx(0.045, abs=0.015)


def test_uniform_sampling_comes_to_every_anchor(tmp_path):
    samples = samples_of(tmp_path, [np.tri(73, dtype=np.uint8) * corner(73, 50)])
    source = batches(samples, sampler="uniform", batch=100, epoch_length=10, anchors=10)
    assert len({tile.numpy().tobytes() for tile in source[0][1]}) == 100


def test_where_no_tile_is_near_the_wanted_share_the_nearest_take_turns(tmp_path):
    labels = batches(
        samples_of(tmp_path, [corner(200, 0), np.roll(corner(200, 9), (90, 90), (0, 1))]), batch=40
    )[0][1]
    assert labels.sum(dim=(1, 2)).min() > 50
    assert len({tile.numpy().tobytes() for tile in labels}) > 5


def test_an_epoch_of_tiles_shows_each_pixel_once(tmp_path):
    samples = samples_of(tmp_path, [corner(100, 70), corner(64, 5)])
    labels = batches(samples, sampler="tiles", batch=5)[1][1]
    assert ((labels == 1).sum(), (labels != IGNORE).sum()) == (70**2 + 5**2, 100**2 + 64**2)


@pytest.mark.parametrize("sampler", ["mosaic", "balanced", "uniform", "tiles"])
def test_labels_stay_on_their_pixels_and_a_step_always_gives_the_same_batch(tmp_path, sampler):
    masks = [corner(150, 80), corner(50, 30).T[:40], corner(100, 60)[::-1]]
    source = batches(samples_of(tmp_path, masks), sampler=sampler, tile=128, augment=["flips"])
    images, labels = source[3]
    assert (images.shape, labels.shape) == ((12, 3, 128, 128), (12, 128, 128))
    known = labels != IGNORE
    assert ((images[:, 0] > 120) == labels)[known].float().mean() > 0.999
    assert torch.equal(source[3][0], images)
    assert not torch.equal(source[4][0], images)


def test_an_image_that_finds_no_room_on_the_disk_reads_the_same(tmp_path, monkeypatch):
    (kept,) = samples_of(tmp_path, [corner(600, 410)], lambda grid: (400, 400))
    monkeypatch.setattr(cache, "SHARE_OF_DISK", 0)
    (streamed,) = samples_of(tmp_path, [corner(600, 410)], lambda grid: (400, 400))
    box = Box(205, 9, 350, 400)
    np.testing.assert_array_equal(kept.read(box), streamed.read(box))
    assert kept.labels(box).sum() == (273 - 205) * (273 - 9)


def test_tiles_come_from_the_labelled_part_of_a_large_scene(tmp_path):
    scene = write_raster(tmp_path / "scene.tif", np.full((3, 2100, 2100), 90, np.uint8))
    labels = write_polygons(tmp_path / "l.gpkg", [pixel_box(1500, 1500, 1560, 1560)])
    aoi = write_polygons(tmp_path / "aoi.gpkg", [pixel_box(1400, 1400, 1700, 1700)])
    examples = find_examples(scene, labels, DatasetSettings(aoi=aoi))
    room = cache.PageCache(tmp_path)
    (sample,) = load_samples(examples, COLOUR, lambda grid: grid.shape, room, 1, silent)
    assert (sample.known, sample.landslide) == (300**2, 60**2)

    def shares(**changes):
        tiles = batches([sample], sampler="mosaic", batch=60, **changes)[0][1]
        return (tiles != IGNORE).float().mean(), (tiles == 1).float().mean()

    known, landslide = shares()
    assert known > 0.6
    assert shares(focus=1)[1] > 4 * landslide


def test_other_tiles_take_turns_with_as_many_pixels(tmp_path):
    samples = samples_of(tmp_path, [corner(100, 50)])
    source = batches(samples, sampler="mosaic", batch=8, other_tiles=[128])
    assert [source[step][1].shape for step in range(3)] == [(8, 64, 64), (2, 128, 128), (8, 64, 64)]


def test_processes_share_a_batch_without_repeating_a_tile(tmp_path):
    samples = samples_of(tmp_path, [corner(192, 70)])
    recipe = load_recipe(
        "van-uperattn", {"tile": 64, "augment": [], "sampler": "tiles", "batch": 9}
    )
    shares = [Batches(samples, recipe, rank, 2)[0][1] for rank in (0, 1)]
    assert torch.equal(torch.cat(shares), Batches(samples, recipe)[0][1])


@pytest.mark.parametrize(
    ("kind", "bands"),
    [
        (kind, bands)
        for kind in get_args(Augmentation)
        for bands in {"soil": [3], "chroma": [3], "clouds": [], "glare": []}.get(
            kind, [1, 3, 5]
        )  # see test_compositing
    ],
)
def test_each_augmentation_changes_only_what_it_should(kind, bands):
    rng = np.random.default_rng(0)
    tile = rng.integers(50, 200, (bands + 2, 24, 24), np.uint8)
    before = tile.copy()
    results = [augment(tile, list(range(bands)), [kind], rng) for _ in range(60)]
    np.testing.assert_array_equal(tile, before)
    assert any((changed[:bands] != tile[:bands]).any() for changed in results)
    if kind not in ("flips", "gaps"):  # the last band is not optical, and then come the labels
        assert all((changed[bands:] == tile[bands:]).all() for changed in results)
