"""How large a network is, and how much arithmetic it does."""

import copy
from itertools import chain

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from landslip.networks.base import Network

_COUNTED = (torch.ops.aten.convolution, torch.ops.aten.addmm, torch.ops.aten.mm)


def parameter_count(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def multiply_adds(network: Network, bands: int, side: int) -> int:
    """In convolutions and linear layers, for one square image.

    Products of two feature maps, as in attention, are left out, as they are in the papers.
    """
    # A copy on the meta device has shapes but no values, so nothing is computed or disturbed.
    hollow = {
        id(tensor): nn.Parameter(tensor.to("meta"), requires_grad=False)
        for tensor in chain(network.parameters(), network.buffers())
    }
    ghost = copy.deepcopy(network, hollow).eval()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        ghost(torch.empty(1, bands, side, side, device="meta"))
    operations = counter.get_flop_counts()["Global"]
    return sum(operations.get(operator, 0) for operator in _COUNTED) // 2
