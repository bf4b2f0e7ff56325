"""A recipe's loss, optimiser and schedule."""

from functools import partial
from math import cos, pi

import torch
from torch import nn

from landslip.training.losses import LceDiceLoss, Loss, dice, lce
from landslip.training.muon import Muon
from landslip.training.recipe import Recipe


def make_loss(recipe: Recipe) -> Loss:
    losses: dict[str, Loss] = {
        "lce+dice": LceDiceLoss(recipe.smoothing, recipe.limit, recipe.k),
        "lce": partial(lce, smoothing=recipe.smoothing, limit=recipe.limit),
        "dice": dice,
        "cross-entropy": lce,
    }
    return losses[recipe.loss]


def make_optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    parameters, rate, decay = list(network.parameters()), recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(parameters, rate, recipe.momentum, weight_decay=decay)
    if recipe.optimiser == "muon":
        return Muon(parameters, rate, decay)
    if recipe.optimiser == "adam":
        return torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, rate, fused=True)


def learning_rate(recipe: Recipe, done: float) -> float:
    """The rate once the share `done` of the run has passed."""
    if done < recipe.warmup:
        return recipe.learning_rate * (0.05 + 0.95 * done / recipe.warmup)
    done = (done - recipe.warmup) / (1 - recipe.warmup)
    factors = {
        "cosine": (1 + cos(pi * done)) / 2,
        "polynomial": (1 - done) ** recipe.power,
        "constant": 1.0,
    }
    return recipe.learning_rate * factors[recipe.schedule]
