"""Pasted scars and cloud: the labels must go on telling the truth about the pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landslip.training.data.compositing import burn_out, draw_cloud, paste, paste_cloud, widen_cloud
from landslip.training.optim.losses import CLOUD, IGNORE

seeds = st.integers(0, 1000).map(np.random.default_rng)


def tile(value, label=0):
    return np.uint8([value, value, value, label])[:, None, None].repeat(96, 1).repeat(96, 2)


@given(seeds)
def test_a_pasted_scar_brings_its_pixels_its_label_and_a_rim_of_its_ground(rng):
    host, donor = tile(20), tile(120)
    donor[:, 30:60, 30:60] = tile(220, 1)[:, :30, :30]
    donor[-1, :10] = IGNORE
    paste(host, donor, rng)
    np.testing.assert_array_equal(host[-1], donor[-1] == 1)
    assert (host[0, 34:56, 34:56] > 215).all()
    assert (host[0, 29, 35:55] > 70).all()


def test_stable_ground_is_pasted_too():
    hosts = [tile(20) for _ in range(20)]
    for seed, host in enumerate(hosts):
        paste(host, tile(120), np.random.default_rng(seed))
    assert 0.03 < np.mean(np.array(hosts)[:, 0] > 70) < 0.4


@pytest.mark.parametrize("real", [False, True])
def test_cloud_hides_the_landslides_under_it_and_haze_does_not(real):
    donor, tiles = tile(30), [tile(0, 1) for _ in range(40)]
    donor[:, 20:70, 20:70] = tile(200, CLOUD)[:, :50, :50]
    donor[:3, 20:70, 20:70] = np.linspace(30, 200, 50)
    for seed, own in enumerate(tiles):
        own[-1, :5] = IGNORE
        rng = np.random.default_rng(seed)
        paste_cloud(own, donor, rng) if real else draw_cloud(own, rng)
    red, labels = np.array(tiles)[:, 0], np.array(tiles)[:, -1]
    assert (labels[:, :5] == IGNORE).all()
    assert red[labels == CLOUD].min() > 50
    assert 20 < red[labels == 1].max() < 140


def test_glare_whitens_the_scars_and_keeps_their_labels():
    own = tile(50)
    own[-1, 30:60, 30:60] = 1
    burn_out(own, np.random.default_rng(0))
    assert (own[:3, 34:56, 34:56] == 255).all()
    assert (own[:3, :25] == 50).all()
    assert own[-1].sum() == 900


def test_clouds_rim_spares_landslides_and_no_data():
    own = tile(0)
    own[-1, 50, 48:53] = 1, IGNORE, CLOUD, 0, 0
    assert widen_cloud(own)[-1, 50, 47:54].tolist() == [0, 1, IGNORE, CLOUD, CLOUD, CLOUD, 0]
