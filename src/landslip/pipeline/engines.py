"""The one engine of a `detect`, here or on a cluster."""

import threading
from contextlib import ExitStack
from importlib.util import find_spec

from landslip.detection.detector import Executor
from landslip.detection.engine import Engine
from landslip.detection.hardware import open_engine
from landslip.errors import MissingExtraError
from landslip.model.card import Card
from landslip.model.file import Model
from landslip.options import Hardware


class Engines:
    """Loads it once, and only if some scene needs it. A cluster is left when `stack` closes."""

    def __init__(self, model: Model, card: Card, hardware: Hardware, stack: ExitStack) -> None:
        self._model, self._card, self._hardware = model, card, hardware
        self._loading = threading.Lock()
        self._engine: Engine | Executor | None = None
        if hardware.cluster is not None:
            if not find_spec("distributed"):
                raise MissingExtraError(
                    "--cluster needs Dask. "
                    'In the Landslip source folder, run: pip install ".[cluster]"'
                )
            from landslip.detection.cluster import joined

            self._engine = stack.enter_context(joined(hardware.cluster, model, card, hardware))

    def get(self) -> Engine | Executor:
        with self._loading:
            if self._engine is None:
                self._engine = open_engine(self._model, self._card.windowing, self._hardware)
            return self._engine
