"""Learning from other models' answers as well as from the labels."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from landslip.errors import OptionError
from landslip.model.card import Card
from landslip.model.convert import Normalise, load_network
from landslip.model.file import load_model
from landslip.networks.base import log_odds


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
        self.members = nn.ModuleList(
            nn.Sequential(Normalise(model.card), load_network(model)) for model in models
        )
        self.requires_grad_(False).eval().to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> Tensor:
        """Their mean log odds of landslide (N, H, W)."""
        odds = [log_odds(member(pixels).float())[:, 0] for member in self.members]
        return torch.stack(odds).mean(0)
