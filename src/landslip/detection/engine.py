"""What runs a network. OpenVINO and PyTorch sit behind the same contract."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from landslip.errors import ModelError
from landslip.imagery.box import Box, Shape

Sums = NDArray[np.uint16]


class Piece(NamedTuple):
    """A window's pixels, the part of a block that they answer for, and what that counts for."""

    pixels: NDArray[np.uint8]
    box: Box
    by_row: NDArray[np.float32]
    by_column: NDArray[np.float32]


class Engine(ABC):
    """May be called from several threads at once."""

    name: str
    precision: str

    @abstractmethod
    def __call__(self, windows: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Landslide probability (N, H, W) of windows (N, bands, H, W)."""

    def tuned(self, window: Shape, count: int) -> "Engine":
        """The best form of this engine for `count` windows of one shape."""
        return self

    def fuse(self, pieces: Iterable[Piece], shape: Shape) -> Sums:
        """The sum over windows of their weighted probabilities, each rounded by itself."""
        sums = np.zeros(shape, np.uint16)
        for pixels, box, by_row, by_column in pieces:
            weighted = self(pixels[None])[0, : box.shape[0], : box.shape[1]]
            weighted *= by_row[:, None]
            weighted *= by_column
            if np.isnan(weighted.max()):
                raise broken_weights()
            sums[box.within(Box.of(shape))] += np.rint(weighted, out=weighted).astype(np.uint16)
        return sums


def broken_weights() -> ModelError:
    return ModelError(
        "The model gives no number: its weights are broken, as after training that diverged. "
        "Train it again with a lower learning rate."
    )
