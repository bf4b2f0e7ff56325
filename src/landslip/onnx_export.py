"""A model as ONNX, for other programs: float32 from 0 to 1 in, one channel of probability out."""

import json
import os
import warnings
from collections.abc import Mapping
from contextlib import redirect_stdout
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from landslip.detection.openvino_engine import OpenVinoEngine
from landslip.errors import ModelError, OptionError, OutputError
from landslip.files import replacing, writing_to
from landslip.imagery.synthetic import draw_hillside
from landslip.model.card import Card
from landslip.model.convert import Predictor, exported, load_network
from landslip.model.file import Model, load_model
from landslip.options import ExportOptions, ModelOptions, OutputOptions, ReadOptions, WindowOptions
from landslip.progress import Progress
from landslip.version import __version__

OPSET, IR_VERSION = 17, 8
"""What ONNX Runtime 1.17, which Deepness installs, can load."""

INPUT, OUTPUT = "image", "probability"
TOLERANCE = 0.05
"""`detect`'s graph is rounded to half precision, which moves a pixel on an edge by about 0.01."""

LEAST_OVERLAP = 15
"""Percent. Deepness cuts tiles apart in their overlap, and does not blend them."""


def export_model(path: Path, keywords: Mapping[str, Any], progress: Progress) -> dict[str, Any]:
    loaded = load_model(ModelOptions.of(keywords).model)
    deepness, pixel_size = ExportOptions.of(keywords).deepness, ReadOptions.of(keywords).pixel_size
    if path.suffix.lower() != ".onnx":
        raise OptionError(f"-o {path}: give the name of a file that ends in .onnx.")
    if path.exists() and not OutputOptions.of(keywords).overwrite:
        raise OutputError(f"{path} exists. Replace it with --overwrite, or choose another name.")
    if pixel_size is not None and not deepness:
        raise OptionError("--pixel-size goes with --deepness.")
    if keywords["window"] == "whole":
        raise OptionError("--window whole: give a number of pixels, or leave it out.")
    card = loaded.card.with_windowing(WindowOptions.of(keywords))
    side = card.windowing.size if deepness or card.windowing.mode in ("fixed", "resize") else None
    metadata = _metadata(loaded, card)
    if deepness:
        metadata |= _deepness_metadata(loaded, card, pixel_size)
    with writing_to(path.parent), replacing(path) as partial:
        progress("Exporting", 0, 2)
        _write_onnx(partial, loaded, side, metadata)
        progress("Exporting", 1, 2)
        difference = _checked(partial, loaded, side)
        progress("Exporting", 2, 2)
    shape = ["N", len(card.bands), side or "H", side or "W"]
    return {"file": str(path), "input": shape, "difference": difference, "metadata": metadata}


class _Portable(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.predictor = Predictor(load_network(model).streamline(), model.card)

    def forward(self, image: Tensor) -> Tensor:
        return self.predictor(image * 255)[:, :1]


def _metadata(model: Model, card: Card) -> dict[str, Any]:
    return {
        "landslip": __version__,
        "model_sha256": model.sha256,
        **card.model_dump(
            mode="json",
            include={"name", "network", "bands", "ranges", "pixel_size", "windowing"}
            | {"threshold", "min_area_m2", "terms"},
        ),
    }


def _deepness_metadata(model: Model, card: Card, pixel_size: float | None) -> dict[str, Any]:
    if card.ranges:
        raise OptionError(
            f"{model.path} takes {', '.join(card.ranges)}, which Deepness cannot scale: it divides "
            "every band by 255. Export it without --deepness."
        )
    if pixel_size is None and card.pixel_size is None:
        raise OptionError(
            f"{model.path} has no pixel size, which Deepness needs. Give --pixel-size."
        )
    finest, coarsest = card.pixel_size or (0, inf)
    coarsest = max(coarsest, (card.coarsest_sensor or 0) / 2)  # `detect` enlarges at most twice
    metres = pixel_size or finest
    if not finest <= metres <= coarsest:
        raise OptionError(
            f"--pixel-size {metres:g}: {model.path} works from {finest:g} to {coarsest:g} m. "
            "Give the nearest of those, and Deepness will resample the imagery."
        )
    side, stride = card.windowing.size, card.windowing.stride
    return {
        "model_type": "Segmentor",
        "class_names": {"0": "landslide"},
        "resolution": round(100 * metres, 4),
        "tile_size": side,  # its code reads this, and its manual says the next
        "tiles_size": side,
        "tiles_overlap": min(max(round(100 * (side - stride) / side), LEAST_OVERLAP), 50),
        "seg_thresh": card.threshold,
        "seg_small_segment": 0,  # or it keeps its own default, a median filter of 9 px
        # The graph normalises for itself, so it is right whether or not these are applied.
        "standardization_mean": [0.0] * len(card.bands),
        "standardization_std": [1.0] * len(card.bands),
    }


def _write_onnx(path: Path, model: Model, side: int | None, described: dict[str, Any]) -> None:
    """With no `side`, it takes any sides that are multiples of 32."""
    program = exported(_Portable(model), len(model.card.bands), torch.float32, side)
    # The exporter warns of its own old names, and onnxscript 0.6 prints, which would spoil --json.
    with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
        written = torch.onnx.export(
            program,
            input_names=[INPUT],
            output_names=[OUTPUT],
            opset_version=OPSET + 1,  # its oldest. Asked for less, it may not do it, nor fail.
            verbose=False,
        )
    assert written is not None
    graph = onnx.version_converter.convert_version(_without_notes(written.model_proto), OPSET)
    graph.ir_version = IR_VERSION
    del graph.graph.value_info[:]  # it is in terms of the exporter's names for the free lengths
    for value, channels in (graph.graph.input, len(model.card.bands)), (graph.graph.output, 1):
        shape = "N", channels, side or "H", side or "W"
        value[0].type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape))
    onnx.helper.set_model_props(graph, {key: json.dumps(v) for key, v in described.items()})
    onnx.save(graph, path)


def _without_notes(model: onnx.ModelProto) -> onnx.ModelProto:
    """The exporter notes each node's source file, in a field that `IR_VERSION` does not have."""
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    return model


def _checked(path: Path, model: Model, side: int | None) -> float:
    """The most by which ONNX Runtime's probability differs from `detect`'s on a drawn hillside."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows has a switch of its own
    shape = (side, side) if side else (320, 416)
    pixels = draw_hillside(shape, seed=0)[0][None, np.arange(len(model.card.bands)) % 3]
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    (answer,) = session.run(None, {INPUT: pixels / np.float32(255)})
    difference = float(np.abs(answer - OpenVinoEngine(model, side, 1, "fp32")(pixels)[:, :1]).max())
    if not difference <= TOLERANCE:
        raise ModelError(
            f"As ONNX, {model.path} differs from detect by {difference:.3g} in probability, so "
            "nothing was written. Its weights and its graph may not belong together."
        )
    return difference
