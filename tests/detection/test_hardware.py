"""The choice of device, with PyTorch made to report GPUs that are not there."""

import logging
import warnings

import pytest
import torch

from landslip.detection import hardware
from landslip.detection.hardware import open_engine, use_cuda
from landslip.errors import OptionError
from landslip.model.file import load_model
from landslip.options import Hardware
from landslip.training.distributed import process_group

WHEEL = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"


@pytest.fixture
def gpus(monkeypatch):
    def install(*capabilities, kernels=WHEEL):
        monkeypatch.setattr(hardware, "which", lambda name: name)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda gpu: "Card")
        monkeypatch.setattr(torch.cuda, "get_arch_list", kernels.split)

    return install


@pytest.mark.parametrize(
    ("capability", "kernels", "usable"),
    [
        ((6, 1), WHEEL, False),
        ((7, 0), WHEEL, False),
        ((7, 5), WHEEL, True),
        ((8, 9), WHEEL, True),
        ((12, 1), WHEEL, True),
        ((13, 0), WHEEL, False),
        ((13, 0), f"{WHEEL} compute_120", True),
        ((7, 0), f"{WHEEL} compute_120", False),
        ((10, 0), "sm_100a", True),
        ((10, 3), "sm_100a", False),
    ],
)
def test_a_gpu_is_taken_only_if_there_are_kernels_for_it(gpus, capability, kernels, usable):
    gpus(capability, kernels=kernels)
    assert use_cuda("auto") is usable


def old_driver():
    warnings.warn("The NVIDIA driver on your system is too old. Please update it.", stacklevel=1)
    return False


def broken(gpu):
    raise RuntimeError("CUDA unknown error\nand more")


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (None, "no kernels for GPU 0, a Card of compute capability 6.1"),
        ((torch.backends.cuda, "is_built", lambda: False), "built for no GPU"),
        ((torch.cuda, "is_available", old_driver), "driver on your system is too old"),
        ((torch.cuda, "get_device_capability", broken), "CUDA unknown error"),
    ],
)
def test_auto_says_why_it_takes_the_cpu_and_cuda_refuses(gpus, monkeypatch, caplog, patch, cause):
    gpus((6, 1))
    if patch:
        monkeypatch.setattr(*patch)
    model = load_model()
    assert open_engine(model, model.card.windowing, Hardware()).name == "openvino"
    assert cause in caplog.text
    with pytest.raises(OptionError, match=f"{cause}.*--device cpu"):
        open_engine(model, model.card.windowing, Hardware(device="cuda"))


def test_a_gpu_that_is_idle_for_want_of_pytorch_is_pointed_out(gpus, monkeypatch, caplog):
    gpus((8, 0))
    monkeypatch.setattr(hardware, "find_spec", lambda name: None)
    with caplog.at_level(logging.INFO, "landslip"):
        assert not use_cuda("auto")
    assert "[train]" in caplog.text


def test_only_the_gpus_that_are_to_be_used_count(gpus):
    gpus((8, 6), (6, 1))
    assert [use_cuda("auto", gpu) for gpu in range(3)] == [True, False, True]
    with pytest.raises(OptionError, match="no kernels for GPU 1"):
        process_group(True, 2, None, print).__enter__()
