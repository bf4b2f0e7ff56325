"""`probability.tif` and `mask.tif`: writing them, and reading a probability back."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp

from landslip.detection.probability import NO_DATA
from landslip.errors import SceneError
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.limits import check_dataset, check_grid
from landslip.imagery.raster import Dataset, Handles, grid_of, unwritten
from landslip.inventory.cog import Compressed, write_cog
from landslip.inventory.coverage import Coverage

TAG = "LANDSLIP"
"""Holds, as JSON, the criteria, the stated pixel size, and how the probability was made."""

Grounds = Callable[[], dict[str, Coverage]]
"""Gives a probability's `coverage` and `sources`, once its last tile is made."""

MASK_COLOURS = {0: (0, 0, 0, 0), 1: (230, 57, 43, 255), NO_DATA: (0, 0, 0, 0)}


def write_probability(
    path: Path,
    grid: Grid,
    tiles: Iterable[Compressed],
    record: Mapping[str, Any],
    grounds: Grounds = dict,
) -> None:
    def describe(file: Dataset) -> None:
        file.update_tags(**{TAG: json.dumps(record)})
        file.update_tags(ns=TAG, **{name: own.packed() for name, own in grounds().items()})

    write_cog(path, grid, tiles, describe)


def write_mask(path: Path, grid: Grid, tiles: Iterable[Compressed]) -> None:
    write_cog(path, grid, tiles, lambda file: file.write_colormap(1, MASK_COLOURS))


class ProbabilityFile:
    """A stored probability: Landslip's own, or any band of uint8 percents or of floats to 1."""

    def __init__(self, path: Path, pixel_size: float | None = None) -> None:
        self.path = path
        self._handles = Handles(path)
        with self._handles.borrow() as dataset:
            check_dataset(dataset, path)
            self.record: dict[str, Any] = json.loads(dataset.tags().get(TAG, "{}"))
            self.grid = grid_of(dataset, pixel_size or self.record.get("pixel_size"))
            check_grid(self.grid, path)
            self._grounds: dict[str, str] = dataset.tags(ns=TAG)
            self._nodata = dataset.nodata
            self._check(dataset)

    @property
    def criteria(self) -> tuple[float, float]:
        """The threshold and the minimum area that `detect` used, else a half and none."""
        return self.record.get("threshold", 0.5), self.record.get("min_area", 0)

    @cached_property
    def coverage(self) -> Coverage | None:
        """The raster holds it too, since a GIS may lose or change the layer."""
        return self._ground("coverage")

    @cached_property
    def sources(self) -> Coverage | None:
        """Of a result with several dates: the scene that each pixel's probability is from."""
        return self._ground("sources")

    def read(self, box: Box, shape: Shape | None = None) -> NDArray[np.uint8]:
        """Percents, decimated to `shape` if one is given."""
        with self._handles.borrow() as dataset:
            values = dataset.read(1, window=box.window, out_shape=shape or box.shape)
        if self.record and values.dtype == np.uint8:
            return values
        valid = np.isfinite(values)
        if self._nodata:  # a probability of zero is data, whatever the tag says
            valid &= values != self._nodata
        percent = np.where(valid, values, 0) * (1 if values.dtype == np.uint8 else 100)
        if percent.min() < 0 or percent.max() > 100:
            raise self._not_probability()
        return np.where(valid, np.rint(percent), NO_DATA).astype(np.uint8)

    def blank(self, box: Box) -> bool:
        with self._handles.borrow() as dataset:
            return bool(self._nodata) and unwritten(dataset, box)

    def close(self) -> None:
        self._handles.close()

    def _ground(self, name: str) -> Coverage | None:
        return Coverage.unpacked(self.grid, text) if (text := self._grounds.get(name)) else None

    def _check(self, dataset: Dataset) -> None:
        numeric = dataset.dtypes[0] in ("uint8", "float32", "float64")
        if dataset.count != 1 or not numeric or dataset.colorinterp[0] == ColorInterp.palette:
            raise self._not_probability()
        if not self.record and dataset.dtypes[0] == "uint8" and self._is_binary():
            raise self._not_probability()

    def _is_binary(self) -> bool:
        """A mask of 0 and 1 would pass for percents, and show no landslide."""
        highest = 0
        for box in self.grid.box.tiles():
            percent = self.read(box)
            highest = max(highest, percent.max(where=percent != NO_DATA, initial=0))
            if highest > 1:
                break
        return highest == 1

    def _not_probability(self) -> SceneError:
        return SceneError(
            f"{self.path} is not a probability: one band of percents from 0 to 100 with a nodata "
            "tag for anything else, or of floats from 0 to 1. Give the probability.tif of a result."
        )


class MaskFile(ProbabilityFile):
    """A result's mask, as a probability of 0 and 100."""

    def read(self, box: Box, shape: Shape | None = None) -> NDArray[np.uint8]:
        with self._handles.borrow() as dataset:
            values = dataset.read(1, window=box.window, out_shape=shape or box.shape)
        values[values == 1] = 100
        return values

    def _check(self, dataset: Dataset) -> None:
        """The result says what it is."""
