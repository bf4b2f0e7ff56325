"""Between OpenVINO's graphs and their bytes in a model file."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.model.file import Graph
from landslip.model.runtime import openvino


def to_logits(graph: Any) -> Any:
    """A graph that ends at the last convolution of this one."""
    last = nodes_of(graph, "Convolution")[-1]
    return openvino.Model([adding_bias(last).output(0)], graph.get_parameters())


def serialised(graph: Any, halve: bool = False) -> Graph:
    """`halve` stores its weights in half precision."""
    with tempfile.TemporaryDirectory() as folder:
        xml = Path(folder, "graph.xml")
        openvino.save_model(graph, xml, compress_to_fp16=halve)
        return Graph(xml.read_bytes(), xml.with_suffix(".bin").read_bytes())


def nodes_of(graph: Any, kind: str) -> list[Any]:
    return [node for node in graph.get_ordered_ops() if node.get_type_name() == kind]


def operand(node: Any) -> Any:
    """The constant that is a node's second input, or None."""
    source = node.input_value(1).get_node()
    if source.get_type_name() == "Convert":  # from half precision
        source = source.input_value(0).get_node()
    return source if source.get_type_name() == "Constant" else None


def adding_bias(convolution: Any) -> Any:
    users = [port.get_node() for port in convolution.output(0).get_target_inputs()]
    return next((n for n in users if n.get_type_name() == "Add" and operand(n) is not None), None)


def log_odds(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Along the last axis: landslide less background, and then cloud if that is there."""
    odds = logits[..., 1:].copy("K")
    odds[..., 0] -= logits[..., 0]
    return odds
