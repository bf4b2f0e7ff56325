"""Inference on a CPU, without PyTorch."""

from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.errors import OptionError
from landslip.model.file import Model, damaged
from landslip.model.runtime import openvino


class OpenVinoEngine:
    """One stream of one thread for each worker, so that sums never depend on how many there are.

    `side` is the window's, where there is only one: a fixed shape lets more of the graph fuse.
    """

    name = "openvino"

    def __init__(self, model: Model, side: int | None, workers: int, precision: str) -> None:
        core = openvino.Core()
        # OpenVINO's own default is bf16 only where the processor has instructions for it.
        native = core.get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.bf16
        if precision == "bf16" and not native:
            raise OptionError("--precision bf16: this processor has no bf16. Use auto or fp32.")
        self.precision = "bf16" if native and precision != "fp32" else "fp32"
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if self.precision == "bf16" else "f32",
            "NUM_STREAMS": workers,
            "INFERENCE_NUM_THREADS": workers,
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
        }
        stored = model.graph()
        try:
            graph = core.read_model(stored.xml, stored.weights)
            graph.reshape([1, len(model.card.bands), side or -1, side or -1])
            compiled = core.compile_model(graph, "CPU", settings)
        except RuntimeError as error:
            raise damaged(model.path, str(error).strip().splitlines()[-1]) from error
        self._requests: SimpleQueue[Any] = SimpleQueue()
        for _ in range(workers):
            self._requests.put(compiled.create_infer_request())

    def __call__(self, windows: NDArray[np.uint8]) -> NDArray[np.float32]:
        probability = np.empty((len(windows), *windows.shape[2:]), np.float32)
        request = self._requests.get()
        try:
            for index in range(len(windows)):
                request.start_async(np.ascontiguousarray(windows[index : index + 1]))
                request.wait()
                probability[index] = request.get_output_tensor().data[0]
        finally:
            self._requests.put(request)
        return probability
