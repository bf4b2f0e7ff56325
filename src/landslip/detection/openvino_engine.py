"""Inference on a CPU, without PyTorch."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from queue import LifoQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.detection.engine import Engine, squashed
from landslip.errors import OptionError
from landslip.imagery.box import Shape
from landslip.model.card import LOCAL_STRIDE
from landslip.model.file import Graph, Model, damaged
from landslip.model.graphs import log_odds, to_logits
from landslip.model.runtime import calling, openvino
from landslip.model.winograd import use_winograd

WORTH_COMPILING = 8_000_000
"""Pixels, from which a graph for one shape of window gains more than it takes to make."""


def has_bf16() -> bool:
    """OpenVINO's own default is bf16 only where the processor has instructions for it."""
    return openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.bf16


class OpenVinoEngine(Engine):
    """One stream of one thread for each worker, so that sums never depend on how many there are.

    `side` is the window's, where there is only one: a fixed shape lets more of the graph fuse.
    `graph` is run in place of the model's own.
    """

    name = "openvino"

    def __init__(
        self,
        model: Model,
        side: int | None,
        workers: int,
        precision: str,
        graph: Graph | None = None,
    ) -> None:
        native = has_bf16()
        if precision == "bf16" and not native:
            raise OptionError("--precision bf16: this processor has no bf16. Use auto or fp32.")
        self.precision = "bf16" if native and precision != "fp32" else "fp32"
        self._model, self._graph, self._workers = model, graph or model.graph(), workers
        self._shape: Shape = (side or -1, side or -1)
        self._requests = lru_cache(2)(self._compile)
        self._odds = False

    def rest(self) -> None:
        self._requests.cache_clear()

    def of_odds(self) -> Engine:
        coarse = copy.copy(self)
        coarse._odds, coarse.clear = True, 0
        return coarse

    def tuned(self, window: Shape, count: int) -> Engine:
        if window[0] * window[1] * count < WORTH_COMPILING:
            return self
        fixed = copy.copy(self)
        fixed._shape = window
        return fixed

    def __call__(self, windows: NDArray[np.uint8]) -> NDArray[np.float32]:
        stride = LOCAL_STRIDE if self._odds else 1
        shape = len(self._model.card.outputs), *(side // stride for side in windows.shape[2:])
        planes = np.empty((len(windows), *shape), np.float32)
        for index, window in enumerate(windows):
            with self.outputs(window) as (answer,):
                planes[index] = squashed(log_odds(answer.T).T[: shape[0]]) if self._odds else answer
        return planes

    @contextmanager
    def outputs(self, window: NDArray[np.uint8]) -> Iterator[list[NDArray[np.float32]]]:
        """Each output of the graph for one window, in memory that is only lent."""
        with calling:
            requests = self._requests(self._shape, self._odds)
        request = requests.get()
        try:
            pixels = np.require(window[None], requirements=["C", "W"])
            with calling:
                request.start_async(pixels, share_inputs=True)
            request.wait()
            with calling:
                answers = [tensor.data[0] for tensor in request.output_tensors]
            yield answers
        finally:
            requests.put(request)

    def _compile(self, shape: Shape, odds: bool) -> LifoQueue[Any]:
        core = openvino.Core()
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if self.precision == "bf16" else "f32",
            "NUM_STREAMS": self._workers,
            "INFERENCE_NUM_THREADS": self._workers,
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
        }
        try:
            graph = core.read_model(self._graph.xml, self._graph.weights)
            graph = to_logits(graph) if odds else graph
            graph.reshape([1, len(self._model.card.bands), *shape])
            if self.precision == "fp32":
                use_winograd(graph)
            compiled = core.compile_model(graph, "CPU", settings)
        except RuntimeError as error:
            raise damaged(self._model.path, str(error).strip().splitlines()[-1]) from error
        requests: LifoQueue[Any] = LifoQueue()
        for _ in range(self._workers):
            requests.put(compiled.create_infer_request())
        return requests
