"""Runs and coverage agree with the masks and polygons that they stand for."""

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rasterio.features import rasterize
from scipy import ndimage

from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.resample import highest_near
from landslip.inventory.coverage import Coverage
from landslip.inventory.rasterized import ground_of, runs_of
from landslip.inventory.runs import Runs, pitch_of

GRID, PITCH = Grid((9, 12)), pitch_of(12)
masks = arrays(bool, GRID.shape)


def runs(mask):
    return Runs.of(mask, GRID.box, PITCH)


@given(masks, masks)
def test_their_set_operations_are_those_of_masks(a, b):
    for found, mask in (
        (runs(a) | runs(b), a | b),
        (runs(a) & runs(b), a & b),
        (runs(a) - runs(b), a & ~b),
    ):
        np.testing.assert_equal(found, runs(mask))


@given(masks, st.integers(1, 20), st.integers(1, 20))
def test_a_sampled_mask_takes_each_pixels_centre(mask, height, width):
    rows, columns = (
        ((np.arange(n) + 0.5) * size / n + 1e-9).astype(int)
        for n, size in ((height, 9), (width, 12))
    )
    box = Box(height // 3, width // 2, height, width)
    expected = mask[np.ix_(rows, columns)][box.top :, box.left :]
    np.testing.assert_array_equal(runs(mask).sampled(GRID.shape, box, (height, width)), expected)


@given(st.integers(0, 10_000))
def test_polygons_hold_the_pixels_that_gdal_gives_them(seed):
    points = np.random.default_rng(seed).uniform(-3, 15, (3, 7, 2))
    shapes = shapely.make_valid(shapely.polygons(points), method="structure")
    each = [rasterize([shape], GRID.shape) > 0 for shape in shapes]
    assert runs_of(shapes, GRID).counts(3).tolist() == [mask.sum() for mask in each]
    np.testing.assert_equal(ground_of(shapes, GRID), runs(np.any(each, axis=0)))


@given(arrays(np.uint8, GRID.shape, elements=st.integers(0, 3)))
def test_coverage_is_a_partition_that_comes_back_from_its_polygons(states):
    keys = [("mapped", "a"), ("mapped", "b"), ("cloud", "a")]
    pieces = [(key, runs(states == at)) for at, key in enumerate(keys)]
    coverage = Coverage.of(GRID, pieces, Runs.filling(GRID.box, PITCH))
    shapes = [part.shape for part in coverage.parts]
    assert shapely.is_valid(shapes).all()
    assert shapely.union_all(shapes).area == sum(shapely.area(shapes)) == states.size
    np.testing.assert_equal(Coverage.of_parts(GRID, coverage.parts).runs, coverage.runs)
    assert coverage.totals()["coverage"]["no data"] == np.mean(states == 3)


@given(arrays(np.uint8, GRID.shape), st.integers(0, 14))
def test_the_highest_near_is_a_maximum_filter(values, reach):
    expected = ndimage.maximum_filter(values, 2 * reach + 1, mode="constant")
    np.testing.assert_array_equal(highest_near(values.copy(), reach), expected)
