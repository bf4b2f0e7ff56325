"""Imagery and probability as upright map tiles. At each `level` a pixel is twice as wide."""

import io
import threading
from functools import lru_cache
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.errors import OptionError
from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.scene import GREY, Image
from landslip.imagery.values import shrunk
from landslip.inventory.rasters import ProbabilityFile
from landslip.inventory.result import Result
from landslip.report.layers import RAMP
from landslip.report.light import Light
from landslip.report.scene import kept_thumbnail
from landslip.workbench.stretch import stretch_for

SIDE = 512
TILES_KEPT = 300
SAMPLE_SIDE = 700

COARSE = 3
"""From this level on, the report's thumbnail spares reading a large scene with no overviews."""

Tile = tuple[bytes, str]
"""A picture and its media type."""


class Tiles:
    def __init__(self, result: Result) -> None:
        self.grid = grid = result.grid
        self.later, self.earlier = result.imagery(), result.imagery(earlier=True)
        self.thumbnail = _thumbnail(result)
        self._sample = shrunk(grid.shape, SAMPLE_SIDE)
        self._mapped = result.probability.read(grid.box, self._sample) != NO_DATA
        self._stretch: NDArray[np.uint8] | None = None
        self._once = threading.Lock()
        self.imagery = lru_cache(TILES_KEPT)(self._imagery)

    def close(self) -> None:
        for backdrop in filter(None, (self.later, self.earlier)):
            backdrop.close()

    def read(self, box: Box, shape: Shape, coarse: bool = False) -> Image | None:
        """The later imagery, stretched; the thumbnail if it is gone; or None."""
        image = self._unstretched(box, shape, coarse)
        return image and self._stretched(image)

    def _imagery(self, level: int, column: int, row: int, earlier: bool) -> Tile:
        box, shape = _place(self.grid, level, column, row)
        if earlier:
            image = self._stretched(self.earlier.read(box, shape)) if self.earlier else None
        else:
            image = self.read(box, shape, level >= COARSE)
        if image is None:
            raise OptionError("That imagery is gone. Put it back, and start the review again.")
        return _encoded(np.dstack([*image.pixels, image.valid * np.uint8(255)]), self.grid)

    def _unstretched(self, box: Box, shape: Shape, coarse: bool) -> Image | None:
        small = self.thumbnail
        if self.later and not (coarse and small and small.height >= 0.7 * shape[0]):
            return self.later.read(box, shape)
        if not small:
            return None
        pixels = np.asarray(_part(small, box, shape, PIL.Image.Resampling.BILINEAR))
        mapped = _part(PIL.Image.fromarray(self._mapped), box, shape, PIL.Image.Resampling.NEAREST)
        blank = (np.abs(pixels.astype(np.int16) - GREY) < 8).all(axis=2)
        return Image(np.moveaxis(pixels, 2, 0), np.asarray(mapped) | ~blank)

    def _stretched(self, image: Image) -> Image:
        with self._once:
            if self._stretch is None:
                sample = self._unstretched(Box.of(self._sample), self._sample, coarse=True) or image
                own = sample.valid if sample is image else sample.valid & self._mapped
                self._stretch = stretch_for(sample.pixels[:, own])
        pairs = zip(self._stretch, image.pixels, strict=True)
        return Image(np.array([table.take(band) for table, band in pairs]), image.valid)


def probability_tile(probability: ProbabilityFile, level: int, column: int, row: int) -> Tile:
    grid = probability.grid
    box, shape = _place(grid, level, column, row)
    percent = probability.read(box.rescaled(shape, grid.shape), box.shape)
    tenths = np.minimum(percent // 10, 9) * (percent != NO_DATA)
    return _encoded(np.array(RAMP, np.uint8)[tenths], grid)


def _place(grid: Grid, level: int, column: int, row: int) -> tuple[Box, Shape]:
    """A tile's box, in the grid as it is at that level; and that grid's shape."""
    shape = -(-grid.shape[0] >> min(level, 32)), -(-grid.shape[1] >> min(level, 32))
    box = Box.of((SIDE, SIDE), row * SIDE, column * SIDE).overlap(Box.of(shape))
    if box.empty:
        raise OptionError(f"The tile {level}/{column}/{row} lies outside the result.")
    return box.flipped(shape[0]) if grid.south_up else box, shape


def _encoded(colours: NDArray[np.uint8], grid: Grid) -> Tile:
    """From (rows, columns, 4)."""
    tile, content = np.zeros((SIDE, SIDE, 4), np.uint8), io.BytesIO()
    tile[: colours.shape[0], : colours.shape[1]] = colours[::-1] if grid.south_up else colours
    if tile[..., 3].min() < 255:
        PIL.Image.fromarray(tile).save(content, "PNG", compress_level=1)
        return content.getvalue(), "image/png"
    PIL.Image.fromarray(tile).convert("RGB").save(content, "JPEG", quality=95, subsampling=0)
    return content.getvalue(), "image/jpeg"


def _thumbnail(result: Result) -> PIL.Image.Image | None:
    """As dark as the imagery, and with its rows. A report made without that has only a blank."""
    if not (content := kept_thumbnail(result.folder)):
        return None
    image: PIL.Image.Image = PIL.Image.open(io.BytesIO(content))
    if max(image.size) <= 8:
        return None
    if (light := Light.noted_in(image)) and light != Light():
        values = light.black + (255 - light.black) * np.linspace(0, 1, 256) ** (1 / light.gamma)
        image = image.point(np.rint(values).astype(int).tolist() * 3)
    image.load()
    return image.transpose(PIL.Image.Transpose.FLIP_TOP_BOTTOM) if result.grid.south_up else image


def _part(image: PIL.Image.Image, box: Box, shape: Shape, resampling: Any) -> PIL.Image.Image:
    """A box of the image, as it would be if it had `shape`."""
    left, right = (edge * image.width / shape[1] for edge in (box.left, box.right))
    top, bottom = (edge * image.height / shape[0] for edge in (box.top, box.bottom))
    return image.resize(box.shape[::-1], resampling, (left, top, right, bottom))
