"""A result's landslides beside a reference's, on one grid: their counts, and their map."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA, Probability
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.overlay import PolygonOverlay
from landslip.inventory.cog import compress, write_cog
from landslip.inventory.components import Components, Tile
from landslip.inventory.runs import Integers, pitch_of
from landslip.options import MATCH_IOU
from landslip.parallel import ordered_map
from landslip.scoring.counts import Counts, count

OUTCOMES = {"Hit": (0, 158, 115), "Missed": (86, 180, 233), "False alarm": (230, 115, 0)}
"""The map's values from 1, with colours that the colour-blind can tell apart."""


@dataclass(frozen=True)
class Agreement:
    grid: Grid
    prediction: Components
    truth: Components
    probability: Probability | None
    workers: int
    trained: PolygonOverlay | None = None
    """The ground that the result's model was trained on."""
    threshold: float | None = None
    """That at which the prediction was made from the probability."""

    def on(self, trained: bool) -> "Agreement":
        """With the reference known only on that ground, or only off it."""
        numbers = {box: number for number, box in enumerate(self.truth.tiles)}

        def read(box: Box) -> Tile:
            assert self.trained is not None
            true, known = self._masks(self.truth, numbers[box])
            wanted = self.trained.read(box) == trained
            return Tile(true & wanted, known & wanted)

        return replace(self, truth=Components.find(read, self.grid.shape, self.workers))

    def counts(self, match: float = MATCH_IOU, curve: bool = False) -> Counts:
        counts = count(self.prediction, self.truth, self.grid, match, self.workers)
        if not curve or self.probability is None:
            return counts
        thresholds = (self.threshold,) if self.threshold else ()
        tiles = ordered_map(self._histogram, range(len(self.truth.tiles)), self.workers)
        return replace(counts, histogram=sum(tiles, counts.histogram), thresholds=thresholds)

    def write_map(self, path: Path) -> None:
        colours = {value: (*rgb, 255) for value, rgb in enumerate(OUTCOMES.values(), 1)}
        colours |= {0: (0, 0, 0, 0), NO_DATA: (0, 0, 0, 0)}
        boxes = self.truth.tiles
        tiles = ordered_map(
            lambda at: compress(boxes[at], self._outcomes(at)), range(len(boxes)), self.workers
        )
        write_cog(path, self.grid, tiles, lambda file: file.write_colormap(1, colours))

    def _masks(self, side: Components, tile: int) -> list[NDArray[np.bool_]]:
        return [
            runs.mask(side.tiles[tile], pitch_of(self.grid.shape[1])) for runs in side.patch(tile)
        ]

    def _outcomes(self, tile: int) -> NDArray[np.uint8] | None:
        predicted, seen = self._masks(self.prediction, tile)
        true, known = self._masks(self.truth, tile)
        if not (seen & known).any():
            return None
        outcomes = np.where(true, 2 - predicted.view(np.uint8), 3 * predicted.view(np.uint8))
        outcomes[~(seen & known)] = NO_DATA
        return outcomes

    def _histogram(self, tile: int) -> Integers:
        assert self.probability is not None
        if self.probability.blank(self.truth.tiles[tile]):
            return np.zeros((2, 101), np.int64)
        return histogram(
            self.probability.read(self.truth.tiles[tile]), *self._masks(self.truth, tile)
        )


def histogram(
    percent: NDArray[np.uint8], landslide: NDArray[np.bool_], known: NDArray[np.bool_]
) -> Integers:
    """How many pixels have each percent: a row for background, and a row for landslide."""
    chosen = percent.ravel() if known.all() else percent[known], percent[landslide]
    everywhere, inside = (np.bincount(values, minlength=101)[:101] for values in chosen)
    return np.array([everywhere - inside, inside])
