"""Inference in PyTorch: on a GPU, and on a network that is still being trained."""

import threading

import numpy as np
import torch
from numpy.typing import NDArray

from landslip.model.card import Card
from landslip.model.convert import Predictor
from landslip.networks import Network


class TorchEngine:
    """Puts the network in evaluation mode on `device`, and runs one call at a time."""

    name = "pytorch"

    def __init__(
        self, network: Network, card: Card, device: str | torch.device, precision: str = "auto"
    ) -> None:
        self._device = torch.device(device)
        self._predictor = Predictor(network, card).to(self._device).eval()
        self._turn = threading.Lock()
        if precision == "auto":
            native = self._device.type == "cuda" and torch.cuda.is_bf16_supported(False)
            precision = "bf16" if native else "fp32"
        self.precision = precision

    def __call__(self, windows: NDArray[np.uint8]) -> NDArray[np.float32]:
        mixed = torch.autocast(self._device.type, torch.bfloat16, self.precision == "bf16")
        with self._turn, torch.inference_mode(), mixed:
            pixels = torch.tensor(windows, device=self._device)
            pixels = pixels.contiguous(memory_format=torch.channels_last)
            return self._predictor(pixels).float().cpu().numpy()
