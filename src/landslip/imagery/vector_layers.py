"""The layers of a file of polygons, zipped or not: which are meant, and their rows.

Most runs read no vectors, and pyogrio takes a while to import, so import this module late.
"""

import logging
import re
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pyogrio
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError

from landslip.errors import DatasetError, OptionError
from landslip.imagery.vector_paths import (
    LAYER,
    PICK,
    VECTOR_SUFFIXES,
    file_of,
    layer_of,
    require_file,
)

COMPANIONS = {"rejected", "retired", "checked", "coverage", "sample"}
"""A result's layers beside its landslides."""

BYTEWISE = "ISO-8859-1"
"""Attributes are read in this, since it takes any byte: files often misstate their encoding."""

_COMPARED = re.compile(r'"([^"]+)"\s*(?:[<>=!]|(?:not|is|in|like|between)\b)', re.IGNORECASE)
_NULL_RECORD = 2
"""The length, in a Shapefile's index, of a record that says it has no shape."""

log = logging.getLogger(__name__)


class Layer(NamedTuple):
    file: Path
    member: str
    """Its file within a zip, or ''."""
    number: int
    name: str
    kind: str

    @property
    def source(self) -> str:
        name = vector_path(self.file)
        return f"/vsizip/{{{name}}}/{self.member}" if self.member else name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.member or self.file.name).suffix.lower()

    @property
    def is_kml_folder(self) -> bool:
        return self.suffix in (".kml", ".kmz")


class Rows(NamedTuple):
    layer: Layer
    geometry: NDArray[Any]
    """WKB, or None where the file says that a row has none."""
    columns: dict[str, NDArray[Any]]
    crs: str | None


def vector_path(path: Path) -> str:
    """The name to give pyogrio, which takes what comes before a '!' for an archive."""
    name = str(path.absolute())
    if not pyogrio.util.vsi_path(name).endswith(name):
        raise OptionError(
            f"{name} has a '!' or ';' in its path, which the vector library cannot handle. "
            "Rename that file or folder."
        )
    return name


def read_rows(path: Path, where: str | None = None, attributes: bool = False) -> list[Rows]:
    """The rows of the layer that a path means, or of each folder of a KML file."""
    require_file(path)
    try:
        return [_rows(path, layer, where, attributes) for layer in _chosen(path)]
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise DatasetError(
            f"{path} cannot be read as polygons ({error}). Copy or export it again."
        ) from error


def tell(path: Path, level: int, message: str) -> None:
    """Say something of a file once, however many images it is laid over."""
    _tell(f"{path} {message}", level, file_of(path).stat().st_mtime_ns)


@cache
def _tell(message: str, level: int, modified: int) -> None:
    log.log(level, "%s", message)


def _members(file: Path) -> list[str]:
    """The vector files at any depth of a zip."""
    if file.suffix.lower() != ".zip":
        return []
    with zipfile.ZipFile(file) as archive:
        names = [name.replace("\\", "/") for name in archive.namelist()]
    paths = {PurePosixPath(re.sub(r"(?i)(?<=\.gdb)/.*", "", name)) for name in names}
    found = [
        path
        for path in sorted(paths)
        if path.suffix.lower() in set(VECTOR_SUFFIXES) - {".zip"}
        and not any(part.startswith((".", "__")) for part in path.parts)
    ]
    # Beside other vector files, plain JSON is metadata.
    return list(map(str, [path for path in found if path.suffix.lower() != ".json"] or found))


def _layers(file: Path) -> list[Layer]:
    """Those with geometry. Two of one name in a zip go by their files."""
    layers = []
    for member in _members(file) or [""]:
        listed = pyogrio.list_layers(Layer(file, member, 0, "", "").source)
        layers += [Layer(file, member, n, *row) for n, row in enumerate(listed) if row[1]]
    times, held = Counter(own.name for own in layers), Counter(own.member for own in layers)
    return [
        own._replace(name=own.member + f"/{own.name}" * (held[own.member] > 1))
        if len(held) > 1 and times[own.name] > 1
        else own
        for own in layers
    ]


def _chosen(path: Path) -> list[Layer]:
    file, picked = file_of(path), layer_of(path)
    layers = _layers(file)
    if not layers:
        raise DatasetError(f"{file} has no layer with geometry. Check that it is the right file.")
    if picked is not None:
        if named := [layer for layer in layers if layer.name == picked]:
            return named
        raise DatasetError(f"{file} has no layer {picked!r}. Its layers are: {_listed(layers)}.")
    if layers[0].is_kml_folder and len({layer.member for layer in layers}) == 1:
        return layers
    if any(layer.name == LAYER for layer in layers):
        layers = [layer for layer in layers if layer.name not in COMPANIONS]
    areas = [layer for layer in layers if not re.search("Point|Line", layer.kind)] or layers
    if len(areas) > 1:
        raise DatasetError(
            f"{file} has {len(areas)} layers ({_listed(areas)}). "
            f'Pick the one that you mean, as in "{file}{PICK}{areas[-1].name}".'
        )
    if others := [layer for layer in layers if layer not in areas]:
        left = f"Its layers of points or lines are not: {_listed(others)}."
        tell(
            file,
            logging.WARNING,
            f"has one layer of polygons, {areas[0].name}, which is read. {left}",
        )
    return areas


def _listed(layers: list[Layer]) -> str:
    return ", ".join(layer.name for layer in layers)


def _rows(path: Path, layer: Layer, where: str | None, attributes: bool) -> Rows:
    info = pyogrio.read_info(layer.source, layer.number, BYTEWISE)
    meta, ids, geometry, columns = pyogrio.raw.read(
        layer.source,
        layer.number,
        BYTEWISE,
        columns=None if attributes else [],
        force_2d=True,
        return_fids=True,
        datetime_as_string=True,
    )
    missing = ids[np.equal(geometry, np.array(None))]
    stated = _stated_count(layer, info) or len(ids)
    unread = len(missing) and len(missing) - _stated_null(layer, missing, info)
    if lost := max(stated - len(ids), 0) + max(unread, 0):
        raise DatasetError(
            f"{path} is damaged or cut short: {lost:,} of its {stated:,} features cannot be "
            "read. Copy or export it again."
        )
    kept = np.isin(ids, _matching(path, layer, where, info)) if where and len(ids) else slice(None)
    fields = {name: values[kept] for name, values in zip(meta["fields"], columns, strict=True)}
    return Rows(layer, geometry[kept], fields, meta["crs"])


def _matching(path: Path, layer: Layer, where: str, info: dict[str, Any]) -> NDArray[np.int64]:
    """The ids of the rows that meet a condition."""
    encoding = BYTEWISE if where.isascii() else None
    try:
        meta, ids, *_ = pyogrio.raw.read(
            layer.source,
            layer.number,
            encoding,
            read_geometry=False,
            where=where,
            return_fids=True,
            datetime_as_string=True,
        )
        # SQLite takes a quoted name that it does not know for a piece of text.
        known = {name.casefold() for name in (*meta["fields"], info["fid_column"], "fid")}
        if unknown := [name for name in _COMPARED.findall(where) if name.casefold() not in known]:
            raise ValueError(f"there is no column {unknown[0]}")
    except UnicodeDecodeError as error:
        raise DatasetError(
            f"{path} has attributes that are not in the encoding that it states, so --where "
            "cannot find that text. Put the right encoding in its .cpg file."
        ) from error
    except (DataLayerError, ValueError) as error:
        cause = str(error).rpartition(f"{where}: ")[2]
        raise OptionError(
            f'--where "{where}" does not suit {path} ({cause}). Its '
            f"columns are: {', '.join(map(as_text, info['fields'])) or 'none'}. "
            "Text goes in single quotes, as in \"class = 'landslide'\"."
        ) from error
    return np.asarray(ids)


def as_text(bytewise: str) -> str:
    return bytewise.encode(BYTEWISE, "replace").decode(errors="replace")


def _stated_count(layer: Layer, info: dict[str, Any]) -> int | None:
    """How many rows there are, in the formats at whose damage GDAL just stops."""
    if info["driver"] == "GeoJSONSeq":
        return len(re.findall(rb"(?m)^\x1e?\{", _content(layer, layer.suffix)))
    return info["features"] if info["driver"] == "FlatGeobuf" else None


def _stated_null(layer: Layer, missing: NDArray[np.int64], info: dict[str, Any]) -> int:
    """How many rows have no geometry by the file's own word. GDAL gives none for damage too."""
    if info["driver"] == "ESRI Shapefile":
        index = np.frombuffer(_content(layer, ".shx")[100:], ">i4")
        return int(np.sum(index[2 * missing + 1] <= _NULL_RECORD))
    if info["driver"] == "GPKG":
        null = f'"{info["geometry_name"]}" IS NULL'
        return len(pyogrio.raw.read(layer.source, layer.number, BYTEWISE, [], where=null)[2])
    if info["driver"] in ("GeoJSON", "GeoJSONSeq"):
        null_or_empty = rb'"geometry"\s*:\s*null|"coordinates"\s*:\s*\[[\s\[]*\]'
        return len(re.findall(null_or_empty, _content(layer, layer.suffix)))
    return len(missing)


def _content(layer: Layer, suffix: str) -> bytes:
    """Of the layer's file with this suffix, in either case."""
    stem = PurePosixPath(layer.member or layer.file.name).with_suffix("")
    names = {f"{stem}{suffix}".casefold()}
    if not layer.member:
        return next(
            p for p in layer.file.parent.iterdir() if p.name.casefold() in names
        ).read_bytes()
    with zipfile.ZipFile(layer.file) as archive:
        found = (n for n in archive.namelist() if n.replace("\\", "/").casefold() in names)
        return archive.read(next(found))
