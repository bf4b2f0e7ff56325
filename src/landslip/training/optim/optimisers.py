"""A recipe's loss, optimiser and schedule, and the layers that it freezes."""

from functools import partial
from math import cos, pi
from typing import Any

import torch
from timm.optim.muon import Muon
from torch import Tensor, nn

from landslip.networks import Network
from landslip.training.optim.losses import LceDiceLoss, Loss, dice, lce, tile_dice
from landslip.training.recipe import Recipe

MUON_LEAST_SIDE = 16
PROBE = 64


def make_loss(recipe: Recipe) -> Loss:
    losses: dict[str, Loss] = {
        "lce+dice": LceDiceLoss(recipe.smoothing, recipe.limit, recipe.k),
        "lce": partial(lce, smoothing=recipe.smoothing, limit=recipe.limit),
        "dice": dice,
        "cross-entropy+tile-dice": lambda *pair: recipe.k * (lce(*pair) + tile_dice(*pair) / 2),
        "cross-entropy": lce,
    }
    return losses[recipe.loss]


def make_optimiser(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    """Each group's `share` is of the recipe's learning rate."""
    parts: list[tuple[nn.Module, float]] = [(network, 1)]
    if recipe.encoder_rate != 1:
        parts = [(network.encoder, recipe.encoder_rate), (network.decoder, 1)]
    groups = [
        group | {"share": share}
        for part, share in parts
        for group in _groups(list(part.parameters()), recipe)
    ]
    rate = recipe.learning_rate
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, rate, recipe.momentum)
    if recipe.optimiser == "muon":
        return Muon(groups, rate, momentum=recipe.momentum, nesterov=True, normalize_spatial=False)
    kind = torch.optim.Adam if recipe.optimiser == "adam" else torch.optim.AdamW
    return kind(groups, rate, fused=True)


def _groups(parameters: list[nn.Parameter], recipe: Recipe) -> list[dict[str, Any]]:
    """AdamW decays only kernels and matrices. Muon takes only the wide ones, and AdamW the rest."""
    if recipe.optimiser in ("sgd", "adam"):
        return [{"params": parameters, "weight_decay": recipe.weight_decay}]
    least = MUON_LEAST_SIDE if recipe.optimiser == "muon" else 1
    return [
        {
            "params": [p for p in parameters if (p.ndim > 1 and min(p.shape[:2]) >= least) == wide],
            "weight_decay": recipe.weight_decay * wide,
            "use_fallback": not wide,
        }
        for wide in (True, False)
    ]


def migrated(stored: dict[str, Any], optimiser: torch.optim.Optimizer) -> dict[str, Any]:
    """A checkpoint's optimiser state, under this release's settings and names for it."""
    groups = zip(optimiser.param_groups, stored["param_groups"], strict=True)
    return {
        "param_groups": [own | {"params": group["params"]} for own, group in groups],
        "state": {  # release 0.2 had a Muon of its own
            at: {"momentum_buffer": state["momentum"]} if "momentum" in state else state
            for at, state in stored["state"].items()
        },
    }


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


def early_layers(network: Network, bands: int, stride: int) -> list[nn.Module]:
    """The encoder's layers that run before its convolutions leave `stride` behind for good.

    They see the most pixels, so they cost over a third of a step, and they have the least to learn.
    """
    if not stride:
        return []
    layers: list[nn.Module] = []
    fine: dict[int, bool] = {}  # of each convolution, by its place among the layers

    def note(layer: nn.Module, inputs: object, output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            fine[len(layers)] = output.shape[-1] * stride >= PROBE
        layers.append(layer)

    own = [layer for layer in network.encoder.modules() if list(layer.parameters(False))]
    hooks = [layer.register_forward_hook(note) for layer in own]
    with torch.no_grad():
        network.eval().encoder(torch.zeros(1, bands, PROBE, PROBE))
    for hook in hooks:
        hook.remove()
    last = max((place for place in fine if fine[place]), default=-1)
    return layers[: min((place for place in fine if place > last), default=0)]
