import numpy as np
import pytest
import torch

from landslip.detection.engine import Hardware, open_engine
from landslip.detection.torch_engine import TorchEngine
from landslip.errors import OptionError
from landslip.model.convert import load_network
from landslip.model.file import load_model


def test_the_bundled_graph_agrees_with_its_weights_in_pytorch(hillside):
    model = load_model()
    windows = np.stack([hillside[0][:, :224, :320], hillside[0][:, 250:474, :320]])
    graph = open_engine(model, model.card.windowing, Hardware(device="cpu", precision="fp32"))
    expected = TorchEngine(load_network(model), model.card, "cpu")(windows)
    assert expected.max() > 0.8
    np.testing.assert_allclose(graph(windows), expected, atol=0.02)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_names_the_cure():
    model = load_model()
    with pytest.raises(OptionError, match="--device cpu"):
        open_engine(model, model.card.windowing, Hardware(device="cuda"))
