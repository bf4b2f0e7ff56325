import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landslip.imagery.box import Box
from landslip.inventory.components import Components, Tile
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
    counts = count(components(predicted, seen, tile), components(true, known, tile))
    expected = np.bincount((2 * predicted + true)[seen & known], minlength=4)
    assert [counts.tn, counts.fn, counts.fp, counts.tp] == expected.tolist()
    assert counts.unscored == np.sum(~(seen & known))


def test_landslides_match_at_half_their_union():
    predicted, true = np.zeros((2, 5, 40), bool)
    true[0, 0:10] = predicted[0, 0:5] = True  # half: found
    true[2, 0:10] = predicted[2, 0:4] = True  # less: missed, and false
    true[4, 0:3] = predicted[4, 20:30] = True
    everywhere = np.ones(true.shape, bool)
    counts = count(components(predicted, everywhere, (3, 3)), components(true, everywhere, (3, 3)))
    assert (counts.found, counts.missed, counts.false) == (1, 2, 2)
