"""What a cluster's worker does."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import distributed
from pydantic import TypeAdapter

from landslip.detection.engine import Engine
from landslip.detection.fusion import Fused, fuse_block
from landslip.detection.hardware import open_engine
from landslip.detection.probability import View
from landslip.detection.windows import Block, Windows
from landslip.errors import OptionError, SceneError
from landslip.imagery.archives import on_disk
from landslip.imagery.box import Box
from landslip.imagery.raster import gdal_options
from landslip.imagery.scene import Scene
from landslip.imagery.source import Source
from landslip.imagery.spec import SceneSpec
from landslip.imagery.urls import (
    address_of,
    adopt,
    held_for,
    is_in_memory,
    is_temporary,
    is_virtual,
)
from landslip.imagery.vector_paths import file_of
from landslip.imagery.vsicurl import forget_cached
from landslip.model.card import Windowing
from landslip.model.file import Model, load_model
from landslip.options import Hardware
from landslip.parallel import R

_loading = threading.Lock()


@dataclass(frozen=True)
class Setup:
    """What a worker needs to load the engine. `model` is None for the bundled one."""

    model: Path | None
    sha256: str
    windowing: Windowing
    hardware: Hardware


_SPEC = TypeAdapter(SceneSpec)


@dataclass(frozen=True)
class Subject:
    """A scene, as a worker is told of it. `run` keeps it from one that an earlier run opened."""

    spec: bytes
    sizes: tuple[int, ...]
    run: str
    addresses: dict[str, str] = field(compare=False, repr=False)
    """Its URLs, with their tokens."""
    enclosed: dict[Path, dict[str, bytes]] = field(compare=False, repr=False)
    """The files of polygons that were downloaded or given in memory, and so are not shared."""

    @classmethod
    def of(cls, spec: SceneSpec, run: str) -> "Subject":
        # Links are not followed: their names and their sidecars say how a scene is read.
        source = replace(spec.source, files=tuple(file.absolute() for file in spec.source.files))
        paths = {k: tuple(map(Path.absolute, getattr(spec.options, k))) for k in ("aoi", "exclude")}
        quality = spec.quality and replace(spec.quality, path=spec.quality.path.absolute())
        spec = replace(
            spec, source=source, quality=quality, options=spec.options.model_copy(update=paths)
        )
        areas = [*paths["aoi"], *paths["exclude"]]
        enclosed = {
            area: {file.name: file.read_bytes() for file in file_of(area).parent.iterdir()}
            for area in areas
            if is_temporary(file_of(area))
        }
        addresses = held_for([*source.files, *areas, *([quality.path] if quality else [])])
        return cls(_SPEC.dump_json(spec), _sizes(source), run, addresses, enclosed)


def describe(setup: Setup) -> tuple[str, str]:
    """The engine's name and the precision that this machine would choose."""
    with _loading:
        engine = _engine(setup, setup.hardware.precision)
    return engine.name, engine.precision


def fuse(
    setup: Setup, precision: str, subject: Subject, windows: Windows, block: Block
) -> Fused | None:
    with _loading:
        engine = _engine(setup, setup.hardware.precision)
        if engine.precision != precision:
            engine = _engine(setup, precision)
    with gdal_options():
        return fuse_block(_scene(subject), engine, windows, block)


class Errand:
    """Work and its item. Dask would take a tuple apart, and look in it for tasks."""

    def __init__(self, work: Callable[[Any], Any], item: Any) -> None:
        self.work, self.item = work, item


def call(errand: Errand) -> Any:
    with gdal_options():
        return errand.work(errand.item)


def over(
    subject: Subject, work: Callable[[View, Box], R], item: tuple[Callable[[Scene], View], Box]
) -> R:
    make, box = item
    return work(make(_scene(subject)), box)


def _sizes(source: Source) -> tuple[int, ...]:
    there = is_virtual(source.path) or on_disk(source.path).exists()
    return tuple(size for _, size, _ in source.fingerprint()) if there else ()


@lru_cache(1)
def _model(setup: Setup) -> Model:
    model = load_model(setup.model)
    if model.sha256 != setup.sha256:
        address = distributed.get_worker().address
        raise OptionError(f"{model.path} is another model on the worker {address}.")
    return model


@lru_cache(2)
def _engine(setup: Setup, precision: str) -> Engine:
    worker = distributed.get_worker()
    host = urlsplit(worker.address).hostname
    here = sorted(w for w in distributed.get_client().nthreads() if urlsplit(w).hostname == host)
    changes = {"workers": worker.state.nthreads, "precision": precision}
    hardware = setup.hardware.model_copy(update=changes)
    return open_engine(_model(setup), setup.windowing, hardware, here.index(worker.address))


@lru_cache(4)
def _scene(subject: Subject) -> Scene:
    spec = _SPEC.validate_json(subject.spec)
    adopt(subject.addresses)
    forget_cached()
    if is_in_memory(spec.source.path) and not Path(address_of(spec.source.path)).exists():
        raise SceneError(
            "The cluster's workers cannot see a scene that was given in memory. Save it on storage "
            "that they share, or set TMPDIR to a folder there."
        )
    if _sizes(spec.source) != subject.sizes:
        raise SceneError(
            f"{spec.source.path} is missing or different for the cluster's workers. "
            "Put it on storage that they share, under the same path."
        )
    with TemporaryDirectory() as folder:  # a scene reads its polygons at once
        own = {}
        for number, (area, files) in enumerate(subject.enclosed.items()):
            (home := Path(folder, str(number))).mkdir()
            own[area] = home / area.name
            for name, content in files.items():
                (home / name).write_bytes(content)
        areas = {
            k: tuple(own.get(p, p) for p in getattr(spec.options, k)) for k in ("aoi", "exclude")
        }
        return Scene(replace(spec, options=spec.options.model_copy(update=areas)))
