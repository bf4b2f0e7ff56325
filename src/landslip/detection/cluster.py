"""Running blocks on a Dask cluster. The workers read the scene themselves, from shared storage."""

import logging
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import islice
from threading import Event
from typing import Any
from uuid import uuid4

import distributed

from landslip.detection import remote
from landslip.detection.fusion import Fused
from landslip.detection.probability import FusedProbability, View
from landslip.detection.windows import Block, Windows
from landslip.errors import OptionError
from landslip.imagery.box import Box
from landslip.imagery.spec import SceneSpec
from landslip.model.card import Card
from landslip.model.file import BUNDLED, Model
from landslip.options import Hardware
from landslip.parallel import R, T
from landslip.version import __version__

CONNECT_SECONDS = 5
WORKERLESS_SECONDS = 60
IN_FLIGHT = 3
"""Blocks for each of the cluster's threads. Finished ones wait in the workers' memory."""

_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")


@contextmanager
def joined(address: str, model: Model, card: Card, hardware: Hardware) -> Iterator["Cluster"]:
    if not _ADDRESS.fullmatch(address):
        raise OptionError(f"--cluster {address}: give an address such as tcp://10.0.0.1:8786.")
    dask_log = logging.getLogger("distributed.client")  # it tells of a lost connection at length
    level = dask_log.level
    dask_log.setLevel(logging.CRITICAL)
    try:
        with _connect(address) as client:
            yield Cluster(client, address, model, card, hardware)
    finally:
        dask_log.setLevel(level)


def _connect(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise OptionError(
            f"--cluster {address}: no Dask scheduler answers there ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from error


class Cluster:
    """Runs `fuse_block` on the workers of a scheduler."""

    def __init__(
        self, client: Any, address: str, model: Model, card: Card, hardware: Hardware
    ) -> None:
        self._client, self._address, self._run = client, address, uuid4().hex
        file = None if model.path == BUNDLED else model.path.absolute()
        self._setup = remote.Setup(file, model.sha256, card.windowing, hardware)
        with self._watched():
            workers = self._workers()
            self._check_releases()
            # A worker that is named may die, and then any other will do.
            options = {"pure": False, "allow_other_workers": True}
            asked = [
                client.submit(remote.describe, self._setup, workers=w, **options) for w in workers
            ]
            kinds = {self._result(future) for future in asked}
        # A run has one precision, whatever its machines are.
        self.name = "+".join(sorted({name for name, _ in kinds}))
        self.precision = "bf16" if all(kind[1] == "bf16" for kind in kinds) else "fp32"

    def fuse(
        self, spec: SceneSpec, windows: Windows, blocks: Sequence[Block]
    ) -> Iterator[tuple[Block, Fused | None]]:
        """Each block with its result, in the order in which they finish."""
        task = remote.fuse, self._setup, self.precision, remote.Subject.of(spec, self._run), windows
        coming = iter(blocks)
        running: dict[Any, Block] = {}
        finished = Event()  # Dask's own `wait` would change the program's default scheduler
        with self._watched():
            while True:
                room = IN_FLIGHT * sum(self._workers().values()) - len(running)
                for block in islice(coming, max(room, 0)):
                    running[future := self._client.submit(*task, block, pure=False)] = block
                    future.add_done_callback(lambda _: finished.set())
                if not running:
                    return
                finished.wait(2)
                finished.clear()
                for future in [future for future in running if future.done()]:
                    yield running.pop(future), self._result(future)

    def map(self, work: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]:
        """In order, and with few enough under way that memory stays flat."""
        running: deque[Any] = deque()
        with self._watched():
            room = IN_FLIGHT * sum(self._workers().values())
            for item in items:
                running.append(
                    self._client.submit(remote.call, remote.Errand(work, item), pure=False)
                )
                if len(running) > room:
                    yield self._result(running.popleft())
            while running:
                yield self._result(running.popleft())

    def over(
        self, view: FusedProbability, work: Callable[[View, Box], R], boxes: Sequence[Box]
    ) -> Iterator[R]:
        """Each box goes with the sums that it needs."""
        subject = remote.Subject.of(view.scene.spec, self._run)
        return self.map(
            partial(remote.over, subject, work), ((view.for_box(box), box) for box in boxes)
        )

    def _check_releases(self) -> None:
        """Dask drops a worker that cannot unpack a task, so ask before sending any."""

        def release() -> str:  # being local, it travels whole, and needs nothing to be installed
            try:
                return import_module("landslip").__version__
            except ImportError:
                return "none"

        found = {"The scheduler": self._client.run_on_scheduler(release)}
        found |= {
            f"The worker {w}": v for w, v in self._client.run(release, on_error="ignore").items()
        }
        for machine, version in found.items():
            if version != __version__:
                raise OptionError(
                    f"{machine} needs Landslip {__version__}, and has {version}. "
                    'In the Landslip source folder there, run: pip install ".[cluster]"'
                )

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=10)
            except TimeoutError:
                self._workers()

    def _workers(self) -> dict[str, int]:
        """The threads of each, once there is any."""
        began = time.monotonic()
        while self._client.scheduler is not None:
            if threads := self._client.nthreads():
                return threads
            if time.monotonic() - began > WORKERLESS_SECONDS:
                raise self._lost(f"it has had no worker for {WORKERLESS_SECONDS} s")
            time.sleep(0.25)
        raise self._lost("the scheduler no longer answers")

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise self._lost("workers keep dying, perhaps for want of memory") from error
        except (OSError, distributed.CancelledError, distributed.client.ClosedClientError) as error:
            raise self._lost("the connection to it was lost") from error

    def _lost(self, cause: str) -> OptionError:
        return OptionError(
            f"--cluster {self._address}: {cause}. Finished blocks are kept, so run the same "
            "command again once the cluster is well."
        )
