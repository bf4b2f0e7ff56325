"""Losses over logits (N, C, H, W) and class labels (N, H, W), or the classes' shares."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

IGNORE = 255
"""The label of pixels from which nothing is learnt."""

CLOUD = 2
"""The label of pixels under cloud, where no landslide can be seen."""

STABLE = 3
"""The label of ground that is known to have no landslide, whatever a teacher makes of it."""

SPECK = 120
"""Pixels, below which what is marked in a tile hardly counts."""

Loss = Callable[[Tensor, Tensor], Tensor]


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """(N, C, H, W), with zero in all classes for `IGNORE`. Shares stay as they are."""
    if labels.ndim == 4:
        return labels
    each = torch.arange(classes, device=labels.device).view(1, -1, 1, 1)
    return (labels.unsqueeze(1) == each).float()


def lce(logits: Tensor, labels: Tensor, smoothing: float = 0, limit: float = 0) -> Tensor:
    """Van–UPerAttnSeg's equation 3, as a mean over pixels. With the defaults, cross-entropy."""
    logits, classes = logits.float().contiguous(), logits.shape[1]
    truth = one_hot(labels, classes)
    known = truth.sum(1, keepdim=True)
    target = (1 - smoothing) * truth + smoothing / classes * known
    if limit:
        logarithm = (logits.softmax(1) * (1 - limit) + limit / classes).log()
    else:
        logarithm = logits.log_softmax(1)
    return -(target * logarithm).sum() / known.sum().clamp(min=1)


def dice(logits: Tensor, labels: Tensor) -> Tensor:
    """Van–UPerAttnSeg's equation 4: sums over the batch's pixels, then a mean over classes."""
    truth = one_hot(labels, logits.shape[1])
    predicted = logits.float().contiguous().softmax(1) * truth.sum(1, keepdim=True)
    pixels = (0, 2, 3)
    sizes = truth.sum(pixels) + predicted.sum(pixels)
    return 1 - (2 * (truth * predicted).sum(pixels) / sizes.clamp(min=1e-6)).mean()


def tile_dice(logits: Tensor, labels: Tensor) -> Tensor:
    """The landslides' Dice loss in each tile by itself, so that a small scar counts as much as a
    large one, and a false alarm on empty ground counts most."""
    truth = one_hot(labels, logits.shape[1])
    predicted = logits.float().contiguous().softmax(1)[:, 1] * truth.sum(1)
    both, sizes = (predicted * truth[:, 1]).sum((1, 2)), (predicted + truth[:, 1]).sum((1, 2))
    return 1 - ((2 * both + SPECK) / (sizes + SPECK)).mean()


def soft_cross_entropy(odds: Tensor, wanted: Tensor, labels: Tensor) -> Tensor:
    """Of log odds (N, H, W) with probabilities, as a mean over the pixels that have a label."""
    known = labels != IGNORE
    each = F.binary_cross_entropy_with_logits(odds.float(), wanted, reduction="none")
    return (each * known).sum() / known.sum().clamp(min=1)


class LceDiceLoss(nn.Module):
    """Van–UPerAttnSeg's equation 5: k · LCE + k · Dice."""

    def __init__(self, smoothing: float = 0.04, limit: float = 0.01, k: float = 0.5) -> None:
        super().__init__()
        self.smoothing, self.limit, self.k = smoothing, limit, k

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.k * (lce(logits, labels, self.smoothing, self.limit) + dice(logits, labels))
