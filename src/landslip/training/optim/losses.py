"""Losses over logits (N, C, H, W) and class labels (N, H, W)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

IGNORE = 255
"""The label of pixels from which nothing is learnt."""

CLOUD = 2
"""The label of pixels under cloud, where no landslide can be seen."""

Loss = Callable[[Tensor, Tensor], Tensor]


def _one_hot(labels: Tensor, classes: int) -> Tensor:
    """(N, C, H, W), and zero in every class where the label is `IGNORE`."""
    each = torch.arange(classes, device=labels.device).view(1, -1, 1, 1)
    return (labels.unsqueeze(1) == each).float()


def lce(logits: Tensor, labels: Tensor, smoothing: float = 0, limit: float = 0) -> Tensor:
    """Van–UPerAttnSeg's equation 3, as a mean over pixels. With the defaults, cross-entropy."""
    logits, classes = logits.float().contiguous(), logits.shape[1]
    truth = _one_hot(labels, classes)
    known = truth.sum(1, keepdim=True)
    target = (1 - smoothing) * truth + smoothing / classes * known
    if limit:
        logarithm = (logits.softmax(1) * (1 - limit) + limit / classes).log()
    else:
        logarithm = logits.log_softmax(1)
    return -(target * logarithm).sum() / known.sum().clamp(min=1)


def dice(logits: Tensor, labels: Tensor) -> Tensor:
    """Van–UPerAttnSeg's equation 4: sums over the batch's pixels, then a mean over classes."""
    truth = _one_hot(labels, logits.shape[1])
    predicted = logits.float().contiguous().softmax(1) * truth.sum(1, keepdim=True)
    pixels = (0, 2, 3)
    sizes = truth.sum(pixels) + predicted.sum(pixels)
    return 1 - (2 * (truth * predicted).sum(pixels) / sizes.clamp(min=1e-6)).mean()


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
