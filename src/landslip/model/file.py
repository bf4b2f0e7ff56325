"""A `.landslip` file: a zip of a JSON card, safetensors weights and a graph. Nothing is pickled."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from landslip.errors import ModelError, OptionError
from landslip.files import StrPath, parse_settings, replacing, sha256
from landslip.model.card import FORMAT_VERSION, Card

BUNDLED = Path(__file__).with_name("bundled") / "default.landslip"

CARD, WEIGHTS = "card.json", "weights.safetensors"
GRAPH_XML, GRAPH_WEIGHTS = "graphs/float.xml", "graphs/float.bin"

MAX_BYTES = {CARD: 1 << 20, GRAPH_XML: 64 << 20, WEIGHTS: 2 << 30, GRAPH_WEIGHTS: 2 << 30}
MAX_EXPANSION = 20
"""Weights hardly compress, so a member that unpacks to far more than the file is not weights."""


class Graph(NamedTuple):
    """OpenVINO IR, from uint8 pixels (N, bands, H, W) to probabilities (N, outputs, H, W).

    In format version 1 there is one output, and no axis for it.
    """

    xml: bytes
    weights: bytes


@dataclass(frozen=True)
class Model:
    """A model file whose card has been read. Weights and graph are read when asked for."""

    path: Path
    card: Card

    @cached_property
    def sha256(self) -> str:
        return sha256(self.path)

    def weights(self) -> bytes:
        return _member(self.path, WEIGHTS)

    def graph(self) -> Graph:
        """Raises if any part of the file is damaged, even one that the graph does not need."""
        self.weights()
        return Graph(_member(self.path, GRAPH_XML), _member(self.path, GRAPH_WEIGHTS))


def load_model(path: StrPath | None = None) -> Model:
    """Open a model file, by default the bundled one."""
    file = BUNDLED if path is None else Path(path)
    if not file.is_file():
        raise ModelError(f"{file} is not a file. Give the model.landslip that train wrote.")
    try:
        values = json.loads(_member(file, CARD))
        if values["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{file} has format version {values['format_version']}, from a newer Landslip. "
                "Upgrade Landslip to use it."
            )
        return Model(file, parse_settings(Card, values, CARD))
    except (OptionError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(file, error) from error


def save_model(path: Path, card: Card, weights: bytes, graph: Graph) -> Model:
    """Write a model file. The same content gives the same bytes."""
    members = {
        CARD: card.model_dump_json(indent=2).encode(),
        WEIGHTS: weights,
        GRAPH_XML: graph.xml,
        GRAPH_WEIGHTS: graph.weights,
    }
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in members.items():
            packing = zipfile.ZIP_DEFLATED if name == GRAPH_XML else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), content, packing)
    return Model(path, card)


def damaged(path: Path, cause: object) -> ModelError:
    return ModelError(
        f"{path} is damaged, or is not a Landslip model ({cause}). Copy it again from its source."
    )


def _member(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            size = archive.getinfo(name).file_size
            limit = min(MAX_BYTES[name], max(MAX_EXPANSION * path.stat().st_size, 64 << 20))
            if size > limit:
                raise damaged(path, f"{name} unpacks to {size:,} bytes; the limit is {limit:,}")
            with archive.open(name) as member:
                return member.read(size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError) as error:
        raise damaged(path, error) from error
