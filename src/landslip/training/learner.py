"""One step of learning: the loss, the optimiser, and the moving average of the weights."""

import copy
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor

from landslip.model.convert import Normalise
from landslip.networks import Network
from landslip.training.distillation import Teachers
from landslip.training.freezing import early_layers
from landslip.training.optimisation import learning_rate, make_loss, make_optimiser
from landslip.training.precision import FullDepthwise
from landslip.training.recipe import Recipe
from landslip.training.start import Start


class Learner:
    """`judged` is the network to validate and keep: the moving average, if there is one."""

    def __init__(self, start: Start, recipe: Recipe, fabric: Fabric) -> None:
        self._recipe, self._fabric = recipe, fabric
        network: Network = start.network.to(memory_format=torch.channels_last)
        self._frozen = early_layers(network, len(start.card.bands), recipe.freeze * start.settled)
        for layer in self._frozen:
            layer.requires_grad_(False)
        self._network = network
        self._module, self._optimiser = fabric.setup(network, make_optimiser(network, recipe))
        self._normalise = Normalise(start.card).to(fabric.device)
        self._loss = make_loss(recipe)
        self._teachers = Teachers(recipe.teacher_files, start.card).to(fabric.device)
        self.judged = copy.deepcopy(network) if recipe.averaging else network
        self._averaged, self._current = (
            [tensor for tensor in net.state_dict().values() if tensor.is_floating_point()]
            for net in (self.judged, network)
        )
        network.eval()

    def step(self, images: Tensor, labels: Tensor, number: int, done: float) -> float:
        """Learn from the run's `number`th batch, `done` of the way through, and give the loss."""
        recipe, fabric = self._recipe, self._fabric
        # Dropout resumes exactly too.
        torch.manual_seed((recipe.seed << 32 | number) + (fabric.global_rank << 24))
        images, labels = fabric.to_device((images, labels))
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate(recipe, done)
        if not self._network.training:
            self._module.train()
            for layer in self._frozen:
                layer.eval()
        with FullDepthwise():
            logits = self._module(self._normalise(images))
        loss = self._loss(logits, labels)
        if recipe.teachers:
            with fabric.autocast():
                loss = torch.lerp(loss, self._teachers(images, logits, labels), recipe.teaching)
        self._optimiser.zero_grad()
        fabric.backward(loss)
        with fabric.autocast():  # for Muon's products, which are a third of a step in fp32
            self._optimiser.step()
        if recipe.averaging:
            keep = min(recipe.averaging, (number + 1) / (number + 11))  # it forgets faster at first
            torch._foreach_lerp_(self._averaged, self._current, 1 - keep)
        return loss.item()

    def parts(self) -> dict[str, Any]:
        """All that a checkpoint must hold."""
        return {"network": self._network, "optimiser": self._optimiser, "judged": self.judged}
