import numpy as np
import pytest
import shapely

from landslip.adaptation import choose_squares
from landslip.inventory.rasters import ProbabilityFile
from tests.helpers import ArrayProbability, write_raster

NONE = np.array([], object)


@pytest.fixture
def percent():
    """Empty, but for a band of landslides, one of likely misses, and one with no data."""
    values = np.full((2600, 2560), 1, np.uint8)
    values[256:512, np.arange(2560) % 128 < 48] = 80
    values[2048:2304, np.arange(2560) % 128 < 48] = 18
    values[1024:1500] = 255
    return values


def tops(squares):
    return shapely.bounds(squares)[:, 1]


def test_squares_are_whole_mapped_varied_and_spread_out(percent):
    squares = choose_squares(ArrayProbability(percent), 0.25, NONE, 12)
    assert shapely.union_all(squares).area == 12 * 128**2
    assert not np.any((tops(squares) >= 1024) & (tops(squares) < 1500))
    marked, faint = (np.isin(tops(squares), [top, top + 128]) for top in (256, 2048))
    assert marked[:3].any()
    assert min(marked.sum(), faint.sum()) >= 3  # each is an eighth of the ground
    assert not np.all(marked | faint)
    assert np.ptp(shapely.bounds(squares[marked])[:, 0]) > 1000


def test_the_queue_goes_on_from_what_is_checked(percent):
    probability = ArrayProbability(percent)
    queue = choose_squares(probability, 0.25, NONE, 10)
    assert list(choose_squares(probability, 0.25, queue[:4], 6)) == list(queue[4:])
    north = np.array([shapely.box(0, 0, 2560, 2000)])
    assert tops(choose_squares(probability, 0.25, north, 30)).min() >= 2000


def test_a_file_gives_what_an_array_does(percent, tmp_path):
    file = ProbabilityFile(write_raster(tmp_path / "p.tif", percent[:2560], nodata=255))
    both = (choose_squares(own, 0.25, NONE, 8) for own in (file, ArrayProbability(percent[:2560])))
    assert list(next(both)) == list(next(both))


def test_there_are_no_more_squares_than_there_is_ground():
    small = ArrayProbability(np.zeros((100, 150), np.uint8))
    squares = choose_squares(small, 1, NONE, 20)
    assert shapely.bounds(squares).tolist() == [[0, 0, 128, 100], [128, 0, 150, 100]]
    assert not len(choose_squares(small, 0.5, squares, 20))
    assert not len(
        choose_squares(ArrayProbability(np.full((300, 300), 255, np.uint8)), 0.5, NONE, 5)
    )
