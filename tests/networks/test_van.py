"""VAN against a file in the published layout, which is spelt out here apart from the converter."""

import argparse

import pytest
import torch
from torch.nn import functional as F

from landslip.errors import ModelError
from landslip.networks import build

WIDTHS, DEPTHS, RATIOS = (32, 64, 160, 256), (3, 3, 5, 2), (8, 8, 4, 4)
GATE = "attn.spatial_gating_unit"


@pytest.fixture
def published():
    state = {}

    def layer(name, *shape):
        state[f"{name}.weight"] = torch.randn(shape) / torch.Size(shape[1:]).numel() ** 0.5
        state[f"{name}.bias"] = 0.1 * torch.randn(shape[0])

    def batch_norm(name, width):
        layer(name, width)
        state[f"{name}.running_mean"] = 0.1 * torch.randn(width)
        state[f"{name}.running_var"] = 1 + torch.rand(width)
        state[f"{name}.num_batches_tracked"] = torch.tensor(9)

    for i, (width, depth, ratio) in enumerate(zip(WIDTHS, DEPTHS, RATIOS, strict=True), 1):
        layer(f"patch_embed{i}.proj", width, *((3, 7, 7) if i == 1 else (WIDTHS[i - 2], 3, 3)))
        batch_norm(f"patch_embed{i}.norm", width)
        layer(f"norm{i}", width)
        for block in (f"block{i}.{j}" for j in range(depth)):
            for branch in (1, 2):
                batch_norm(f"{block}.norm{branch}", width)
                state[f"{block}.layer_scale_{branch}"] = 0.3 * torch.rand(width)
            for name in ("attn.proj_1", "attn.proj_2", f"{GATE}.conv1"):
                layer(f"{block}.{name}", width, width, 1, 1)
            layer(f"{block}.{GATE}.conv0", width, 1, 5, 5)
            layer(f"{block}.{GATE}.conv_spatial", width, 1, 7, 7)
            layer(f"{block}.mlp.fc1", width * ratio, width, 1, 1)
            layer(f"{block}.mlp.dwconv.dwconv", width * ratio, 1, 3, 3)
            layer(f"{block}.mlp.fc2", width, width * ratio, 1, 1)
    layer("head", 1000, WIDTHS[-1])
    return state


def by_the_description(state, x):
    def conv(name, x, stride=1, dilation=1):
        weight = state[f"{name}.weight"]
        padding, groups = weight.shape[2] // 2 * dilation, x.shape[1] // weight.shape[1]
        return F.conv2d(x, weight, state[f"{name}.bias"], stride, padding, dilation, groups)

    def norm(name, x):
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(state[f"{name}.{part}"] for part in parts))

    for i, depth in enumerate(DEPTHS, 1):
        x = norm(f"patch_embed{i}.norm", conv(f"patch_embed{i}.proj", x, 4 if i == 1 else 2))
        for b in (f"block{i}.{j}" for j in range(depth)):
            normed = norm(f"{b}.norm1", x)
            u = F.gelu(conv(f"{b}.attn.proj_1", normed))
            wide = conv(f"{b}.{GATE}.conv_spatial", conv(f"{b}.{GATE}.conv0", u), dilation=3)
            attended = conv(f"{b}.attn.proj_2", u * conv(f"{b}.{GATE}.conv1", wide)) + normed
            x = x + state[f"{b}.layer_scale_1"][:, None, None] * attended
            hidden = conv(f"{b}.mlp.dwconv.dwconv", conv(f"{b}.mlp.fc1", norm(f"{b}.norm2", x)))
            x = x + state[f"{b}.layer_scale_2"][:, None, None] * conv(
                f"{b}.mlp.fc2", F.gelu(hidden)
            )
        affine = state[f"norm{i}.weight"], state[f"norm{i}.bias"]
        x = F.layer_norm(x.movedim(1, 3), x.shape[1:2], *affine, eps=1e-6).movedim(3, 1)
        yield x


def load(state, folder, bands=3):
    checkpoint = {"state_dict": state, "epoch": 299, "args": argparse.Namespace(lr=0.001)}
    torch.save(checkpoint, folder / "van_tiny_754.pth.tar")
    return build("van-uperattn-b0", bands, str(folder)).eval()


def test_the_published_keys_give_the_described_features(published, tmp_path):
    network, images = load(published, tmp_path), torch.randn(1, 3, 64, 96)
    expected = list(by_the_description(published, images))
    torch.testing.assert_close(network.encoder(images), expected, rtol=1e-4, atol=1e-4)
    assert network.mean == network.std == (0.5, 0.5, 0.5)
    assert "Apache-2.0" in network.terms


@pytest.mark.parametrize("bands", [1, 6])
def test_a_grey_image_gives_the_same_features_in_any_number_of_bands(published, tmp_path, bands):
    grey = torch.randn(1, 1, 32, 32)
    expected = next(by_the_description(published, grey.repeat(1, 3, 1, 1)))
    found = load(published, tmp_path, bands).encoder(grey.repeat(1, bands, 1, 1))[0]
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("key", "tensor", "fault"),
    [
        ("block3.4.layer_scale_2", None, "1 missing"),
        ("patch_embed1.proj.weight", None, "1 missing"),
        ("block3.5.layer_scale_2", torch.ones(160), "1 unexpected"),
        ("norm4.bias", torch.ones(1), "1 of another shape"),
        ("patch_embed1.proj.weight", torch.ones(32, 4, 7, 7), "1 of another shape"),
    ],
)
def test_one_wrong_key_is_refused_by_name(published, tmp_path, key, tensor, fault):
    state = {
        name: value for name, value in (published | {key: tensor}).items() if value is not None
    }
    with pytest.raises(ModelError, match=rf"{fault} \(first {key}.*--no-pretrained"):
        load(state, tmp_path)
