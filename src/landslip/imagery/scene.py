"""The one reader: any scene as 8-bit pixels in a model's band order, with their validity."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from landslip.files import Settings
from landslip.imagery.bands import COLOUR, RGB, Wanted, choose_bands, layout_of
from landslip.imagery.box import Box, Shape
from landslip.imagery.collar import find_collars
from landslip.imagery.extent import Extent
from landslip.imagery.gaps import Gap, find_holes, find_stand_ins
from landslip.imagery.limits import check_dataset, check_grid
from landslip.imagery.raster import Dataset, Handles, grid_of, unwritten
from landslip.imagery.resample import resample
from landslip.imagery.scaling import Scaling, decide_scaling, with_ranges
from landslip.imagery.source import Source
from landslip.imagery.synthetic import SYNTHETIC_TAG
from landslip.imagery.values import ValueReader, Values, find_alpha, patches, shrunk

ENOUGH_SAMPLES = 20_000


class Image(NamedTuple):
    """Pixels (bands, rows, columns), black where there is no data, and where there is data."""

    pixels: NDArray[np.uint8]
    valid: NDArray[np.bool_]


class Reading(Settings):
    """What the user knows about a scene that its file does not say, or says wrongly."""

    bands: tuple[int, ...] | None = None
    range: tuple[float, float] | None = None
    pixel_size: float | None = Field(default=None, gt=0)
    nodata: float | None = Field(default=None, allow_inf_nan=True)
    aoi: Path | None = None
    exclude: Path | None = None

    @field_validator("range")
    @classmethod
    def _ascending(cls, value: tuple[float, float] | None) -> tuple[float, float] | None:
        if value is not None and value[0] >= value[1]:
            raise ValueError("black must be below white, as in 0,3000")
        return value


class Scene:
    """An image of any size and kind. It may be read from several threads at once."""

    def __init__(
        self,
        source: Source | Path,
        wanted: Wanted = COLOUR,
        reading: Reading | None = None,
        within: Sequence[Box] = (),
    ) -> None:
        self.source = source if isinstance(source, Source) else Source.of(source)
        self.path = self.source.path
        self.reading = reading = reading or Reading()
        self.within = tuple(within)
        self._full = Handles(self.path, self.source.open)
        with self._full.borrow() as dataset:
            check_dataset(dataset, self.path)
            self.grid = grid_of(dataset, reading.pixel_size)
            check_grid(self.grid, self.path)
            alpha = find_alpha(dataset)
            given = reading.bands
            if given is None and wanted.numbers:
                given = wanted.numbers.get(layout_of(dataset))
            self.bands = choose_bands(dataset, self.path, wanted.names, given, alpha)
            self._values = ValueReader.of(dataset, self.bands, alpha, reading.nodata)
            self._holes = find_holes(dataset, self.bands[0])
            self._gaps: list[Gap] = [self._holes] if self._holes else []
            self._gaps += find_collars(dataset, self._values)
            self.striped: bool = dataset.block_shapes[0][1] == dataset.width
            self.synthetic = SYNTHETIC_TAG in dataset.tags()
            overviews = len(dataset.overviews(self.bands[0]))
            if overviews and self._values.masked and not self._overviews_are_masked(dataset):
                overviews = 0
        self.extent = Extent(self.grid, reading.aoi, reading.exclude, self.path, within)
        self._overviews = [
            Handles(self.path, partial(self.source.open, level)) for level in range(overviews)
        ]
        sample = np.empty((len(self.bands), 0), np.uint8)
        if self._values.dtype != np.uint8:
            sample = self.sample()
            if stand_ins := find_stand_ins(sample):
                self._gaps.append(stand_ins)
                row = 1, sample.shape[1]
                sample = sample[:, ~stand_ins.covers(sample[:, None], Box.of(row), row)[0]]
        self._has_gaps = bool(self._values.marks or self._gaps)
        names, light = wanted.names, wanted.light
        if reading.range is not None or not light:
            basis = "--range" if light else "the model"
            black, white = reading.range or (0, 1)
            self.scaling = Scaling.uniform(black, white, len(light), basis)
        else:
            with self._full.borrow() as dataset:
                numbers = [self.bands[at] for at in light]
                self.scaling = decide_scaling(dataset, numbers, sample[light])
        if wanted.ranges:
            self.scaling = with_ranges(self.scaling, wanted, sample, self.path)
        self._shown = [names.index(name) for name in RGB] if set(RGB) <= set(names) else None

    @property
    def nodata_marks(self) -> list[str]:
        """Every way in which this scene's no data is recognised, in words."""
        found = [gap.description for gap in self._gaps if gap.description]
        limits = [name for name in ("aoi", "exclude") if getattr(self.reading, name)]
        return self._values.marks + found + [f"--{name}" for name in limits]

    def read(self, box: Box, shape: Shape) -> Image:
        """A box of the scene as it would be if it had `shape`.

        Ground outside the area of interest is not valid but keeps its pixels, as context for the
        network. A box with nothing wanted in it is not read.
        """
        wanted = self.extent.read_at(box, shape)
        if not wanted.any():
            return Image(np.zeros((len(self.bands), *box.shape), np.uint8), wanted)
        if shape == self.grid.shape:
            pixels, valid = self._pixels(self._full, shape, box)
        else:
            pixels, valid = self._resampled(box, shape)
        return Image(pixels, valid & wanted)

    def may_have_data(self, box: Box, shape: Shape) -> bool:
        """False only where a box of the scene at `shape` has none. No pixel is read to tell."""
        under = box.rescaled(shape, self.grid.shape).grown(1).overlap(self.grid.box)
        if self._holes and not self._holes.tiles_in(under, self.grid.shape).size:
            return False
        with self._full.borrow() as dataset:
            if (
                dataset.nodata is not None
                and self.reading.nodata is None
                and unwritten(dataset, under)
            ):
                return False
        return self.extent.touches(under)

    def valid(self, box: Box) -> NDArray[np.bool_]:
        """Where a box of the scene's own grid has data that is wanted."""
        wanted = self.extent.read(box)
        if wanted.any() and self._has_gaps:
            wanted &= self._read_values(self._full, self.grid.shape, box).valid
        return wanted

    def thumbnail(self, longest: int, box: Box | None = None) -> Image:
        """The scene or a part, thinned to at most `longest` pixels a side."""
        if box not in (None, self.grid.box):
            assert box is not None
            step = -(-max(box.shape) // longest)
            shape = -(-self.grid.shape[0] // step), -(-self.grid.shape[1] // step)
            return self.read(box.rescaled(self.grid.shape, shape), shape)
        bands, valid = self._thinned(longest)
        shape = valid.shape[0], valid.shape[1]
        valid &= self.extent.read_at(Box.of(shape), shape)
        return Image(self.scaling.apply(bands) * valid, valid)

    def picture(self, longest: int, box: Box | None = None) -> NDArray[np.uint8]:
        """The scene or a part, as a person would see it: (rows, columns, 3), grey for no data."""
        return self.shown(self.thumbnail(longest, box))

    def shown(self, image: Image) -> NDArray[np.uint8]:
        pixels, valid = image
        colours = pixels[self._shown or ([0, 1, 2] if len(pixels) >= 3 else [0, 0, 0])]
        colours[:, ~valid] = 214
        return np.dstack(list(colours))

    def close(self) -> None:
        for handles in (self._full, *self._overviews):
            handles.close()

    def _resampled(self, box: Box, shape: Shape) -> Image:
        handles, stored = self._level_for(shape)

        def planes(part: Box) -> NDArray[np.uint8]:
            pixels, valid = self._pixels(handles, stored, part)
            return np.concatenate([pixels, valid[None]]) if self._has_gaps else pixels

        means = resample(planes, stored, shape, box)
        valid = np.ones(box.shape, bool)
        if self._has_gaps:  # no data must not darken its neighbours
            valid = means[-1] > 0
            means = np.divide(means[:-1], means[-1], out=means[:-1], where=valid)
        return Image((means + 0.5).astype(np.uint8), valid)

    def _overviews_are_masked(self, dataset: Dataset) -> bool:
        """Overviews that were made before the mask show everything, and do not say so."""
        glance = {"indexes": self.bands[0], "out_shape": shrunk(self.grid.shape, 64)}
        with self.source.open(0) as overview:
            return not overview.read_masks(**glance).all() or dataset.read_masks(**glance).all()

    def _level_for(self, shape: Shape) -> tuple[Handles, Shape]:
        """The coarsest overview with two pixels a side for each wanted one, to average over."""
        for handles in reversed(self._overviews):
            with handles.borrow() as overview:
                if overview.height >= 2 * shape[0] and overview.width >= 2 * shape[1]:
                    return handles, overview.shape
        return self._full, self.grid.shape

    def _pixels(self, handles: Handles, stored: Shape, box: Box) -> Image:
        bands, valid = self._read_values(handles, stored, box)
        pixels = self.scaling.apply(bands)
        if not valid.all():
            pixels *= valid
        return Image(pixels, valid)

    def _read_values(self, handles: Handles, stored: Shape, box: Box) -> Values:
        with handles.borrow() as dataset:
            return self._without_gaps(self._values.read(dataset, box), box, stored)

    def _thinned(self, longest: int) -> Values:
        shape = shrunk(self.grid.shape, longest)
        with self._full.borrow() as dataset:
            values = self._values.read(dataset, self.grid.box, shape)
        return self._without_gaps(values, Box.of(shape), shape)

    def _without_gaps(self, values: Values, box: Box, shape: Shape) -> Values:
        for gap in self._gaps:
            values.valid[gap.covers(values.bands, box, shape)] = False
        return values

    def sample(self) -> NDArray[Any]:
        """Stored values (bands, n) of valid pixels from all over the scene."""
        parts = [
            self._read_values(self._full, self.grid.shape, b) for b in patches(self.grid.shape)
        ]
        if len(parts) > 1 and sum(part.valid.sum() for part in parts) < ENOUGH_SAMPLES:
            parts.append(self._thinned(2048))
        return np.concatenate([part.bands[:, part.valid] for part in parts], axis=1)
