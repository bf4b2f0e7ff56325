import huggingface_hub
import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded_and_offline(monkeypatch):
    def refuse(repository, name):
        pytest.fail(f"{repository}/{name} was about to be downloaded")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    torch.manual_seed(0)
