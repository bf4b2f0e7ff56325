import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.inventory.components import Components, Tile
from landslip.scoring.agreement import histogram
from landslip.scoring.counts import Counts, count
from landslip.scoring.metrics import summarise


def components(marked, valid, tile):
    whole = Box.of(marked.shape)

    def read(box):
        return Tile((marked & valid)[box.within(whole)], valid[box.within(whole)])

    return Components.find(read, marked.shape, tile=tile)


def test_the_tables_of_lights_transformer_follow_from_its_confusion_matrix():
    scores = summarise([("", Counts(tp=69_030, fn=12_720, fp=12_856, tn=905_394))])
    table_6 = {"iou": 0.7296, "precision": 0.8430, "recall": 0.8444, "f1": 0.8437}
    table_5 = {"iou": 0.8511, "precision": 0.9146, "recall": 0.9152, "f1": 0.9149}
    assert scores["landslide"] == pytest.approx(table_6, abs=1e-4)
    assert scores["mean"] == pytest.approx(table_5, abs=1e-4)
    assert (scores["accuracy"], scores["kappa"]) == pytest.approx((0.9744, 0.8298), abs=1e-4)


def test_undefined_figures_are_null():
    scores = summarise([("", Counts(tn=9))])
    assert set(scores["landslide"].values()) == set(scores["mean"].values()) == {None}
    assert (scores["accuracy"], scores["kappa"], scores["background"]["iou"]) == (1, None, 1)


def test_per_image_is_a_mean_over_the_images_that_define_it_and_the_rest_is_pooled():
    images = [("a", Counts(tp=90, fp=10)), ("a", Counts(tp=1, fn=9)), ("b", Counts(tn=5))]
    scores = summarise(images)
    assert scores["per_image"]["iou"] == pytest.approx(0.5)
    assert scores["landslide"]["iou"] == pytest.approx(91 / 110)
    assert [group["images"] for group in scores["groups"].values()] == [2, 1]


@given(st.integers(0, 1000), st.tuples(st.integers(2, 20), st.integers(2, 20)))
def test_pixel_counts_are_those_of_the_whole_arrays_where_both_have_data(seed, tile):
    predicted, true, seen, known = np.random.default_rng(seed).random((4, 17, 23)) < np.reshape(
        [0.4, 0.4, 0.9, 0.9], (4, 1, 1)
    )
    counts = count(
        components(predicted, seen, tile), components(true, known, tile), Grid(true.shape)
    )
    expected = np.bincount((2 * predicted + true)[seen & known], minlength=4)
    assert [counts.tn, counts.fn, counts.fp, counts.tp] == expected.tolist()
    assert counts.unscored == np.sum(~(seen & known))


def test_landslides_match_at_half_their_union():
    predicted, true = np.zeros((2, 5, 40), bool)
    true[0, 0:10] = predicted[0, 0:5] = True  # half: found
    true[2, 0:10] = predicted[2, 0:4] = True  # less: missed, and false
    true[4, 0:3] = predicted[4, 20:30] = True
    everywhere = np.ones(true.shape, bool)
    counts = count(
        components(predicted, everywhere, (3, 3)),
        components(true, everywhere, (3, 3)),
        Grid(true.shape),
    )
    assert (counts.found, counts.missed, counts.false) == (1, 2, 2)


def counted(predicted, true, grid=None, **options):
    everywhere = np.ones(true.shape, bool)
    sides = (components(side, everywhere, (7, 16)) for side in (predicted, true))
    return count(*sides, grid or Grid(true.shape), **options)


def test_splits_and_merges_are_counted_and_a_loose_match_is_still_one_to_one():
    predicted, true = np.zeros((2, 5, 40), bool)
    true[0, :20] = predicted[0, :8] = predicted[0, 10:18] = True
    predicted[2, :30] = true[2, :8] = true[2, 10:18] = true[2, 20:30] = True
    true[4, :10] = predicted[4, :9] = predicted[4, 11:30] = True  # a neighbour splits nothing
    strict, loose = counted(predicted, true), counted(predicted, true, match=0.25)
    assert (strict.split, strict.merged) == (1, 1)
    assert (strict.found, strict.missed, strict.false) == (1, 4, 4)
    assert (loose.found, loose.missed, loose.false) == (3, 2, 2)


def test_recall_by_size_and_total_area_are_in_metres_where_they_are_known():
    predicted, true = np.zeros((2, 40, 40), bool)
    true[:2, :2] = true[5:7, :2] = predicted[5:7, :2] = True
    true[10:30, :20] = predicted[10:30, :15] = True
    sized = counted(predicted, true, Grid(true.shape, stated_pixel_size=2))
    scores = summarise([("", sized)])
    assert [(row["label"], row["recall"]) for row in scores["sizes"]] == [
        ("0 to 100 m²", 0.5),
        ("1,000 to 10,000 m²", 1),
    ]
    assert scores["area"] == {"predicted_m2": 1216, "true_m2": 1632, "error": -416 / 1632}
    mixed = summarise([("", sized), ("", counted(predicted, true))])
    assert [row["unit"] for row in mixed["sizes"]] == ["m²", "m²", "px", "px"]
    assert mixed["area"] == {"predicted_m2": None, "true_m2": None, "error": -104 / 408}


@given(st.integers(0, 1000))
def test_the_curve_is_that_of_thresholding_the_whole_array(seed):
    rng = np.random.default_rng(seed)
    percent = rng.integers(0, 101, 300, np.uint8)
    true = rng.integers(0, 150, 300) < percent
    counts = Counts(tn=300, histogram=histogram(percent, true, np.ones(300, bool)))
    curve = summarise([("", counts)])["curve"]
    assert curve["recall"][37] == pytest.approx((percent[true] >= 37).mean())
    assert curve["precision"][37] == pytest.approx(true[percent >= 37].mean())
    at_each_true_pixel = [true[percent >= own].mean() for own in percent[true]]
    assert curve["average_precision"] == pytest.approx(np.mean(at_each_true_pixel))
    assert summarise([("", counts), ("", Counts(tn=1))])["curve"] is None
