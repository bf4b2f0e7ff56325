"""Where pretrained weights come from, and that no failure ends in a random start."""

from fractions import Fraction

import huggingface_hub
import pytest
import safetensors.torch
import timm
import torch
from huggingface_hub.errors import EntryNotFoundError

from landslip.errors import ModelError
from landslip.networks import build

TIMM = [
    ("mobilenetv4-fpn", "mobilenetv4_conv_small"),
    ("mobilenetv3-fpn", "mobilenetv3_large_100"),
    ("pspnet-resnet34", "resnet34"),  # which keeps only half of the encoder
    pytest.param("fpn-hrnet48", "hrnet_w48", marks=pytest.mark.slow),
    pytest.param("upernet-resnet152", "resnet152", marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("name", "donor"), TIMM)
def test_timm_encoders_load_strictly_from_a_local_file(name, donor, tmp_path):
    state = timm.create_model(donor, num_classes=7).state_dict()
    state = {
        key: torch.full_like(value, 0.25) if value.ndim else value for key, value in state.items()
    }
    file = tmp_path / "weights.safetensors"
    safetensors.torch.save_file(state, file)
    first, *others = build(name, 6, str(file)).encoder.state_dict().values()
    assert first.shape[1] == 6
    assert (first == 0.125).all()
    assert all((tensor == 0.25).all() for tensor in others if tensor.ndim)

    del state["bn1.running_var"]
    safetensors.torch.save_file(state, file)
    with pytest.raises(ModelError, match=r"1 missing \(first bn1.running_var.*--no-pretrained"):
        build(name, 3, str(file))


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("van-uperattn-b0", "Visual-Attention-Network/VAN-Tiny-original/van_tiny_754.pth.tar"),
        ("van-uperattn-b2", "Visual-Attention-Network/VAN-Base-original/van_base_828.pth.tar"),
        ("lights-b0", "nvidia/mit-b0/model.safetensors"),
        ("segformer-b1", "nvidia/mit-b1/model.safetensors"),
        ("mobilenetv3-fpn", "timm/mobilenetv3_large_100.ra_in1k/model.safetensors"),
        ("pspnet-resnet34", "timm/resnet34.a1_in1k/model.safetensors"),
    ],
)
def test_a_failed_download_is_an_error(name, wanted, monkeypatch):
    asked = []

    def fail(repository, file):
        asked.append(f"{repository}/{file}")
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(ModelError, match=r"cannot be downloaded.*no route.*--no-pretrained"):
        build(name, pretrained=True)
    assert asked == [wanted]


def test_a_repository_without_safetensors_gives_its_pytorch_file(monkeypatch, tmp_path):
    def download(repository, name):
        if not (tmp_path / name).exists():
            raise EntryNotFoundError(name)
        return str(tmp_path / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(ModelError, match="--no-pretrained"):
        build("mobilenetv4-fpn", pretrained=True)

    donor = timm.create_model("mobilenetv4_conv_small")
    torch.save(donor.state_dict(), tmp_path / "pytorch_model.bin")
    network = build("mobilenetv4-fpn", pretrained=True)
    assert torch.equal(network.encoder.stem[0].weight, donor.conv_stem.weight)
    assert "ImageNet" in network.terms


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.pt", None, "no file or folder"),
        (".", None, "holds none of model.safetensors"),
        ("empty.pt", b"", "cannot be read"),
        ("page.safetensors", b"<html>Not found</html>", "cannot be read"),
        ("object.pt", {"weight": Fraction(1, 2)}, "cannot be read"),
        ("list.pt", [torch.ones(1)], "does not hold named tensors"),
        ("other.pt", {"weight": torch.ones(1)}, "missing.*unexpected"),
    ],
)
def test_an_unusable_file_is_an_error(name, content, message, tmp_path):
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    elif content is not None:
        torch.save(content, tmp_path / name)
    with pytest.raises(ModelError, match=f"{message}.*--no-pretrained"):
        build("lights-b0", 3, str(tmp_path / name))


def test_an_empty_path_is_not_taken_for_a_random_start():
    with pytest.raises(ModelError, match="no file or folder"):
        build("lights-b0", 3, "")


@pytest.mark.parametrize("name", ["unet", "attention-unet"])
def test_a_network_without_published_weights_says_so(name):
    with pytest.raises(ModelError, match=r"no pretrained weights.*--no-pretrained"):
        build(name, pretrained=True)
