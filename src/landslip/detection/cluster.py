"""Running blocks on a Dask cluster. The workers read the scene themselves, from shared storage."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import distributed

from landslip import __version__
from landslip.detection.engine import Engine
from landslip.detection.fusion import Fused, fuse_block
from landslip.detection.hardware import Hardware, open_engine
from landslip.detection.windows import Block, Windows
from landslip.errors import OptionError, SceneError
from landslip.imagery.raster import gdal_options
from landslip.imagery.scene import Reading, Scene
from landslip.imagery.source import Source
from landslip.model.card import Card, Windowing
from landslip.model.file import BUNDLED, Model, load_model

CONNECT_SECONDS = 5
WORKERLESS_SECONDS = 60
IN_FLIGHT = 3
"""Blocks for each of the cluster's threads. Finished ones wait in the workers' memory."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Setup:
    """What a worker needs to load the engine."""

    version: str
    model: Path | None
    sha256: str
    windowing: Windowing
    hardware: Hardware


@dataclass(frozen=True)
class _Subject:
    """What it needs to open a scene. `run` keeps it from one that it opened for an earlier run."""

    source: Source
    reading: Reading
    run: str


class Cluster:
    """Runs `fuse_block` on the workers of a scheduler. Close it when done."""

    def __init__(self, address: str, model: Model, card: Card, hardware: Hardware) -> None:
        self._address, self._run = address, uuid4().hex
        try:
            self._client = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise OptionError(
                f"--cluster {address}: no Dask scheduler answers there. Start one with "
                "`dask scheduler`, and give the address that it prints."
            ) from error
        try:
            file = None if model.path == BUNDLED else model.path.resolve()
            setup = _Setup(__version__, file, model.sha256, card.windowing, hardware)
            asked = [self._submit(_describe, setup, workers=[w]) for w in self._workers()]
            kinds = {self._result(future) for future in asked}
        except BaseException:
            self.close()
            raise
        # A run has one precision, whatever its machines are.
        self.name = "+".join(sorted({name for name, _ in kinds}))
        self.precision = "bf16" if all(kind[1] == "bf16" for kind in kinds) else "fp32"
        if len(kinds) > 1:
            setup = replace(
                setup, hardware=hardware.model_copy(update={"precision": self.precision})
            )
        self._setup = setup

    def fuse(
        self, scene: Scene, windows: Windows, blocks: Sequence[Block]
    ) -> Iterator[tuple[Block, Fused | None]]:
        """Each block with its result, in the order in which they finish."""
        files = tuple(file.resolve() for file in scene.source.files)
        areas = {k: v.resolve() for k in ("aoi", "exclude") if (v := getattr(scene.reading, k))}
        reading = scene.reading.model_copy(update=areas)
        subject = _Subject(replace(scene.source, files=files), reading, self._run)
        plain = Windows(replace(windows.down), replace(windows.across))  # without their caches
        coming = iter(blocks)
        running: dict[Any, Block] = {}
        try:
            while True:
                room = IN_FLIGHT * sum(self._workers().values()) - len(running)
                for block in islice(coming, max(room, 0)):
                    running[self._submit(_fuse, self._setup, subject, plain, block)] = block
                if not running:
                    return
                with suppress(TimeoutError), self._client.as_current():
                    distributed.wait(list(running), 2, "FIRST_COMPLETED")
                for future in [future for future in running if future.done()]:
                    yield running.pop(future), self._result(future)
        except distributed.CancelledError as error:
            raise self._lost("the scheduler dropped the work") from error
        finally:
            for future in running:
                future.release()

    def close(self) -> None:
        self._client.close()

    def _submit(self, function: Any, *arguments: object, **where: object) -> Any:
        # A worker that was named may die, and then any other will do.
        return self._client.submit(
            function, *arguments, pure=False, allow_other_workers=bool(where), **where
        )

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=10)
            except TimeoutError:
                self._workers()
            except distributed.KilledWorker as error:
                raise self._lost("workers keep dying, perhaps for want of memory") from error
            except distributed.CancelledError as error:
                raise self._lost("the scheduler dropped the work") from error
            except ModuleNotFoundError as error:
                raise self._lost(f"a worker lacks {error.name}; install Landslip there") from error

    def _workers(self) -> dict[str, int]:
        """The threads of each, once there is any."""
        began = time.monotonic()
        try:
            while not (threads := self._client.nthreads()):
                if time.monotonic() - began > WORKERLESS_SECONDS:
                    raise self._lost(f"it has had no worker for {WORKERLESS_SECONDS} s")
                time.sleep(0.25)
        except (OSError, AttributeError) as error:  # a closed client has no scheduler to ask
            raise self._lost("the scheduler no longer answers") from error
        return threads

    def _lost(self, cause: str) -> OptionError:
        return OptionError(
            f"--cluster {self._address}: {cause}. Finished blocks are kept, so run the same "
            "command again once the cluster is well."
        )


_loading = threading.Lock()


def _describe(setup: _Setup) -> tuple[str, str]:
    with _loading:
        engine = _engine(setup)[0]
    return engine.name, engine.precision


def _fuse(setup: _Setup, subject: _Subject, windows: Windows, block: Block) -> Fused | None:
    with gdal_options():
        with _loading:
            engine = _engine(setup)[0]
        return fuse_block(_scene(subject, setup), engine, windows, block)


@lru_cache(1)
def _engine(setup: _Setup) -> tuple[Engine, Card]:
    worker = distributed.get_worker()
    if setup.version != __version__:
        raise OptionError(
            f"The worker {worker.address} has Landslip {__version__}, not {setup.version}. "
            "Install the same release everywhere."
        )
    model = load_model(setup.model)
    if model.sha256 != setup.sha256:
        raise OptionError(f"{model.path} is another model on the worker {worker.address}.")
    host = urlsplit(worker.address).hostname
    neighbours = [w for w in distributed.get_client().nthreads() if urlsplit(w).hostname == host]
    hardware = setup.hardware.model_copy(update={"workers": worker.state.nthreads})
    log.info("Loading %s", model.path)
    return open_engine(
        model, setup.windowing, hardware, sorted(neighbours).index(worker.address)
    ), model.card


@lru_cache(4)
def _scene(subject: _Subject, setup: _Setup) -> Scene:
    if not subject.source.path.exists():
        raise SceneError(
            f"{subject.source.path} is not there for the cluster's workers. "
            "Put it on storage that they share, under the same path."
        )
    card = _engine(setup)[1]
    return Scene(subject.source, card.wanted, subject.reading)
