"""The one reader: any scene as 8-bit pixels in a model's band order, with their validity."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from landslip.imagery.bands import COLOUR, RGB, BandSpec
from landslip.imagery.box import Box, Shape
from landslip.imagery.extent import Extent
from landslip.imagery.focus import SMALL_SCENE, find_focus
from landslip.imagery.gaps import Holes
from landslip.imagery.limits import check_dataset, check_grid
from landslip.imagery.overlay import RasterOverlay
from landslip.imagery.overviews import overviews_hold
from landslip.imagery.raster import Dataset, Handles, grid_of, unwritten
from landslip.imagery.resample import resample
from landslip.imagery.source import Source, stamp
from landslip.imagery.spec import SceneSpec, probe
from landslip.imagery.urls import is_remote
from landslip.imagery.values import Values, shrunk
from landslip.options import ReadOptions

GREY = 214
"""Shown where there is no data."""


class Image(NamedTuple):
    """Pixels (bands, rows, columns), black where there is no data, and where there is data."""

    pixels: NDArray[np.uint8]
    valid: NDArray[np.bool_]


class Scene:
    """An image of any size and kind, read as its description says, by any number of threads."""

    def __init__(self, spec: SceneSpec, handles: Handles | None = None) -> None:
        self.spec, self.grid, self.path = spec, spec.grid, spec.source.path
        options = spec.options
        self.extent = Extent(self.grid, options.aoi, options.exclude, self.path, spec.within)
        self._full = handles or spec.source.handles()
        self._overviews = [spec.source.handles(level) for level in range(spec.overviews)]
        self._quality: RasterOverlay | None = None
        self._has_gaps = bool(spec.values.marks or spec.gaps)

    def read(self, box: Box, shape: Shape, context: int | None = None) -> Image:
        """A box of the scene as it would be if it had `shape`.

        Ground outside the area of interest is not valid but keeps its pixels, as context for the
        network: around a small area, only `context` pixels of it, if that is given. A box with
        nothing wanted in it is not read.
        """
        wanted = self.extent.read_at(box, shape)
        if not wanted.any():
            return Image(np.zeros((len(self.spec.band_names), *box.shape), np.uint8), wanted)
        part, focus = box, self.spec.source.focus
        if focus and self.spec.options.aoi and context is not None:
            part = box.overlap(focus.rescaled(self.grid.shape, shape).grown(max(context, 1)))
        if shape == self.grid.shape:
            image = self._pixels(self._full, part)
        else:
            image = self._resampled(part, shape)
        pixels, valid = _padded(image, part, box)
        return Image(pixels, valid & wanted)

    def may_have_data(self, box: Box, shape: Shape) -> bool:
        """False only where a box of the scene at `shape` has none. No pixel is read to tell."""
        under = box.rescaled(shape, self.grid.shape).grown(1).overlap(self.grid.box)
        for gap in self.spec.gaps:
            if isinstance(gap, Holes) and not gap.tiles_in(under, self.grid.shape).size:
                return False
        if is_remote(self.path):  # a tile whose offset failed to come would pass for unwritten
            return self.extent.touches(under)
        with self._full.borrow() as dataset:
            if (
                dataset.nodata is not None
                and self.spec.options.nodata is None
                and unwritten(dataset, under)
            ):
                return False
        return self.extent.touches(under)

    def valid(self, box: Box) -> NDArray[np.bool_]:
        """Where a box of the scene's own grid has data that is wanted."""
        wanted = self.extent.read(box)
        if wanted.any() and self._has_gaps:
            part = self._in_focus(box)
            wanted[part.within(box)] &= self._stored(self._full, part).valid
        return wanted

    def cloud(self, box: Box) -> NDArray[np.bool_] | None:
        """Where the product's own mask, if it has one, marks cloud or its shadow."""
        if not self.spec.quality:
            return None
        self._quality = self._quality or RasterOverlay(self.spec.quality.path, self.grid)
        cloud, part = np.zeros(box.shape, bool), self._in_focus(box)
        if not part.empty:
            stored, reached = self._quality.read(part)
            cloud[part.within(box)] = self.spec.quality.cloud(stored) & reached
        return cloud

    def thumbnail(self, longest: int, box: Box | None = None) -> Image:
        """The scene or a part, decimated to at most `longest` pixels a side."""
        if box not in (None, self.grid.box):
            assert box is not None
            step = -(-max(box.shape) // longest)
            shape = -(-self.grid.shape[0] // step), -(-self.grid.shape[1] // step)
            return self.read(box.rescaled(self.grid.shape, shape), shape)
        shape = shrunk(self.grid.shape, longest)
        part = self._in_focus(self.grid.box).rescaled(self.grid.shape, shape)
        bands, valid = self._full.use(lambda dataset: self.spec.decimated(dataset, part, shape))
        valid &= self.extent.read_at(part, shape)
        return _padded(Image(self.spec.scaling.apply(bands) * valid, valid), part, Box.of(shape))

    def picture(self, longest: int, box: Box | None = None) -> NDArray[np.uint8]:
        """The scene or a part, as a person would see it: (rows, columns, 3), grey for no data."""
        return self.shown(self.thumbnail(longest, box))

    def shown(self, image: Image) -> NDArray[np.uint8]:
        pixels, valid = image
        names, first = self.spec.band_names, [0, 1, 2] if len(pixels) >= 3 else [0, 0, 0]
        colours = pixels[[names.index(name) for name in RGB] if set(RGB) <= set(names) else first]
        return np.dstack([np.where(valid, colour, np.uint8(GREY)) for colour in colours])

    def fingerprint(self) -> dict[str, Any]:
        """Named values, of which one changes whenever the pixels that are read would."""
        spec, grid = self.spec, self.grid
        return {
            "scene": spec.source.fingerprint(),
            "georeferencing": [grid.crs and grid.crs.to_string(), grid.transform[:6]],
            "pixel_size": grid.stated_pixel_size,
            "bands": spec.values.bands,
            "range": [spec.scaling.black, spec.scaling.white],
            "nodata": spec.nodata_marks,
            **({"quality": stamp(spec.quality.path)} if spec.quality else {}),
            **self.extent.fingerprints(),
        }

    def sample(self) -> NDArray[Any]:
        """Stored values (bands, n) of valid pixels from all over the scene."""
        return self._full.use(self.spec.sample)

    def close(self) -> None:
        for handles in filter(None, (self._full, self._quality, *self._overviews)):
            handles.close()

    def _resampled(self, box: Box, shape: Shape) -> Image:
        handles, stored = self._level_for(shape)

        def planes(part: Box) -> NDArray[np.uint8]:
            pixels, valid = self._pixels(handles, part)
            return np.concatenate([pixels, valid[None]]) if self._has_gaps else pixels

        means = resample(planes, stored, shape, box)
        valid = np.ones(box.shape, bool)
        if self._has_gaps:  # no data must not darken its neighbours
            valid = means[-1] > 0
            means = np.divide(means[:-1], means[-1], out=means[:-1], where=valid)
        return Image((means + 0.5).astype(np.uint8), valid)

    def _level_for(self, shape: Shape) -> tuple[Handles, Shape]:
        """The coarsest overview with two pixels a side for each wanted one, to average over."""
        for handles in reversed(self._overviews):
            stored = handles.use(lambda overview: overview.shape)
            if stored[0] >= 2 * shape[0] and stored[1] >= 2 * shape[1]:
                return handles, stored
        return self._full, self.grid.shape

    def _in_focus(self, box: Box) -> Box:
        """The part of a box outside which nothing is wanted."""
        focus = self.spec.source.focus
        return box.overlap(focus) if focus and self.spec.options.aoi else box

    def _stored(self, handles: Handles, box: Box) -> Values:
        return handles.use(lambda dataset: self.spec.read(dataset, box))

    def _pixels(self, handles: Handles, box: Box) -> Image:
        bands, valid = self._stored(handles, box)
        pixels = self.spec.scaling.apply(bands)
        if not valid.all():
            pixels *= valid
        return Image(pixels, valid)


def _padded(image: Image, part: Box, box: Box) -> Image:
    """The image of a part, with no data in the rest of a box."""
    if part == box:
        return image
    margins = part.margins_in(box)
    return Image(np.pad(image.pixels, [(0, 0), *margins]), np.pad(image.valid, margins))


def open_scene(
    source: Source | Path,
    band_spec: BandSpec = COLOUR,
    options: ReadOptions | None = None,
    within: Sequence[Box] = (),
    prefix: str = "--",
) -> Scene:
    """Probe a scene, and keep it open with what that has decoded."""
    source = source if isinstance(source, Source) else Source.of(source)
    options, handles = options or ReadOptions(), source.handles()
    if options.aoi:
        source = replace(source, focus=handles.use(partial(_focus, source=source, options=options)))
    if not handles.use(partial(overviews_hold, source=source)):
        handles.close()
        source = replace(source, overviews=False)
        handles = source.handles()
    spec = handles.use(lambda dataset: probe(dataset, source, band_spec, options, prefix))
    return Scene(replace(spec, within=tuple(within)), handles)


def _focus(dataset: Dataset, source: Source, options: ReadOptions) -> Box | None:
    check_dataset(dataset, source.path)
    grid = grid_of(dataset, options.pixel_size)
    check_grid(grid, source.path)
    if max(grid.shape) <= SMALL_SCENE:
        return None
    return find_focus(grid.shape, Extent(grid, options.aoi, (), source.path).touches)
