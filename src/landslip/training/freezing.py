"""Holding an encoder's first layers still.

They see the most pixels, so they cost over a third of a step, and they have the least to learn.
"""

import torch
from torch import Tensor, nn

from landslip.networks import Network

PROBE = 64


def early_layers(network: Network, bands: int, stride: int) -> list[nn.Module]:
    """The encoder's layers that run before its convolutions leave `stride` behind for good."""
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
