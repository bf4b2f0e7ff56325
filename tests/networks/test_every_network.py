"""The contract, over every network by name with cloud, and over the papers' ablations."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import landslip
from landslip import networks
from landslip.detection.openvino_engine import OpenVinoEngine
from landslip.detection.torch_engine import TorchEngine
from landslip.model.card import Card, Windowing
from landslip.model.convert import Normalise, load_network, write_model
from landslip.model.file import load_model

BANDS = ("red", "green", "blue", "nir", "slope")

VARIANTS = [
    ("mobilenetv3-local", {"cloud": True}),
    ("van-uperattn-b0", {"cbam": False, "width": 32, "bins": [1, 5]}),
    ("lights-b0", {"reduction": False, "mix_ffn": False, "fusion": "sum", "head": "segformer"}),
]
LARGE = {"deeplabv3-resnet50", "unet-resnet101", "fpn-hrnet48", "upernet-resnet152"}


def is_large(name):
    return name in LARGE or name.endswith(("-b1", "-b2", "-b3", "-b4", "-b5"))


def is_spare(name):
    """Converting takes seconds, so a few stand for the rest. `compare` converts the papers' too."""
    return name not in {"convnext-local", "pspnet-resnet34", "unet"}


def cases(is_slow):
    for name in networks.names():
        yield pytest.param((name, {}), id=name, marks=[pytest.mark.slow] if is_slow(name) else [])
    for name, settings in VARIANTS:
        marks = [pytest.mark.slow] if is_slow(f"{name}-variant") else []
        yield pytest.param((name, settings), id=f"{name}-variant", marks=marks)


def windows(count, height, width):
    """Blotches under noise, so that the coarse levels have something to tell apart too."""
    blotches = F.interpolate(torch.rand(count, len(BANDS), 3, 3), (height, width))
    return (200 * blotches + 55 * torch.rand(blotches.shape)).to(torch.uint8)


def enliven(network, card):
    """Stand in for training. As built, many branches are scaled to nothing and hide their bugs."""
    for name, parameter in network.named_parameters():
        if name.endswith("_scale"):
            nn.init.constant_(parameter, 0.3)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.3, 0.7)
            nn.init.uniform_(layer.bias, 0.1, 0.3)
    with torch.no_grad():
        network.train()(Normalise(card)(windows(4, 64, 96)))
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 0.0
            layer.running_var += 0.02  # so few pixels leave some variances near zero
    return network


@pytest.fixture(scope="class")
def card(request):
    name, settings = request.param
    return Card(
        name="test",
        network=name,
        network_settings=settings,
        outputs=("landslide", "cloud") if settings.get("cloud") else ("landslide",),
        bands=BANDS,
        mean=(0.5,) * len(BANDS),
        std=(0.25,) * len(BANDS),
        pixel_size=None,
        windowing=Windowing(mode="free"),
        threshold=0.5,
        min_area_m2=0,
    )


@pytest.fixture(scope="class")
def network(card):
    torch.manual_seed(0)
    return enliven(networks.build(card.network, len(BANDS), **card.network_settings), card)


@pytest.mark.parametrize("card", list(cases(is_large)), indirect=True, scope="class")
class TestEveryNetwork:
    @pytest.mark.parametrize("shape", [(2, 32, 64), (1, 45, 33), (1, 1, 7)], ids=str)
    def test_gives_its_logits_for_every_pixel(self, network, card, shape):
        count, height, width = shape
        with torch.no_grad():
            logits = network.eval()(torch.randn(count, len(BANDS), height, width))
        assert logits.shape == (count, 1 + len(card.outputs), height, width)
        assert logits.isfinite().all()

    def test_one_image_trains_every_parameter_from_every_band(self, network):
        images = torch.randn(1, len(BANDS), 64, 64).contiguous(memory_format=torch.channels_last)
        logits = network.train()(images.requires_grad_())
        F.cross_entropy(logits, torch.randint(2, (1, 64, 64))).backward()
        gradients = {name: parameter.grad for name, parameter in network.named_parameters()}
        network.zero_grad()
        assert [name for name, gradient in gradients.items() if gradient is None] == []
        assert all(gradient.isfinite().all() for gradient in gradients.values())
        # Kernels only: a bias that a BatchNorm follows has a true gradient of zero.
        assert [name for name, g in gradients.items() if g.ndim > 1 and not g.any()] == []
        assert images.grad.abs().sum((0, 2, 3)).all()


@pytest.mark.parametrize("card", list(cases(is_spare)), indirect=True, scope="class")
class TestEveryFile:
    def test_its_file_gives_the_same_answer_in_both_engines(self, network, card, tmp_path):
        write_model(tmp_path / "model.landslip", network, card)
        model = load_model(tmp_path / "model.landslip")
        loaded = load_network(model)
        torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=1e-3, atol=1e-6)

        reference = TorchEngine(loaded, model.card, "cpu", "fp32")
        # None is the size of the example, and no deepest map divides into all the bins.
        for side, shape in [(None, (64, 160)), (None, (32, 96)), (128, (128, 128))]:
            pixels = windows(1, *shape).numpy()
            expected = reference(pixels)
            found = OpenVinoEngine(model, side, 1, "fp32")(pixels)
            assert expected.std() > 1e-3
            # The graph rounds more of its constants to half precision than the weights do. In the
            # deepest random networks that comes to a twentieth of the spread at the worst pixel.
            np.testing.assert_allclose(found, expected, rtol=0, atol=0.1 * expected.std())
            assert np.abs(found - expected).mean() < 0.02 * expected.std()
        model.path.unlink()  # pytest keeps its last folders, and these files come to gigabytes

    @pytest.mark.slow
    def test_it_is_exported_for_any_window(self, network, card, tmp_path):
        model = write_model(tmp_path / "model.landslip", network, card)
        path = tmp_path / "model.onnx"
        landslip.export(model.path, path)  # which compares it with the CPU engine
        graph = onnx.load(path)
        assert (graph.ir_version, [opset.version for opset in graph.opset_import]) == (8, [17])
        onnx.checker.check_model(graph)
        path.unlink()
        model.path.unlink()
