import numpy as np
import pytest

from landslip.accuracy.estimating import estimate, usable
from landslip.accuracy.sampling import draw_sample
from landslip.inventory.runs import Runs, pitch_of
from tests.helpers import ArrayProbability


def points(**strata):
    """For each stratum, how many points it has, and how many of them are landslide."""
    names = np.repeat(list(strata), [count for count, _ in strata.values()])
    return names, np.concatenate([np.arange(count) < real for count, real in strata.values()])


def test_it_gives_the_deforestation_of_olofssons_worked_example():
    """In hectares: 21,158 ± 6,158, with accuracies of .88 and .75."""
    sizes = {"loss": 18_000, "gain": 13_500, "forest": 288_000, "other": 580_500}
    strata, truth = points(loss=(75, 66), gain=(75, 0), forest=(165, 1), other=(325, 2))
    found = estimate(sizes, strata, truth, strata == "loss")
    assert found.area == pytest.approx(21_158, abs=1)
    assert found.area - found.low == pytest.approx(6158, abs=1)
    assert found.high - found.area == pytest.approx(6158, abs=2)
    assert (found.precision, found.recall) == pytest.approx((0.88, 0.75), abs=0.002)


def test_it_gives_a_small_example_and_follows_a_changed_map():
    """100 × 8/10 + 900 × 1/20 = 125, with a variance of 100² × .16/9 + 900² × .0475/19."""
    strata, truth = points(mapped=(10, 8), rest=(20, 1))
    found = estimate({"mapped": 100, "rest": 900}, strata, truth, strata == "mapped")
    assert found[:2] == pytest.approx((125, (177.778 + 2025) ** 0.5))
    assert found[4:] == pytest.approx((0.8, 80 / 125))
    later = estimate({"mapped": 100, "rest": 900}, strata, truth, np.arange(30) < 4)
    assert later == pytest.approx((*found[:4], 1, 40 / 125))


def test_no_landslide_among_the_points_is_not_certainty():
    strata, truth = points(rest=(100, 0))
    assert estimate({"rest": 1000}, strata, truth, truth) == pytest.approx(
        (0, 0, 0, 30, None, None)
    )


def test_only_points_that_were_judged_in_order_count():
    judged = np.arange(200) < 100
    judged[[40, 150, 170]] = False, True, True
    assert usable(judged).tolist() == (judged & (np.arange(200) < 100)).tolist()
    assert usable(np.arange(200) % 2 == 0).sum() == 1


def test_the_interval_holds_the_truth_about_95_times_in_100():
    rows, columns = np.indices((200, 300))
    truth = (rows % 50 < 14) & (columns % 60 < 25)
    percent = np.uint8(np.roll(truth, 3, axis=1) * 90)
    percent[:50], percent[:, 280:] = 0, 255  # a row of them is missed, and some ground unseen
    probability = ArrayProbability(percent)
    runs = Runs.of(percent == 90, probability.grid.box, pitch_of(300))
    held = []
    for seed in range(150):
        drawn = draw_sample(probability, runs, 50, 1, 300, seed, 1)
        at = drawn.rows.astype(int), drawn.columns.astype(int)
        assert len(set(zip(*at, strict=True))) == 300
        assert sum(drawn.sizes.values()) == 200 * 280
        found = estimate(drawn.sizes, drawn.strata, truth[at], percent[at] == 90)
        held.append(found.low <= truth[:, :280].sum() <= found.high)
    assert 0.9 <= np.mean(held) < 0.99
