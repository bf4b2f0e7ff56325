"""Muon (Jordan et al., 2024) for convolutions. PyTorch's own takes only matrices, in bf16."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

LEAST_SIDE = 16
MOMENTUM = 0.9
ITERATIONS = 4
QUINTIC = 3.4445, -4.775, 2.0315
SIZE = 0.4
"""The root mean square of an update, in learning rates: about twice AdamW's."""


class Muon(torch.optim.AdamW):
    """Kernels and matrices step along their orthogonalised momentum. All else follows AdamW."""

    def __init__(self, parameters: Sequence[nn.Parameter], rate: float, decay: float) -> None:
        wide = [p.ndim > 1 and min(p.shape[:2]) >= LEAST_SIDE for p in parameters]
        groups = [
            {"params": [p for p, own in zip(parameters, wide, strict=True) if own == kind]}
            | {"weight_decay": decay * kind}
            for kind in (True, False)
        ]
        # Not fused: a loss scaler would then leave the gradients scaled for the step to mend.
        super().__init__(groups, rate, foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        for parameter in (p for p in group["params"] if p.grad is not None):
            state = self.state[parameter]
            if not state:
                state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(parameter)}
            state["momentum"].lerp_(parameter.grad, 1 - MOMENTUM)
            ahead = parameter.grad.lerp(state["momentum"], MOMENTUM).reshape(len(parameter), -1)
            length = group["lr"] * SIZE * max(ahead.shape) ** 0.5
            parameter.mul_(1 - group["lr"] * group["weight_decay"])
            parameter.sub_(orthogonalised(ahead).reshape(parameter.shape), alpha=length)
            parameter.grad = None  # so that AdamW leaves it alone
        return super().step(closure)


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values brought near 1, by Newton–Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
