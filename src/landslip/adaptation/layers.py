"""Finding a network's last layers in a model file, and putting changed ones back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from landslip.adaptation.decoder import Decoder, Floats, Layer
from landslip.errors import ModelError
from landslip.model.file import Graph, Model, damaged
from landslip.model.graphs import adding_bias, log_odds, nodes_of, operand, serialised
from landslip.model.runtime import calling, openvino

EPSILON = 1e-5
"""BatchNorm's, which a model file does not state."""

Weights = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class _Stored:
    """The names of a convolution in the weights, and of the BatchNorm that follows it, if any."""

    convolution: str
    norm: str | None = None

    def gain(self, weights: Weights) -> Floats:
        if self.norm is None:
            return np.ones(1, np.float32)
        spread = np.sqrt(weights[f"{self.norm}.running_var"] + EPSILON)
        return np.asarray(weights[f"{self.norm}.weight"] / spread, np.float32)

    def folded(self, weights: Weights) -> Layer:
        """The one layer that the graph makes of them."""
        gain, bias = self.gain(weights), weights[self._bias]
        if self.norm:
            bias = bias - gain * weights[f"{self.norm}.running_mean"]
        return Layer(np.ascontiguousarray(weights[self._kernel].transpose(2, 3, 1, 0) * gain), bias)

    def moved(self, weights: Weights, change: Layer) -> Weights:
        """The weights that fold to the layer plus `change`."""
        gain = self.gain(weights)
        unfolded = np.divide(change.kernel, gain, np.zeros_like(change.kernel), where=gain != 0)
        changes = {self._kernel: unfolded.transpose(3, 2, 0, 1), self._bias: change.bias}
        return {
            key: np.ascontiguousarray(weights[key] + by, weights[key].dtype)
            for key, by in changes.items()
        }

    @property
    def _kernel(self) -> str:
        return f"{self.convolution}.weight"

    @property
    def _bias(self) -> str:
        return f"{self.norm or self.convolution}.bias"


class LastLayers:
    """A feature pyramid and its head, where the network has one, and else its last convolution.

    A layer of the weights is known in the graph by its values, whatever it is called there.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._bytes = model, model.graph()
        try:
            self._weights = safetensors.numpy.load(model.weights())
        except safetensors.SafetensorError as error:
            raise damaged(model.path, error) from error
        with self._graph() as graph:
            self._stored = [self._head(graph)]
            modes = {node.get_attributes()["mode"] for node in nodes_of(graph, "Interpolate")}
        for level in range(_pyramid_levels(self._weights)):
            blocks = (f"decoder.{kind}.{level}" for kind in ("mixers", "laterals"))
            self._stored += [_Stored(f"{block}.0", f"{block}.1") for block in blocks]
        head, *others = (stored.folded(self._weights) for stored in self._stored)
        odds = Layer(log_odds(head.kernel), log_odds(head.bias))
        self.decoder = Decoder([odds, *others], "nearest" in modes)

    def feature_graph(self) -> Graph:
        """From pixels to the logits, and to each level that the decoder takes."""
        with self._graph() as graph:
            nodes = self._convolutions(graph)
            levels = [node.input_value(0) for node in nodes[2::2] or nodes]
            outputs = [adding_bias(nodes[0]).output(0), *levels]
            return serialised(openvino.Model(outputs, graph.get_parameters()))

    def replaced(self, decoder: Decoder) -> tuple[bytes, Graph]:
        """The weights and the graph of the network with another decoder."""
        changes = [
            Layer(new.kernel - old.kernel, new.bias - old.bias)
            for new, old in zip(decoder.layers, self.decoder.layers, strict=True)
        ]
        changes[0] = Layer(*(np.insert(part, 0, 0, -1) for part in changes[0]))  # for background
        weights = dict(self._weights)
        with self._graph() as graph:
            nodes = self._convolutions(graph)
            for stored, node, change in zip(self._stored, nodes, changes, strict=True):
                weights |= stored.moved(weights, change)
                kernel, bias = stored.folded(weights)
                _set(node, kernel.transpose(3, 2, 0, 1))
                _set(adding_bias(node), bias)
            return safetensors.numpy.save(weights), serialised(graph)

    @contextmanager
    def _graph(self) -> Iterator[Any]:
        with calling:
            try:
                graph = openvino.Core().read_model(*self._bytes)
            except RuntimeError as error:
                raise damaged(self._model.path, str(error).strip().splitlines()[-1]) from error
            yield graph

    def _head(self, graph: Any) -> _Stored:
        for last in nodes_of(graph, "Convolution")[-1:]:
            for key, values in sorted(self._weights.items()):
                name = key.removesuffix(".weight")
                logits = values.ndim == 4 and len(values) in (2, 3)
                if logits and f"{name}.bias" in self._weights and _holds(last, values):
                    return _Stored(name)
        raise self._unsuited()

    def _convolutions(self, graph: Any) -> list[Any]:
        nodes, found = nodes_of(graph, "Convolution")[::-1], []
        for stored in self._stored:
            kernel = stored.folded(self._weights).kernel.transpose(3, 2, 0, 1)
            node = next((node for node in nodes if _holds(node, kernel)), None)
            if node is None or adding_bias(node) is None:
                raise self._unsuited()
            found.append(node)
        return found

    def _unsuited(self) -> ModelError:
        return ModelError(
            f"{self._model.path} cannot learn from a review, because its network, "
            f"{self._model.card.network}, does not end in a plain convolution. "
            "Fine-tune it with landslip train --from."
        )


def _pyramid_levels(weights: Weights) -> int:
    """Zero unless the decoder has just the parts of a `Pyramid`: UPerNet's has those and more."""
    parts = [key.split(".")[1:] for key in weights if key.startswith("decoder.")]
    if {part[0] for part in parts} != {"laterals", "mixers", "head"}:
        return 0
    return len({part[1] for part in parts if part[0] == "mixers"})


def _holds(node: Any, values: NDArray[Any]) -> bool:
    constant = operand(node)
    if constant is None or tuple(constant.shape) != values.shape:
        return False
    return np.allclose(constant.data, values, rtol=2e-3, atol=1e-4)


def _set(node: Any, values: Floats) -> None:
    old = operand(node)
    new = openvino.op.Constant(np.ascontiguousarray(values.reshape(old.data.shape), old.data.dtype))
    new.set_friendly_name(old.get_friendly_name())
    for port in old.output(0).get_target_inputs():
        port.replace_source_output(new.output(0))
