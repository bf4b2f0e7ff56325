"""Which pixels of a probability are landslides: those over a threshold, in large enough regions."""

from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from landslip.detection.probability import NO_DATA, Probability
from landslip.errors import SceneError
from landslip.files import Settings, parse_settings
from landslip.imagery.box import TILE, Box, Shape
from landslip.imagery.grid import Grid
from landslip.inventory.components import Components, Tile
from landslip.inventory.runs import Runs
from landslip.options import CriteriaOptions

Fields = dict[str, NDArray[Any]]
"""Columns of a table of landslides. NaN is null."""


class Criteria(Settings):
    threshold: float = Field(gt=0, le=1)
    min_area: float = Field(ge=0)
    """Square metres. It cannot apply where the pixel size is unknown."""

    @classmethod
    def of(cls, options: CriteriaOptions, threshold: float, min_area: float) -> "Criteria":
        """What the user asked for, and otherwise these."""
        usual = {"threshold": threshold, "min_area": min_area}
        return parse_settings(cls, usual | options.model_dump(exclude_none=True), "Options")

    @property
    def percent(self) -> int:
        """The least stored percent that counts."""
        return max(1, ceil(round(self.threshold * 100, 6)))

    def marking(self, percent: NDArray[np.uint8]) -> Tile:
        valid = percent != NO_DATA
        return Tile((percent >= self.percent) & valid, valid, percent)


class Footprints(Protocol):
    """Landslides as runs of pixels, a tile at a time, with ids from 1."""

    @property
    def grid(self) -> Grid: ...

    @property
    def tiles(self) -> range: ...

    def marked(self, tile: int) -> tuple[Box, Runs]:
        """Some runs, and a box that holds them."""
        ...

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Landslides:
    grid: Grid
    components: Components
    areas: NDArray[np.float64]
    """Square metres, in the order of the ids; NaN where the pixel size is unknown."""
    fields: Fields = field(default_factory=dict)
    """What other rasters have told of them, in the same order."""

    @classmethod
    def find(
        cls, probability: Probability, criteria: Criteria, workers: int = 1, tile: Shape = TILE
    ) -> "Landslides":
        read = partial(read_tile, probability, criteria)
        components = Components.find(read, probability.grid.shape, workers, tile)
        return cls.of(probability.grid, components, criteria)

    @classmethod
    def of(cls, grid: Grid, components: Components, criteria: Criteria) -> "Landslides":
        # A pixel's area varies almost linearly over a region, so its value at the centre is exact.
        areas = components.regions.pixels * grid.pixel_area(*components.regions.centres)
        return cls(grid, components, areas).keep(np.flatnonzero(~(areas < criteria.min_area)))

    def keep(self, index: NDArray[np.int64]) -> "Landslides":
        """Only these, numbered anew."""
        fields = {name: column[index] for name, column in self.fields.items()}
        return Landslides(self.grid, self.components.keep(index), self.areas[index], fields)

    def with_fields(self, fields: Fields) -> "Landslides":
        return replace(self, fields=self.fields | fields)

    def __len__(self) -> int:
        return len(self.areas)

    @property
    def area(self) -> float | None:
        return float(self.areas.sum()) if self.grid.measurable else None

    def runs(self) -> Runs:
        return Runs.joined([self.marked(tile)[1] for tile in self.tiles])

    def marked(self, tile: int) -> tuple[Box, Runs]:
        return self.components.tiles[tile], self.components.patch(tile).marked

    @property
    def tiles(self) -> range:
        return range(len(self.components.tiles))


def read_tile(probability: Probability, criteria: Criteria, box: Box) -> Tile | None:
    return None if probability.blank(box) else criteria.marking(probability.read(box))


def require_metres(grid: Grid, min_area: float | None, path: object) -> None:
    """A minimum area that the user asked for must not be dropped in silence."""
    if min_area and not grid.measurable:
        raise SceneError(f"{path} has no pixel size, which --min-area needs. Give --pixel-size.")
