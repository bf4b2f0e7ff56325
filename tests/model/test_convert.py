import torch

from landslip import networks
from landslip.model.convert import write_model
from landslip.model.file import load_model


def test_the_same_weights_give_the_same_bytes_without_torchscript(tmp_path, monkeypatch):
    monkeypatch.delattr(torch.jit, "trace", raising=False)  # as from PyTorch 2.16 on
    monkeypatch.delattr(torch.jit, "script", raising=False)
    changes = {"network": "resnet18-local", "network_settings": {}, "outputs": ("landslide",)}
    card = load_model().card.model_copy(update=changes)
    network = networks.build(card.network)
    first, second = (write_model(tmp_path / name, network, card) for name in "ab")
    assert first.path.read_bytes() == second.path.read_bytes()
