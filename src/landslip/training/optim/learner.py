"""One step of learning: the loss, the optimiser, and the moving average of the weights."""

import copy
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from landslip.model.convert import Normalise, Predictor
from landslip.networks import Network
from landslip.networks.base import CLASSES
from landslip.training.optim.distillation import Teachers
from landslip.training.optim.losses import CLOUD, STABLE, one_hot, soft_cross_entropy
from landslip.training.optim.optimisers import (
    early_layers,
    learning_rate,
    make_loss,
    make_optimiser,
)
from landslip.training.optim.precision import FullDepthwise
from landslip.training.recipe import Recipe
from landslip.training.start import Start

CLOUD_WEIGHT = 0.25


class Learner:
    """`evaluated` is the network to validate and keep: the moving average, if there is one."""

    def __init__(self, start: Start, recipe: Recipe, fabric: Fabric) -> None:
        self._recipe, self._fabric = recipe, fabric
        network: Network = start.network.to(memory_format=torch.channels_last)
        self._frozen = early_layers(network, len(start.card.bands), recipe.freeze * start.settled)
        for layer in self._frozen:
            layer.requires_grad_(False)
        if recipe.freeze_norms and start.settled:
            self._frozen += [m for m in network.encoder.modules() if isinstance(m, nn.BatchNorm2d)]
        self._network = network
        self._module, self._optimiser = fabric.setup(network, make_optimiser(network, recipe))
        self._normalise = Normalise(start.card).to(fabric.device)
        self._loss = make_loss(recipe)
        self._teachers = Teachers(recipe.teacher_files, start.card).to(fabric.device)
        self._finds_cloud = "cloud" in start.card.outputs
        self._cloud_teacher = None
        if self._finds_cloud and recipe.start and not recipe.clouds:
            # Labels of landslides say nothing of cloud, so the starting model is kept to say it.
            self._cloud_teacher = Predictor(copy.deepcopy(network), start.card).to(fabric.device)
            self._cloud_teacher.requires_grad_(False).eval()
        self.evaluated = copy.deepcopy(network) if recipe.averaging else network
        self._averaged, self._current = (
            [tensor for tensor in net.state_dict().values() if tensor.is_floating_point()]
            for net in (self.evaluated, network)
        )
        network.eval()

    def step(self, images: Tensor, labels: Tensor, number: int, done: float) -> float:
        """Learn from the run's `number`th batch, `done` of the way through, and give the loss."""
        recipe, fabric = self._recipe, self._fabric
        # Dropout resumes exactly too.
        torch.manual_seed((recipe.seed << 32 | number) + (fabric.global_rank << 24))
        images, labels = fabric.to_device((images, labels))
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate(recipe, done) * group["share"]
        if not self._network.training:
            self._module.train()
            for layer in self._frozen:
                layer.eval()
        with FullDepthwise():
            logits = self._module(self._normalise(images))
        loss = self._whole_loss(images, logits, labels)
        self._optimiser.zero_grad()
        fabric.backward(loss)
        self._optimiser.step()
        if recipe.averaging:
            keep = min(recipe.averaging, (number + 1) / (number + 11))  # it forgets faster at first
            torch._foreach_lerp_(self._averaged, self._current, 1 - keep)
        return loss.item()

    def _whole_loss(self, images: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        cloud = labels == CLOUD
        truth = one_hot(labels.masked_fill(cloud | (labels == STABLE), 0), CLASSES)
        with self._fabric.autocast():
            soft = self._teachers(images) if self._recipe.teachers else None
            known = self._cloud_teacher(images)[:, 1] if self._cloud_teacher else 0
        if soft is not None:
            soft = (soft / self._recipe.temperature).sigmoid()
            weight = self._recipe.teaching * (labels <= 1)
            truth = truth.lerp(torch.stack([1 - soft, soft], 1), weight[:, None])
        loss = self._loss(logits[:, :CLASSES], truth)
        if self._finds_cloud:
            wanted = torch.where(cloud, 1.0, known * (labels != 1))
            loss = loss + CLOUD_WEIGHT * soft_cross_entropy(logits[:, CLASSES], wanted, labels)
        return loss

    def parts(self) -> dict[str, Any]:
        """All that a checkpoint must hold."""
        parts = {"network": self._network, "optimiser": self._optimiser, "judged": self.evaluated}
        return parts | ({"cloud_teacher": self._cloud_teacher} if self._cloud_teacher else {})
