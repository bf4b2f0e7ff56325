"""Our Mix Transformer against the independent one in transformers."""

import pytest
import safetensors.torch
import torch
from torch import nn
from transformers import SegformerConfig, SegformerForImageClassification

from landslip.errors import ModelError
from landslip.networks import build

CONFIGS = {
    "b0": {"hidden_sizes": [32, 64, 160, 256], "depths": [2, 2, 2, 2]},
    "b4": {"hidden_sizes": [64, 128, 320, 512], "depths": [3, 8, 27, 3]},
}


def publish(size, folder):
    """Save a random model as the official ones were saved, and return its SegformerModel."""
    torch.manual_seed(0)
    model = SegformerForImageClassification(SegformerConfig(**CONFIGS[size])).eval()
    for parameter in model.parameters():  # no two norms or biases alike, so that a swap shows
        nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5)
    model.save_pretrained(folder)
    return model.segformer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mit-b0")
    publish("b0", folder)
    return folder


@pytest.mark.parametrize("size", ["b0", pytest.param("b4", marks=pytest.mark.slow)])
def test_the_same_weights_give_the_features_of_transformers(size, tmp_path):
    reference, images = publish(size, tmp_path), torch.randn(2, 3, 64, 96)
    network = build(f"lights-{size}", 3, str(tmp_path)).eval()
    with torch.no_grad():
        expected = list(reference(images, output_hidden_states=True).hidden_states)
        torch.testing.assert_close(network.encoder(images), expected, rtol=1e-3, atol=1e-3)
    assert "non-commercial" in network.terms


def test_the_saved_layout_is_the_published_one(folder):
    """Otherwise these tests would follow transformers away from the official files."""
    keys = safetensors.torch.load_file(folder / "model.safetensors")
    assert "segformer.encoder.block.0.1.attention.self.sr.weight" in keys
    assert "segformer.encoder.patch_embeddings.3.layer_norm.bias" in keys


@pytest.mark.parametrize(
    ("name", "settings"),
    [("lights-b0", {"reduction": False}), ("lights-b0", {"mix_ffn": False}), ("segformer-b0", {})],
    ids=str,
)
def test_an_ablation_takes_all_the_weights_that_it_has_a_place_for(folder, name, settings):
    whole = build("lights-b0", 4, str(folder)).encoder.state_dict()
    ablated = build(name, 4, str(folder), **settings).encoder.state_dict()
    assert all(torch.equal(tensor, whole[key]) for key, tensor in ablated.items())


def test_an_ablation_forgives_only_its_own_keys(folder, tmp_path):
    state = safetensors.torch.load_file(folder / "model.safetensors")
    torch.save({key: state[key] for key in state if "dwconv" not in key}, tmp_path / "plain.bin")
    build("lights-b0", 3, str(tmp_path / "plain.bin"), mix_ffn=False)
    with pytest.raises(ModelError, match=r"16 missing.*dwconv.*--no-pretrained"):
        build("lights-b0", 3, str(tmp_path / "plain.bin"), reduction=False)


def test_the_weights_of_another_size_are_refused(folder):
    with pytest.raises(ModelError, match=r"nvidia/mit-b1.*another shape.*--no-pretrained"):
        build("lights-b1", 3, str(folder))
