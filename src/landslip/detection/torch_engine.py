"""Inference in PyTorch: on a GPU, and on a network that is still being trained."""

import logging
import threading
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from landslip.detection.engine import Engine, Piece, Sums, broken_weights
from landslip.errors import OptionError
from landslip.imagery.box import Box, Shape
from landslip.model.card import Card
from landslip.model.convert import Predictor
from landslip.networks import Network

BATCH_PIXELS = {"cuda": 8 << 20, "cpu": 0}
"""What a batch starts at. A CPU gains nothing from more than one window."""

log = logging.getLogger(__name__)


class TorchEngine(Engine):
    """Puts the network in evaluation mode on `device`, and runs one block at a time.

    The threads that wait for their turn have read and cut up their blocks by then, which keeps the
    device fed.
    """

    name = "pytorch"

    def __init__(
        self, network: Network, card: Card, device: str | torch.device, precision: str = "auto"
    ) -> None:
        self._device = torch.device(device)
        self._predictor = Predictor(network, card).eval()
        self._predictor.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._turn = threading.Lock()
        self._batch_pixels = BATCH_PIXELS[self._device.type]
        if precision == "auto":
            native = self._device.type == "cuda" and torch.cuda.is_bf16_supported(False)
            precision = "bf16" if native else "fp32"
        self.precision = precision

    def __call__(self, windows: NDArray[np.uint8]) -> NDArray[np.float32]:
        with self._turn, torch.inference_mode():
            return self._predict(torch.tensor(windows)).cpu().numpy()

    def fuse(self, pieces: Iterable[Piece], shape: Shape) -> Sums:
        """Only bytes go to the device, and only the block's sums come back."""
        waiting = list(pieces)
        windows = torch.from_numpy(np.stack([piece.pixels for piece in waiting]))
        weights = torch.from_numpy(np.array([np.append(p.by_row, p.by_column) for p in waiting]))
        with self._turn, torch.inference_mode():
            weights = weights.to(self._device)
            sums = torch.zeros(shape, device=self._device)  # whole numbers, so the order is free
            done = 0
            while done < len(waiting):
                batch = self._batch(windows[done:])
                own = slice(done, done + len(batch))
                _add(sums, batch, weights[own], waiting[own])
                done += len(batch)
            if sums.isnan().any():
                raise broken_weights()
            return sums.to(torch.int16).cpu().numpy().view(np.uint16)

    def _batch(self, windows: Tensor) -> Tensor:
        """The probability of as many of these windows as the device's memory allows."""
        each = windows[0, 0].numel()
        while True:
            count = min(max(1, self._batch_pixels // each), len(windows))
            try:
                return self._predict(windows[:count])
            except torch.OutOfMemoryError as error:
                if count == 1:
                    raise OptionError(
                        "The GPU has too little free memory for one window. "
                        "Give a smaller --window, or use --device cpu."
                    ) from error
            self._batch_pixels = count // 2 * each
            log.info("The GPU's memory ran out, so a batch is now %d windows.", count // 2)

    def _predict(self, windows: Tensor) -> Tensor:
        pixels = windows.to(self._device).contiguous(memory_format=torch.channels_last)
        with torch.autocast(self._device.type, torch.bfloat16, self.precision == "bf16"):
            return self._predictor(pixels).float()


def _add(sums: Tensor, probability: Tensor, weights: Tensor, pieces: Sequence[Piece]) -> None:
    height, width = pieces[0].box.shape
    weighted = (
        probability[:, :height, :width] * weights[:, :height, None] * weights[:, None, height:]
    )
    for own, piece in zip(weighted.round_(), pieces, strict=True):
        sums[piece.box.within(Box.of((len(sums), sums.shape[1])))] += own
