"""Between OpenVINO's graphs and their bytes in a model file."""

import tempfile
from pathlib import Path
from typing import Any

from landslip.model.file import Graph
from landslip.model.runtime import openvino


def serialised(graph: Any, halve: bool = False) -> Graph:
    """`halve` stores its weights in half precision."""
    with tempfile.TemporaryDirectory() as folder:
        xml = Path(folder, "graph.xml")
        openvino.save_model(graph, xml, compress_to_fp16=halve)
        return Graph(xml.read_bytes(), xml.with_suffix(".bin").read_bytes())
