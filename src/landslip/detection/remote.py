"""What a cluster's worker does with a block."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

import distributed

from landslip.detection.engine import Engine
from landslip.detection.fusion import Fused, fuse_block
from landslip.detection.hardware import Hardware, open_engine
from landslip.detection.windows import Block, Windows
from landslip.errors import OptionError, SceneError
from landslip.imagery.box import Box
from landslip.imagery.raster import gdal_options
from landslip.imagery.scene import Reading, Scene
from landslip.imagery.source import Source
from landslip.model.card import Windowing
from landslip.model.file import Model, load_model

_loading = threading.Lock()


@dataclass(frozen=True)
class Setup:
    """What a worker needs to load the engine. `model` is None for the bundled one."""

    model: Path | None
    sha256: str
    windowing: Windowing
    hardware: Hardware


@dataclass(frozen=True)
class Subject:
    """What it needs to open a scene. `run` keeps it from one that it opened for an earlier run."""

    source: Source
    reading: Reading
    within: tuple[Box, ...]
    looks: str
    run: str

    @classmethod
    def of(cls, scene: Scene, run: str) -> "Subject":
        # Links are not followed: their names and their sidecars say how a scene is read.
        source = Source(scene.source.name, tuple(file.absolute() for file in scene.source.files))
        areas = {k: v.absolute() for k in ("aoi", "exclude") if (v := getattr(scene.reading, k))}
        return cls(source, scene.reading.model_copy(update=areas), scene.within, _looks(scene), run)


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
        return fuse_block(_scene(subject, setup), engine, windows, block)


def _looks(scene: Scene) -> str:
    return repr((scene.grid.shape, scene.bands, scene.scaling, scene.nodata_marks))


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
def _scene(subject: Subject, setup: Setup) -> Scene:
    path = subject.source.path
    scene = path.exists() and Scene(
        subject.source, _model(setup).card.wanted, subject.reading, subject.within
    )
    if not scene or _looks(scene) != subject.looks:
        raise SceneError(
            f"{path} is missing or different for the cluster's workers. "
            "Put it on storage that they share, under the same path."
        )
    return scene
