"""Sizes and costs against the published ones."""

import pytest
import torch
from torch import nn

from landslip.networks import build, multiply_adds, parameter_count


def hollow(name, **settings):
    with torch.device("meta"):
        return build(name, **settings)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("van-uperattn-b0", 3_848_800),
        ("van-uperattn-b1", 13_348_800),
        ("van-uperattn-b2", 26_065_472),
        ("van-uperattn-b3", 44_252_608),
        ("lights-b0", 3_319_392),
        ("lights-b1", 13_151_424),
        ("lights-b2", 24_196_288),
        ("lights-b3", 44_072_128),
        ("lights-b4", 60_842_688),
        ("lights-b5", 81_443_008),
    ],
)
def test_encoders_have_the_official_parameter_counts(name, count):
    assert parameter_count(hollow(name).encoder) == count


def test_van_uperattn_b2_has_34_million_parameters():
    assert parameter_count(hollow("van-uperattn-b2")) == pytest.approx(34.4e6, abs=0.05e6)


@pytest.mark.parametrize(
    ("name", "millions", "billions"), [("lights-b4", 61, 183), ("segformer-b4", 64, 341)]
)
def test_the_transformers_match_the_papers_table(name, millions, billions):
    network = hollow(name)
    assert round(parameter_count(network) / 1e6) == millions
    assert multiply_adds(network, 3, 1024) / 1e9 == pytest.approx(billions, abs=1)


@pytest.mark.parametrize(
    ("name", "millions"),
    [
        ("unet", 13),
        ("deeplabv3-resnet50", 39),
        ("unet-resnet101", 54),
        ("fpn-hrnet48", 70),
        ("upernet-resnet152", 93),
        ("attention-unet", 35),
    ],
)
def test_baselines_are_within_a_tenth_of_the_papers_sizes(name, millions):
    assert parameter_count(hollow(name)) / 1e6 == pytest.approx(millions, rel=0.1)


@pytest.mark.parametrize("name", ["mobilenetv3-fpn", "van-uperattn-b0", "lights-b0"])
def test_multiply_adds_are_those_of_the_layers_in_a_real_pass(name):
    network = build(name, 4)
    counted = multiply_adds(network, 4, 64)
    assert network.training, "counting must leave the network as it was"

    counts = []
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.register_forward_hook(
                lambda layer, _, output: counts.append(output.numel() * layer.weight[0].numel())
            )
    network.eval()(torch.zeros(1, 4, 64, 64))
    assert counted == sum(counts)
