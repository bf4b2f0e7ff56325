"""The training loop: steps, validation, and a checkpoint to resume from."""

import copy
import csv
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from lightning.fabric import Fabric

from landslip.datasets.folders import Example
from landslip.detection.detector import Detector
from landslip.detection.torch_engine import TorchEngine
from landslip.errors import OptionError
from landslip.files import replacing
from landslip.model.convert import Normalise
from landslip.networks import Network
from landslip.progress import Progress
from landslip.training.batches import Batches
from landslip.training.optimisation import learning_rate, make_loss, make_optimiser
from landslip.training.recipe import Recipe
from landslip.training.start import Start
from landslip.training.validation import validate

CHECKPOINT, HISTORY = "checkpoint.pt", "history.csv"
CHECKPOINT_SECONDS = 60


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


def _precision(cuda: bool) -> Any:
    """Mixed precision only where the hardware has instructions for it: emulated, it is slower."""
    if cuda:
        return "bf16-mixed" if torch.cuda.is_bf16_supported(False) else "16-mixed"
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"


class Trainer:
    def __init__(
        self,
        start: Start,
        recipe: Recipe,
        batches: Batches,
        validation: Sequence[Example],
        folder: Path,
        cuda: bool,
    ) -> None:
        self._recipe, self._card, self._batches = recipe, start.card, batches
        self._validation, self._folder = validation, folder
        self._fabric = Fabric(
            accelerator="cuda" if cuda else "cpu", devices=1, precision=_precision(cuda)
        )
        self._network: Network = start.network.to(memory_format=torch.channels_last)
        self._module, self._optimiser = self._fabric.setup(
            self._network, make_optimiser(self._network, recipe)
        )
        self._normalise = Normalise(start.card).to(self._fabric.device)
        self._loss = make_loss(recipe)
        self._judged = copy.deepcopy(self._network) if recipe.averaging else self._network
        self._best = copy.deepcopy(self._network)
        self.state = State()

    def run(self, progress: Progress) -> Network:
        """Train to the recipe's end, and return the network that was best on validation."""
        recipe, state = self._recipe, self.state
        began = time.monotonic() - state.seconds
        saved = state.seconds
        if recipe.start and not state.history:
            self._validate()  # the starting model is a candidate too
        while self._done() < 1:
            self._step()
            state.seconds = time.monotonic() - began
            progress("Training", self._done(), 1)
            due = state.step % recipe.validate_every == 0 or self._done() >= 1
            if due:
                self._validate()
            if due or state.seconds - saved > CHECKPOINT_SECONDS:
                self._save()
                saved = state.seconds
        return self._best

    def resume(self) -> None:
        stored = torch.load(self._folder / CHECKPOINT, "cpu", weights_only=True)
        for name, part in self._parts().items():
            part.load_state_dict(stored[name])
        self.state = State(**stored["state"])

    def _done(self) -> float:
        """The share of the run that has passed, by whichever of steps and time is further on."""
        steps, minutes = self._recipe.step_limit, self._recipe.minutes
        by_steps = self.state.step / steps if steps else 0
        by_time = self.state.seconds / 60 / minutes if minutes else 0
        return min(1, max(by_steps, by_time))

    def _step(self) -> None:
        state = self.state
        torch.manual_seed(self._recipe.seed << 32 | state.step)  # dropout resumes exactly too
        images, labels = self._fabric.to_device(self._batches[state.step])
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate(self._recipe, self._done())
        if not self._network.training:
            self._module.train()
        loss = self._loss(self._module(self._normalise(images)), labels)
        if not loss.isfinite():
            raise OptionError(
                f"Training diverged at step {state.step}. Lower the rate, as in "
                f"--set learning_rate={self._recipe.learning_rate / 10:g}."
            )
        self._optimiser.zero_grad()
        self._fabric.backward(loss)
        self._optimiser.step()
        state.step += 1
        state.losses.append(loss.item())
        if self._recipe.averaging:
            self._average()

    @torch.no_grad()
    def _average(self) -> None:
        """An exponential moving average of the weights, which forgets faster early in the run."""
        keep = min(self._recipe.averaging, self.state.step / (self.state.step + 10))
        averaged, current = (
            [tensor for tensor in net.state_dict().values() if tensor.is_floating_point()]
            for net in (self._judged, self._network)
        )
        torch._foreach_lerp_(averaged, current, 1 - keep)

    def _validate(self) -> None:
        state = self.state
        detector = Detector(self._card, TorchEngine(self._judged, self._card, self._fabric.device))
        verdict = validate(detector, self._validation, self._recipe.threshold)
        if verdict.iou > state.best_iou:
            state.best_iou, state.best_step = verdict.iou, state.step
            self._best.load_state_dict(self._judged.state_dict())
        state.history.append(
            {
                "step": state.step,
                "seconds": round(state.seconds, 1),
                "loss": round(fmean(state.losses), 5) if state.losses else None,
                "validation_iou": round(verdict.iou, 5),
                "threshold": verdict.threshold,
            }
        )
        state.losses = []
        with replacing(self._folder / HISTORY) as partial, partial.open("w", newline="") as file:
            writer = csv.DictWriter(file, state.history[0])
            writer.writeheader()
            writer.writerows(state.history)

    def _parts(self) -> dict[str, Any]:
        parts = {"network": self._network, "optimiser": self._optimiser, "best": self._best}
        return parts | {"judged": self._judged}

    def _save(self) -> None:
        stored = {name: part.state_dict() for name, part in self._parts().items()}
        with replacing(self._folder / CHECKPOINT) as partial:
            torch.save(stored | {"state": asdict(self.state)}, partial)
