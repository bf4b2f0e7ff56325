"""Where a network runs, and the engine for that place."""

import logging
import re
import warnings
from importlib.util import find_spec
from shutil import which

from landslip.detection.engine import Engine
from landslip.errors import OptionError, require_training_extra
from landslip.model.card import Windowing
from landslip.model.file import Model
from landslip.options import Device, Hardware

log = logging.getLogger(__name__)


def use_cuda(device: Device, gpu: int = 0) -> bool:
    """Whether `device` means the GPU. `auto` imports PyTorch only where there is a driver."""
    if device == "cpu" or (device == "auto" and not which("nvidia-smi")):
        return False
    if device == "auto" and not find_spec("timm"):
        log.info('The CPU is used, since a GPU needs PyTorch: pip install ".[train]"')
        return False
    require_training_extra("--device cuda")
    obstacle = _obstacle(gpu)
    if obstacle and device == "cuda":
        raise OptionError(f"--device cuda: {obstacle}, or use --device cpu.")
    if obstacle:
        log.warning("The CPU is used, since %s, or give --device cpu.", obstacle)
    return not obstacle


def _obstacle(gpu: int) -> str | None:
    """Why PyTorch cannot run on a GPU, and the cure. No kernel is tried: that takes its memory."""
    import torch

    build = f"PyTorch {torch.__version__}"
    if not torch.backends.cuda.is_built():
        return f"{build} was built for no GPU. Install a build with CUDA, from pytorch.org"
    with warnings.catch_warnings(record=True, action="always") as remarks:
        try:
            if not torch.cuda.is_available():
                cause = f" ({str(remarks[0].message).split('. ')[0]})" if remarks else ""
                return f"{build} finds no GPU{cause}. Check the driver and CUDA_VISIBLE_DEVICES"
            gpu %= torch.cuda.device_count()
            major, minor = torch.cuda.get_device_capability(gpu)
        except RuntimeError as error:
            return f"{build} cannot start the GPU ({str(error).splitlines()[0]}). Check the driver"
    if torch.version.hip or any(_runs(code, major, minor) for code in torch.cuda.get_arch_list()):
        return None
    return (
        f"{build} has no kernels for GPU {gpu}, a {torch.cuda.get_device_name(gpu)} of compute "
        f"capability {major}.{minor}. Install a build that has, from pytorch.org"
    )


def _runs(code: str, major: int, minor: int) -> bool:
    """`sm_86` runs on 8.6 to 8.9, `compute_86` on all from 8.6, and `sm_90a` on 9.0 alone."""
    kind, *version, suffix = re.split(r"_(\d+)(\d)", code)
    made = int(version[0]), int(version[1])
    if suffix == "a":
        return made == (major, minor)
    return made <= (major, minor) and (made[0] == major or (kind, suffix) == ("compute", ""))


def open_engine(model: Model, windowing: Windowing, hardware: Hardware, gpu: int = 0) -> Engine:
    """`gpu` counts round and round those that this process can see."""
    if use_cuda(hardware.device, gpu):
        import torch

        from landslip.detection.torch_engine import TorchEngine
        from landslip.model.convert import load_network

        device = f"cuda:{gpu % torch.cuda.device_count()}"
        return TorchEngine(load_network(model).streamline(), model.card, device, hardware.precision)

    from landslip.detection.openvino_engine import OpenVinoEngine

    side = windowing.size if windowing.mode in ("fixed", "resize") else None
    return OpenVinoEngine(model, side, hardware.threads, hardware.precision)
