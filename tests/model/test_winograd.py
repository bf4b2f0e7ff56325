import numpy as np
import pytest

from landslip.detection.openvino_engine import OpenVinoEngine, has_bf16
from landslip.model.file import load_model
from landslip.model.graphs import nodes_of
from landslip.model.runtime import openvino
from landslip.model.winograd import use_winograd

ops, rng = openvino.opset13, np.random.default_rng(0)


def convolution(shape, outputs=264, taps=3, stride=1, pad=1, dilation=1):
    kernel = rng.normal(size=(outputs, shape[1], taps, taps)).astype(np.float16)
    features = ops.parameter(shape, np.float32)
    how = ([value] * 2 for value in (stride, pad, pad, dilation))
    return openvino.Model([ops.convolution(features, ops.convert(kernel, "f32"), *how)], [features])


def answer(graph, features):
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    return openvino.Core().compile_model(graph, "CPU", settings)(features)[0]


@pytest.mark.parametrize("sides", [(32, 48), (37, 30), (1, 1027)], ids=str)
def test_it_gives_the_convolutions_answer_up_to_the_edges(sides):
    features = rng.random((1, 256, *sides), np.float32)
    graph = convolution(features.shape)
    expected = answer(graph, features)
    use_winograd(graph)
    assert not nodes_of(graph, "Convolution")
    np.testing.assert_allclose(answer(graph, features), expected, atol=1e-4 * expected.std())


@pytest.mark.parametrize(
    "changes",
    [
        {"shape": (1, 256, -1, -1)},
        {"shape": (2, 128, 32, 32)},
        {"shape": (1, 256, 16, 16)},
        {"shape": (1, 128, 32, 32)},
        {"shape": (1, 256, 512, 512)},
        {"outputs": 128},
        {"taps": 5},
        {"stride": 2},
        {"pad": 0},
        {"dilation": 2},
    ],
    ids=str,
)
def test_any_other_convolution_is_left_alone(changes):
    graph = convolution(**{"shape": (1, 256, 32, 32)} | changes)
    use_winograd(graph)
    assert nodes_of(graph, "Convolution")


@pytest.mark.parametrize("precision", ["fp32", "bf16"] if has_bf16() else ["fp32"])
def test_the_engine_uses_it_in_fp32_alone(precision, monkeypatch):
    rewritten = []
    monkeypatch.setattr("landslip.detection.openvino_engine.use_winograd", rewritten.append)
    OpenVinoEngine(load_model(), 64, 1, precision)(np.zeros((1, 3, 64, 64), np.uint8))
    assert [graph.is_dynamic() for graph in rewritten] == [False] * (precision == "fp32")
