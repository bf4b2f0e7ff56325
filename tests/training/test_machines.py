"""Training under a batch scheduler, and with too little memory."""

import os
import signal

import numpy as np
import pytest
import torch

import landslip
from landslip.detection.torch_engine import TorchEngine
from landslip.errors import OptionError, OutputError
from landslip.files import locked
from landslip.training.distributed import process_group
from landslip.training.optim.learner import Learner
from tests.helpers import write_dataset

QUICK = {"network": "mobilenetv4-fpn", "pretrained": False, "steps": 1, "batch": 2}
QUICK |= {"set": {"tile": 64}, "device": "cpu"}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data"), 5, side=96)


@pytest.fixture
def slurm(monkeypatch):
    for name, value in {"JOB_ID": 7, "JOB_NAME": "a.sh", "NTASKS": 8, "PROCID": 3}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))


@pytest.mark.usefixtures("slurm")
def test_a_slurm_job_of_several_tasks_trains_as_one_process(tmp_path, dataset, caplog):
    assert landslip.train(dataset, tmp_path, **QUICK)["steps"] == 1
    assert "srun" not in caplog.text


@pytest.mark.usefixtures("slurm")
def test_copies_from_srun_are_told_how_to_share_a_run(tmp_path, dataset, monkeypatch, caplog):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "8")
    with locked(tmp_path), pytest.raises(OutputError, match="Another Landslip"):
        landslip.train(dataset, tmp_path, **QUICK)
    assert "one task with --devices" in caplog.text


def full_gpu(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize(
    ("where", "fault", "whose"),
    [
        ((Learner, "step"), full_gpu, "GPU"),
        ((Learner, "step"), lambda *_: torch.empty(1 << 58), "machine"),
        ((Learner, "step"), lambda *_: np.empty(1 << 58), "machine"),
        ((TorchEngine, "_predict"), full_gpu, "GPU"),
    ],
)
def test_running_out_of_memory_names_the_cure(tmp_path, dataset, monkeypatch, where, fault, whose):
    monkeypatch.setattr(*where, fault)
    validated = QUICK | {"steps": 2, "set": {"tile": 64, "validate_every": 1}}
    with pytest.raises(OptionError, match=f"The {whose} has too little free memory.*--batch"):
        landslip.train(dataset, tmp_path, **validated)


def test_another_fault_is_not_blamed_on_memory():
    with pytest.raises(RuntimeError, match="shapes"), process_group(False, 1, None, print):
        torch.ones(2, 3) @ torch.ones(2, 3)


def refused(rank):
    with process_group(False, 2, rank, refused):
        torch.empty(1 << 58)


def killed(rank):
    with process_group(False, 2, rank, killed):
        os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("follow", [refused, pytest.param(killed, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_the_first_process_reports_another_that_ran_out_of_memory(request, monkeypatch, follow):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath), prepend=os.pathsep)
    with (
        pytest.raises(OptionError, match="--batch"),
        process_group(False, 2, None, follow) as fabric,
    ):
        fabric.barrier()
