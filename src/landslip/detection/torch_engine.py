"""Inference in PyTorch: on a GPU, and on a network that is still being trained."""

import copy
import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from landslip.detection.engine import Engine, Piece, Sums, broken_weights, squashed
from landslip.errors import NoMemoryError
from landslip.imagery.box import Shape
from landslip.model.card import Card
from landslip.model.convert import Predictor
from landslip.networks import Network

BATCH_PIXELS = {"cuda": 8 << 20, "cpu": 0}
"""What a batch starts at. A CPU gains nothing from more than one window."""

_NO_MEMORY = "DefaultCPUAllocator", "bad_alloc", "bad allocation", "Insufficient memory"
_NO_GPU_MEMORY = "out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED"

log = logging.getLogger(__name__)


class TorchEngine(Engine):
    """Puts the network in evaluation mode on `device`, and runs one batch at a time.

    Threads read and stack their windows before they wait for their turn, which keeps it fed.
    """

    name = "pytorch"

    def __init__(
        self, network: Network, card: Card, device: str | torch.device, precision: str = "auto"
    ) -> None:
        self._device = torch.device(device)
        self._predictor = Predictor(network, card).eval()
        with _with_room():
            self._predictor.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._outputs = len(card.outputs)
        self._turn = threading.Lock()
        self._batch_pixels = [BATCH_PIXELS[self._device.type]]  # which its copies share
        if precision == "auto":
            native = self._device.type == "cuda" and torch.cuda.is_bf16_supported(False)
            precision = "bf16" if native else "fp32"
        self.precision, self._odds = precision, False

    def of_odds(self) -> Engine:
        coarse = copy.copy(self)
        coarse._odds = True
        return coarse

    def __call__(self, windows: NDArray[np.uint8]) -> NDArray[np.float32]:
        with self._turn, torch.inference_mode():
            return self._predict(torch.tensor(windows)).cpu().numpy()

    def fuse(self, pieces: Iterable[Piece], shape: Shape) -> Sums:
        """Only bytes go to the device, and only the block's sums come back."""
        coming = iter(pieces)
        with torch.inference_mode(), _with_room():
            # Whole numbers, so the order is free.
            sums = torch.zeros((self._outputs, *shape), device=self._device)
            for first in coming:
                waiting = [
                    first,
                    *islice(coming, max(self._batch_pixels[0] // first.pixels[0].size - 1, 0)),
                ]
                windows = torch.from_numpy(np.stack([piece.pixels for piece in waiting]))
                with self._turn:
                    while waiting:
                        probability = self._batch(windows[-len(waiting) :])
                        _add(sums, probability, waiting[: len(probability)])
                        del waiting[: len(probability)]
            if sums.isnan().any():
                raise broken_weights()
            return sums.to(torch.int16).cpu().numpy().view(np.uint16)

    def _batch(self, windows: Tensor) -> Tensor:
        """The probability of as many of these windows as the device's memory allows."""
        each = windows[0, 0].numel()
        while True:
            count = min(max(1, self._batch_pixels[0] // each), len(windows))
            try:
                return self._predict(windows[:count])
            except RuntimeError as error:
                if count == 1 or not exhausted(error):
                    raise
            self._batch_pixels[0] = count // 2 * each
            log.info("The GPU's memory ran out, so a batch is now %d windows.", count // 2)

    def _predict(self, windows: Tensor) -> Tensor:
        pixels = windows.to(self._device).contiguous(memory_format=torch.channels_last)
        with torch.autocast(self._device.type, torch.bfloat16, self.precision == "bf16"):
            return (
                squashed(self._predictor.odds(pixels))
                if self._odds
                else self._predictor(pixels).float()
            )


def exhausted(error: BaseException) -> Literal["GPU", "machine"] | None:
    """Whose memory ran out, if that is the error. Each library reports it in its own words."""
    text = str(error)
    if isinstance(error, MemoryError) or any(words in text for words in _NO_MEMORY):
        return "machine"
    if isinstance(error, torch.OutOfMemoryError) or any(words in text for words in _NO_GPU_MEMORY):
        return "GPU"
    return None


@contextmanager
def _with_room() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not (whose := exhausted(error)):
            raise
        other = ", or use --device cpu" if whose == "GPU" else ""
        raise NoMemoryError(
            f"The {whose} has too little free memory. Give a smaller --window{other}."
        ) from error


def _add(sums: Tensor, probability: Tensor, pieces: Sequence[Piece]) -> None:
    for own, (_, part, place, by_row, by_column) in zip(probability, pieces, strict=True):
        rows, columns = (torch.tensor(shares, device=sums.device) for shares in (by_row, by_column))
        sums[:, *place] += (own[:, *part] * rows[:, None] * columns).round_()
