from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch

from landslip import networks
from landslip.adaptation.decoder import Decoder, Layer
from landslip.adaptation.layers import LastLayers
from landslip.adaptation.patches import Viewer
from landslip.detection.openvino_engine import OpenVinoEngine
from landslip.detection.torch_engine import TorchEngine
from landslip.errors import ModelError
from landslip.imagery.box import Box
from landslip.model.convert import load_network, write_model
from landslip.model.file import load_model, save_model
from landslip.networks.base import Pyramid


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_answers_and_gradients_are_pytorchs(mode):
    torch.manual_seed(0)
    pyramid = Pyramid((3, 4, 5), (6, 7, 8), mode).eval()
    blocks = [own for pair in zip(pyramid.mixers, pyramid.laterals, strict=True) for own in pair]
    for block in blocks:
        block[1].eps = 1e-12
        torch.nn.init.normal_(block[1].bias, std=0.2)
    parts = [(pyramid.head.weight, pyramid.head.bias), *((b[0].weight, b[1].bias) for b in blocks)]
    levels = [torch.randn(1, 3 + at, 8 >> at, 12 >> at) for at in range(3)]
    slope = torch.randn(1, 2, 8, 12)
    expected = pyramid(levels)
    expected.backward(slope)

    def cells(tensor):
        return tensor.detach()[0].permute(1, 2, 0).contiguous().numpy()

    layers = [Layer(k.detach().permute(2, 3, 1, 0).numpy(), b.detach().numpy()) for k, b in parts]
    odds, backward = Decoder(layers, mode == "nearest").traced(list(map(cells, levels)))
    np.testing.assert_allclose(odds, cells(expected), atol=1e-5)
    for gradient, (kernel, bias) in zip(backward(cells(slope)), parts, strict=True):
        np.testing.assert_allclose(gradient.kernel, kernel.grad.permute(2, 3, 1, 0), atol=1e-4)
        np.testing.assert_allclose(gradient.bias, bias.grad, atol=1e-4)


OTHERS = "van-uperattn-b0", "lights-b0", "segformer-b0", "pspnet-resnet34", "mobilenetv3-fpn"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("mobilenetv3-local", {"width": 16}),
        ("unet", {}),
        *(pytest.param(name, {}, marks=pytest.mark.slow) for name in OTHERS),
    ],
)
def test_changed_layers_reach_both_the_graph_and_the_weights(name, settings, hillside, tmp_path):
    torch.manual_seed(0)
    changes = {"network": name, "network_settings": settings, "outputs": ("landslide",)}
    card = load_model().card.model_copy(update=changes)
    network = networks.build(name, **settings)
    for key, values in network.named_parameters():
        if key.endswith(".bias"):  # as after any training: a graph leaves out a bias of zeros
            torch.nn.init.normal_(values, std=0.1)
    model = write_model(tmp_path / "old", network, card)
    layers, pixels = LastLayers(model), hillside[0][:, :128, :128].copy()
    features, _ = Viewer(model, layers, 1).features(pixels, Box.of((128, 128)))
    assert len(features.levels) == {"mobilenetv3-local": 3, "mobilenetv3-fpn": 4}.get(name, 1)

    rng = np.random.default_rng(0)
    shaken = [
        Layer(*(np.float32(part + rng.normal(0, 0.04, part.shape)) for part in layer))
        for layer in layers.decoder.layers
    ]
    shaken[0].bias[:] += 1
    decoder = replace(layers.decoder, layers=shaken)
    expected = 1 / (1 + np.exp(-features.by_pixel(decoder(features.levels)[..., 0])))
    new = save_model(tmp_path / "new", card, *layers.replaced(decoder))
    assert np.abs(OpenVinoEngine(model, None, 1, "fp32")(pixels[None]) - expected).max() > 0.1
    graph = OpenVinoEngine(new, None, 1, "fp32")(pixels[None])
    weights = TorchEngine(load_network(new), card, "cpu", "fp32")(pixels[None])
    assert np.abs(graph - weights).max() < 0.02
    if name != "pspnet-resnet34":  # which enlarges its logits with their corners aligned
        assert np.abs(graph - expected).max() < 0.02


def test_a_network_whose_last_layer_cannot_be_found_points_to_train(tmp_path):
    model = load_model()
    weights = safetensors.numpy.load(model.weights())
    weights["decoder.head.weight"] = 2 * weights["decoder.head.weight"]
    other = save_model(tmp_path / "m", model.card, safetensors.numpy.save(weights), model.graph())
    with pytest.raises(ModelError, match="landslip train --from"):
        LastLayers(other)
