"""Where a network runs, and the engine for that place."""

from importlib.util import find_spec
from shutil import which

from landslip.detection.engine import Engine
from landslip.errors import OptionError, require_training_extra
from landslip.model.card import Windowing
from landslip.model.file import Model
from landslip.options import Device, Hardware


def use_cuda(device: Device) -> bool:
    """Whether `device` means the GPU. `auto` imports PyTorch only where there is a driver."""
    if device == "cpu" or (device == "auto" and not (which("nvidia-smi") and find_spec("timm"))):
        return False
    require_training_extra("--device cuda")
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise OptionError("--device cuda: PyTorch finds no GPU here. Use --device cpu.")
    return torch.cuda.is_available()


def open_engine(model: Model, windowing: Windowing, hardware: Hardware, gpu: int = 0) -> Engine:
    """`gpu` counts round and round those that this process can see."""
    if use_cuda(hardware.device):
        import torch

        from landslip.detection.torch_engine import TorchEngine
        from landslip.model.convert import load_network

        device = f"cuda:{gpu % torch.cuda.device_count()}"
        return TorchEngine(load_network(model).streamline(), model.card, device, hardware.precision)

    from landslip.detection.openvino_engine import OpenVinoEngine

    side = windowing.size if windowing.mode in ("fixed", "resize") else None
    return OpenVinoEngine(model, side, hardware.threads, hardware.precision)
