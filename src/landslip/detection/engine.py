"""What runs a network. OpenVINO and PyTorch sit behind the same protocol."""

from importlib.util import find_spec
from shutil import which
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from landslip.errors import OptionError, require_training_extra
from landslip.files import Settings
from landslip.model.card import Windowing
from landslip.model.file import Model
from landslip.parallel import usable_cores

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "fp32", "bf16"]

MAX_DEFAULT_WORKERS = 16
"""Each worker holds a block and a window's activations, and reading stops scaling near here."""


class Engine(Protocol):
    """May be called from several threads at once."""

    name: str
    precision: str

    def __call__(self, windows: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Landslide probability (N, H, W) of windows (N, bands, H, W)."""
        ...


class Hardware(Settings):
    """Where a network runs."""

    device: Device = "auto"
    workers: int | None = Field(default=None, ge=1, le=1024)
    precision: Precision = "auto"

    @property
    def threads(self) -> int:
        return self.workers or min(usable_cores(), MAX_DEFAULT_WORKERS)


def use_cuda(device: Device) -> bool:
    """Whether `device` means the GPU. `auto` imports PyTorch only where there is a driver."""
    if device == "cpu" or (device == "auto" and not (which("nvidia-smi") and find_spec("timm"))):
        return False
    require_training_extra("--device cuda")
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise OptionError("--device cuda: PyTorch finds no GPU here. Use --device cpu.")
    return torch.cuda.is_available()


def open_engine(model: Model, windowing: Windowing, hardware: Hardware) -> Engine:
    if use_cuda(hardware.device):
        from landslip.detection.torch_engine import TorchEngine
        from landslip.model.convert import load_network

        return TorchEngine(load_network(model), model.card, "cuda", hardware.precision)

    from landslip.detection.openvino_engine import OpenVinoEngine

    side = windowing.size if windowing.mode in ("fixed", "resize") else None
    return OpenVinoEngine(model, side, hardware.threads, hardware.precision)
