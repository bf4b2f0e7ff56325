"""Single layers against their definitions, and the settings that choose them."""

import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from landslip.errors import MissingExtraError, OptionError
from landslip.networks import build, parameter_count
from landslip.networks.base import resized
from landslip.networks.layers import BatchNorm, BinPool, use_stand_ins
from landslip.networks.lights import FusionBlock


@pytest.mark.parametrize("bins", [1, 2, 3, 6])
@pytest.mark.parametrize("shape", [(16, 16), (7, 12), (1, 2)], ids=str)
def test_bin_pool_is_adaptive_average_pooling(bins, shape):
    features = torch.randn(2, 3, *shape)
    torch.testing.assert_close(BinPool(bins)(features), F.adaptive_avg_pool2d(features, bins))


def test_batch_norm_takes_a_lone_value_without_spoiling_its_statistics():
    norm, features = BatchNorm(3), torch.randn(1, 3, 1, 1)
    torch.testing.assert_close(norm.train()(features), norm.eval()(features))
    assert not norm.running_mean.any()


def test_stand_ins_keep_a_networks_keys_and_answers():
    layers = nn.Sequential(nn.Sequential(nn.AdaptiveAvgPool2d((3, 3)), nn.BatchNorm2d(2, eps=0.1)))
    features = torch.randn(2, 2, 8, 5)
    layers(features)
    keys, expected = list(layers.state_dict()), layers.eval()(features)
    use_stand_ins(layers)
    assert [type(layer) for layer in layers[0]] == [BinPool, BatchNorm]
    assert list(layers.state_dict()) == keys
    torch.testing.assert_close(layers.eval()(features), expected)


@pytest.mark.parametrize("gate", [True, False])
def test_fusion_block_follows_its_equations(gate):
    block = FusionBlock(3, 5, 4, gate).eval()
    fine, coarse = torch.randn(1, 3, 8, 8), torch.randn(1, 5, 4, 4)
    high, low = block.fine(fine), block.coarse(coarse)
    expected = high * resized(low.sigmoid(), fine) if gate else high + resized(low, fine)
    torch.testing.assert_close(block(fine, coarse), expected)


@pytest.mark.parametrize("name", ["van-uperattn-b0", "lights-b0"])
def test_the_papers_networks_train_on_one_tiny_grey_image_at_stride_four(name):
    logits = build(name, 1).train().coarse_logits(torch.randn(1, 1, 32, 32))
    assert logits.shape == (1, 2, 8, 8)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("van-uperattn-b0", {"cbam": False}),
        ("van-uperattn-b0", {"width": 64}),
        ("van-uperattn-b0", {"bins": [1, 2]}),
        ("van-uperattn-b0", {"cbam_ratio": 4}),
        ("van-uperattn-b0", {"cbam_kernel": 3}),
        ("lights-b0", {"reduction": False}),
        ("lights-b0", {"mix_ffn": False}),
        ("lights-b0", {"head": "segformer"}),
        ("lights-b0", {"width": 64}),
    ],
    ids=str,
)
def test_a_setting_changes_the_network(name, settings):
    with torch.device("meta"):
        assert parameter_count(build(name, **settings)) != parameter_count(build(name))


def test_fusion_by_sum_changes_the_answer_of_the_same_weights():
    gate, plain = build("lights-b0").eval(), build("lights-b0", fusion="sum").eval()
    plain.load_state_dict(gate.state_dict())
    images = torch.randn(1, 3, 32, 32)
    assert not torch.allclose(gate(images), plain(images), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("lights-b9", {}, "Choose from: .*van-uperattn-b2.*lights-b4.*unet-resnet34"),
        ("lights-b0", {"cbam": False}, "Choose from: reduction, mix_ffn, fusion, head, width"),
        ("lights-b0", {"fusion": "concat"}, "fusion.*'gate' or 'sum'"),
        ("lights-b0", {"head": "heavy"}, "head.*'light' or 'segformer'"),
        ("lights-b0", {"reduction": 4}, "reduction.*boolean"),
        ("lights-b0", {"width": 0}, "width.*1"),
        ("lights-b0", {"width": True}, "width.*integer"),
        ("lights-b0", {"bands": 0}, "at least one band"),
        ("van-uperattn-b0", {"bins": []}, "bins.*at least 1"),
        ("van-uperattn-b0", {"bins": [1, 0]}, "bins.*1"),
        ("van-uperattn-b0", {"cbam_kernel": 4}, "cbam_kernel.*odd"),
        ("unet-resnet34", {"width": 64}, "no setting 'width'. It has none"),
    ],
)
def test_a_wrong_choice_is_told_the_right_ones(name, settings, message):
    with pytest.raises(OptionError, match=message):
        build(name, **settings)


def test_a_missing_library_names_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "segmentation_models_pytorch", None)
    with pytest.raises(MissingExtraError, match="pip install"):
        build("unet-resnet34")


def test_the_baselines_libraries_are_not_imported_for_other_networks():
    script = (
        "import sys; from landslip import networks; networks.build('lights-b0');"
        "assert not {'monai', 'segmentation_models_pytorch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("shape", [(64, 64), (96, 160)])
def test_the_streamlined_decoder_gives_the_papers_answer(shape):
    torch.manual_seed(0)
    network, images = build("van-uperattn-b0", width=32).eval(), torch.randn(2, 3, *shape)
    expected = network(images)
    torch.testing.assert_close(
        network.streamline()(images), expected, atol=1e-3 * expected.std().item(), rtol=1e-4
    )
