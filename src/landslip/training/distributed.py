"""The processes of a run: this one alone, several on this machine, or those that torchrun began."""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments.cluster_environment import ClusterEnvironment
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from lightning.fabric.strategies.ddp import DDPStrategy

from landslip.detection.hardware import use_cuda
from landslip.detection.torch_engine import exhausted
from landslip.errors import LandslipError, NoMemoryError, OptionError
from landslip.imagery.raster import gdal_settings
from landslip.training.optim.precision import precision

_SMALLER = "Train with a smaller --batch, or smaller tiles, as in --set tile=128."

_STARVED, _KILLED = 12, -9
"""The exit statuses of a follower that was refused memory, and of one that Linux ended for it."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rank:
    """A process's rank among those that Landslip starts on one machine, and where they meet."""

    number: int
    port: int


class _OneMachine(LightningEnvironment):
    """Lightning's own launcher would run the user's whole script again for each process."""

    def __init__(self, rank: Rank) -> None:
        super().__init__()
        self._rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    @property
    def main_address(self) -> str:
        return "127.0.0.1"

    @property
    def main_port(self) -> int:
        return self._rank.port

    def local_rank(self) -> int:
        return self._rank.number

    def node_rank(self) -> int:
        return 0


@contextmanager
def process_group(
    cuda: bool, devices: int, rank: Rank | None, follow: Callable[[Rank], object]
) -> Iterator[Fabric]:
    """Join a run's processes. The first, which has no `rank`, starts the others on `follow`."""
    if cuda and devices > torch.cuda.device_count():
        raise OptionError(f"--devices {devices}: there are {torch.cuda.device_count()} GPUs here.")
    for gpu in range(1, devices if cuda else 0):
        use_cuda("cuda", gpu)
    if not TorchElasticEnvironment.detect() and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        log.warning(
            "Copies that srun starts do not share a run, and each needs its own folder. "
            "For one run on several GPUs, start one task with --devices, or use torchrun."
        )
    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.WARNING)
    accelerator, machines = "cuda" if cuda else "cpu", 1
    cluster: ClusterEnvironment
    with _within_memory(), ExitStack() as stack:
        if TorchElasticEnvironment.detect():
            cluster, devices = TorchElasticEnvironment(), int(os.environ["LOCAL_WORLD_SIZE"])
            machines = cluster.world_size() // devices
        elif devices == 1:
            # Left to itself, Lightning takes each task of a Slurm, LSF or MPI job for one of ours.
            alone = LightningEnvironment()
            yield Fabric(
                accelerator=accelerator, devices=1, precision=precision(cuda), plugins=alone
            )
            return
        else:
            rank = rank or Rank(0, LightningEnvironment().main_port)
            for number in range(1, devices if rank.number == 0 else 0):
                stack.enter_context(_follower(follow, Rank(number, rank.port)))
            cluster = _OneMachine(rank)
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(max(1, torch.get_num_threads() // devices))
        fabric = Fabric(
            accelerator=accelerator,
            strategy=DDPStrategy(cluster_environment=cluster, static_graph=True),
            devices=devices,
            num_nodes=machines,
            precision=precision(cuda),
        )
        fabric.launch()
        stack.callback(torch.distributed.destroy_process_group)
        yield fabric


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The engine that validates has its own error, whose cure is an option of `detect`.
        cause = error.__cause__ if isinstance(error, NoMemoryError) else error
        if cause is None or isinstance(cause, LandslipError) or not (whose := exhausted(cause)):
            raise
        raise NoMemoryError(f"The {whose} has too little free memory. {_SMALLER}") from error


@contextmanager
def _follower(follow: Callable[[Rank], object], rank: Rank) -> Iterator[None]:
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert process.stdin is not None
        try:
            pickle.dump((follow, rank), process.stdin)
            process.stdin.close()
            yield
        except RuntimeError as error:
            # When a follower stops, all that this process sees is a broken connection.
            with suppress(subprocess.TimeoutExpired):
                if not exhausted(error) and process.wait(10) in (_STARVED, _KILLED):
                    raise NoMemoryError(
                        f"Process {rank.number} stopped, most likely for want of memory. {_SMALLER}"
                    ) from error
            raise
        finally:
            process.kill()  # it has nothing of its own to save


def serve() -> None:
    """The whole life of a following process."""
    follow, rank = pickle.load(sys.stdin.buffer)
    try:
        with gdal_settings():
            follow(rank)
    except NoMemoryError as error:
        print(f"Process {rank.number}: {error}", file=sys.stderr)  # the first may wait for long
        sys.exit(_STARVED)
    except (LandslipError, KeyboardInterrupt):
        sys.stdin.close()  # the first process meets the same, and reports it
