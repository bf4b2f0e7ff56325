"""What runs a network. OpenVINO and PyTorch sit behind the same contract."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from landslip.errors import ModelError
from landslip.imagery.box import Shape

Sums = NDArray[np.uint16]
"""(outputs, rows, columns). The plane for cloud is left out where there is none."""

TRACE_OF_CLOUD = 0.1
"""A window whose probability of cloud stays under this counts as clear, which halves its work."""


SUREST = 12
"""The greatest log odds that are told apart."""


class Piece(NamedTuple):
    """A window's pixels, the `part` that counts, its `place` in a block, and its weights."""

    pixels: NDArray[np.uint8]
    part: tuple[slice, slice]
    place: tuple[slice, slice]
    by_row: NDArray[np.float32]
    by_column: NDArray[np.float32]


class Engine(ABC):
    """May be called from several threads at once."""

    name: str
    precision: str
    clear = TRACE_OF_CLOUD

    @abstractmethod
    def __call__(self, windows: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Probabilities (N, outputs, H, W) of windows (N, bands, H, W)."""

    def rest(self) -> None:  # noqa: B027
        """Give back what memory it can. It is as ready as before, if a little slower to begin."""

    def of_odds(self) -> "Engine":
        """One that gives, in place of probabilities, `squashed` log odds at the logits' stride."""
        raise NotImplementedError

    def tuned(self, window: Shape, count: int) -> "Engine":
        """The best form of this engine for `count` windows of one shape."""
        return self

    def fuse(self, pieces: Iterable[Piece], shape: Shape) -> Sums:
        """The sum over windows of their weighted probabilities, each rounded by itself."""
        sums = np.zeros((2, *shape), np.uint16)
        cloudy = False
        for pixels, part, place, by_row, by_column in pieces:
            weighted = self(pixels[None])[0, :, *part]
            if len(weighted) > 1 and weighted[1].max() < self.clear:
                weighted = weighted[:1]
            cloudy |= len(weighted) > 1
            weighted *= by_row[:, None]
            weighted *= by_column
            if np.isnan(weighted.max()):
                raise broken_weights()
            rounded = np.rint(weighted, out=weighted).astype(np.uint16)
            sums[: len(rounded), *place] += rounded
        return sums[: 1 + cloudy]


def squashed(odds: Any) -> Any:
    """From 0 to 1, so that they are summed as probabilities are."""
    return odds.clip(-SUREST, SUREST) / (2 * SUREST) + 0.5


def broken_weights() -> ModelError:
    return ModelError(
        "The model gives no number: its weights are broken, as after training that diverged. "
        "Train it again with a lower learning rate."
    )
