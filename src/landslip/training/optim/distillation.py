"""Learning from other models' answers as well as from the labels."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from landslip.errors import OptionError
from landslip.model.card import Card
from landslip.model.convert import Predictor, load_network
from landslip.model.file import load_model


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

    def forward(self, pixels: Tensor) -> Tensor:
        """Their mean probability of landslide (N, H, W)."""
        return torch.stack([member(pixels)[:, 0] for member in self.members]).mean(0)
