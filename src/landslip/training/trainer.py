"""The training loop: steps, validation, and a checkpoint to resume from."""

import copy
import csv
import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from math import isfinite
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.fabric import Fabric
from numpy.typing import NDArray
from torch import Tensor

from landslip.datasets.folders import Example
from landslip.detection.detector import Detector
from landslip.detection.torch_engine import TorchEngine
from landslip.errors import OptionError
from landslip.files import replacing
from landslip.networks import Network
from landslip.parallel import ordered_map, usable_cores
from landslip.progress import Progress
from landslip.scoring.evaluation import Case, over_cases
from landslip.training.data.batches import Batches
from landslip.training.optim.learner import Learner
from landslip.training.optim.optimisers import migrated
from landslip.training.recipe import Recipe
from landslip.training.start import Start

CHECKPOINT, HISTORY = "checkpoint.pt", "history.csv"
CHECKPOINT_SECONDS = 60
VALIDATION_SHARE_OF_TIME = 0.15
"""A run against the clock skips validations that would take more than this."""

PERCENTS = np.arange(20, 81)
"""A threshold further from a half than these fits the validation images, not the world."""

NEGLIGIBLE = 0.002

Histograms = NDArray[np.int64]
"""(n, 2, 101): how many background and landslide pixels have each percent."""

log = logging.getLogger(__name__)


@dataclass
class State:
    """All of a run's progress that is not weights."""

    step: int = 0
    seconds: float = 0
    losses: list[float] = field(default_factory=list)
    """Of the steps since the last validation."""
    history: list[dict[str, Any]] = field(default_factory=list)
    best_iou: float = -1
    best_step: int = 0
    validation_seconds: float = 0
    """What the last one took."""

    def note(self, verdict: "Verdict") -> None:
        self.history.append(
            {
                "step": self.step,
                "seconds": round(self.seconds, 1),
                "loss": round(fmean(self.losses), 5) if self.losses else None,
                "validation_iou": round(verdict.iou, 5),
                "threshold": verdict.threshold,
            }
        )
        self.losses = []

    def publish(self, folder: Path) -> None:
        log.info("Step %d: validation IoU %.3f", self.step, self.history[-1]["validation_iou"])
        with replacing(folder / HISTORY) as partial, partial.open("w", newline="") as file:
            writer = csv.DictWriter(file, self.history[0])
            writer.writeheader()
            writer.writerows(self.history)


class Trainer:
    """Every process of a run has one, and they keep the same state. Only the first writes."""

    def __init__(
        self,
        start: Start,
        recipe: Recipe,
        validation: Sequence[Example],
        folder: Path,
        fabric: Fabric,
    ) -> None:
        self._recipe, self._card, self._fabric = recipe, start.card, fabric
        self._validation, self._folder = validation, folder
        self._learner = Learner(start, recipe, fabric)
        self._best = copy.deepcopy(self._learner.evaluated)
        self._began = 0.0
        self.state = State()

    def run(self, batches: Batches, progress: Progress) -> Network:
        """Train to the recipe's end, and return the network that was best on validation."""
        recipe, state = self._recipe, self.state
        self._began = time.monotonic() - state.seconds
        saved = state.seconds
        if recipe.start and not state.history:
            self._validate()  # the starting model is a candidate too
        # A GPU is fed by threads that work ahead. On a CPU they would only take its cores.
        feeders = min(usable_cores(), 8) if self._fabric.device.type == "cuda" else 1
        steps = range(state.step, 1 << 62)
        with closing(ordered_map(batches.__getitem__, steps, feeders)) as coming:
            while self._done() < 1 or not state.step:
                self._step(*next(coming))
                progress("Training", self._done(), 1)
                due = self._done() >= 1 or (
                    state.step % recipe.validate_every == 0 and self._idle()
                )
                if self._done() >= 1 and not state.history:
                    self._keep()  # it has no rival, and its model file is validated anyway
                elif due:
                    self._validate()
                if due or state.seconds - saved > CHECKPOINT_SECONDS:
                    self._save()
                    saved = state.seconds
        return self._best

    def resume(self) -> None:
        stored = torch.load(self._folder / CHECKPOINT, "cpu", weights_only=True)
        stored["optimiser"] = migrated(stored["optimiser"], self._parts()["optimiser"])
        for name, part in self._parts().items():
            part.load_state_dict(stored[name])
        self.state = State(**stored["state"])

    def _done(self) -> float:
        """The share of the run that has passed, by whichever of steps and time is further on."""
        state, steps, minutes = self.state, self._recipe.step_limit, self._recipe.minutes
        by_steps = state.step / steps if steps else 0
        if not minutes:
            return min(1, by_steps)
        last_validation = min(state.validation_seconds, 0.25 * 60 * minutes)
        return min(1, max(by_steps, state.seconds / (60 * minutes - last_validation)))

    def _idle(self) -> bool:
        """Whether there is time to validate."""
        state = self.state
        since = state.seconds - state.history[-1]["seconds"] if state.history else state.seconds
        affordable = state.validation_seconds <= VALIDATION_SHARE_OF_TIME * since
        return affordable or not self._recipe.minutes

    def _step(self, images: Tensor, labels: Tensor) -> None:
        state = self.state
        loss = self._learner.step(images, labels, state.step, self._done())
        loss, state.seconds = self._agreed(loss, time.monotonic() - self._began)
        if not isfinite(loss):
            raise OptionError(
                f"Training diverged at step {state.step}. Lower the rate, as in "
                f"--set learning_rate={self._recipe.learning_rate / 10:g}."
            )
        state.step += 1
        state.losses.append(loss)

    def _agreed(self, *figures: float) -> list[float]:
        """Means over the processes, so that all take the same turns."""
        return (self._summed(torch.tensor(figures).double()) / self._fabric.world_size).tolist()

    def _summed(self, values: Tensor) -> Tensor:
        total: Any = self._fabric.all_reduce(values, reduce_op="sum")
        return total.cpu()

    def _validate(self) -> None:
        state, fabric, began = self.state, self._fabric, time.monotonic()
        engine = TorchEngine(self._learner.evaluated, self._card, fabric.device)
        own = slice(fabric.global_rank, None, fabric.world_size)
        histograms = np.zeros((len(self._validation), 2, 101), np.int64)
        measured = over_cases(Detector(self._card, engine), self._validation[own], Case.histogram)
        histograms[own] = np.reshape(measured, (-1, 2, 101))
        histograms = self._summed(torch.from_numpy(histograms)).numpy()
        verdict = judge(self._validation, histograms, self._recipe.threshold)
        if verdict.iou > state.best_iou:
            state.best_iou = verdict.iou
            self._keep()
        now = time.monotonic()
        state.validation_seconds, state.seconds = self._agreed(now - began, now - self._began)
        state.note(verdict)
        if fabric.is_global_zero:
            state.publish(self._folder)

    def _keep(self) -> None:
        self.state.best_step = self.state.step
        self._best.load_state_dict(self._learner.evaluated.state_dict())

    def _parts(self) -> dict[str, Any]:
        return self._learner.parts() | {"best": self._best}

    def _save(self) -> None:
        if self._fabric.is_global_zero:
            stored = {name: part.state_dict() for name, part in self._parts().items()}
            with replacing(self._folder / CHECKPOINT) as partial:
                torch.save(stored | {"state": asdict(self.state)}, partial)


class Verdict(NamedTuple):
    iou: float
    threshold: float
    curve: NDArray[np.float64]
    """The IoU at each whole percent."""


def judge(examples: Sequence[Example], histograms: Histograms, threshold: float | None) -> Verdict:
    """The mean landslide IoU of the groups, at `threshold` or at the best.

    A group with no landslide has no IoU, so its false alarms are shared among the others, by their
    landslide area. Of thresholds within `NEGLIGIBLE` of the best, the nearest a half wins.
    """
    names, group = np.unique([example.group for example in examples], return_inverse=True)
    totals = np.zeros((len(names), 2, 101))
    np.add.at(totals, group, histograms)
    false_alarms, hits = totals[..., ::-1].cumsum(axis=2)[..., ::-1].transpose(1, 0, 2)
    truth = hits[:, :1]
    judged = truth[:, 0] > 0
    curve = np.zeros(101)
    if judged.any():
        false_alarms = false_alarms + false_alarms[~judged].sum(axis=0) * truth / truth.sum()
        curve = np.mean(hits[judged] / (truth + false_alarms)[judged], axis=0)
    if threshold is None:
        good = PERCENTS[curve[PERCENTS] >= curve[PERCENTS].max() - NEGLIGIBLE]
        threshold = int(good[np.abs(good - 50).argmin()]) / 100
    return Verdict(float(curve[round(threshold * 100)]), threshold, curve)
