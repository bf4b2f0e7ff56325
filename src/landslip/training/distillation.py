"""Learning from other models' answers as well as from the labels."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from landslip.errors import OptionError
from landslip.model.card import Card
from landslip.model.convert import Predictor, load_network
from landslip.model.file import load_model
from landslip.training.losses import IGNORE


class Teachers(nn.Module):
    """One model or an ensemble, run on the very tiles that the student sees."""

    def __init__(self, files: Sequence[Path], student: Card) -> None:
        super().__init__()
        models = [load_model(file) for file in files]
        for model in models:
            if (model.card.bands, model.card.ranges) != (student.bands, student.ranges):
                raise OptionError(
                    f"The teacher {model.path} takes {', '.join(model.card.bands)}, and the "
                    f"student {', '.join(student.bands)}. They need the same bands and ranges."
                )
        self.members = nn.ModuleList(Predictor(load_network(m), m.card) for m in models)
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        """Cross-entropy of the student's logits with the mean probability, where there is data."""
        wanted = torch.stack([member(pixels) for member in self.members]).mean(0)
        known = labels != IGNORE
        odds = (logits[:, 1] - logits[:, 0]).float()
        each = F.binary_cross_entropy_with_logits(odds, wanted, reduction="none")
        return (each * known).sum() / known.sum().clamp(min=1)
