"""Carrying boxes and pixels from one grid to another, in any two CRSs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor, sqrt
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.warp import Resampling, reproject

from landslip.imagery.box import Box, Shape
from landslip.imagery.grid import Grid
from landslip.imagery.overlay import unwrapped
from landslip.imagery.placing import Placer, placer

Shift = tuple[float, float]
"""East and north, in the unit of a result's CRS."""

MOST_SIDE = 3000
"""Of the piece of the source that is held at once."""

_FLAT = CRS.from_wkt('LOCAL_CS["flat",UNIT["metre",1]]')


def cropped(grid: Grid, box: Box) -> Grid:
    """The box may reach beyond the grid."""
    corner = Affine.translation(box.left, box.top)
    return replace(grid, shape=box.shape, transform=grid.transform @ corner)


def rescaled(grid: Grid, shape: Shape) -> Grid:
    """The same ground in another number of pixels."""
    down, across = grid.shape[0] / shape[0], grid.shape[1] / shape[1]
    stated = grid.stated_pixel_size and grid.stated_pixel_size * sqrt(down * across)
    return Grid(shape, grid.transform @ Affine.scale(across, down), grid.crs, stated)


def frame(box: Box) -> Any:
    return shapely.box(box.left, box.top, box.right, box.bottom)


def box_around(shapes: Any) -> Box:
    """Of shapes in columns and rows. It is empty if they are."""
    bounds = shapely.total_bounds(shapes).round(3) if np.size(shapes) else np.full(4, np.nan)
    left, top, right, bottom = np.nan_to_num(bounds).tolist()
    return Box(floor(top), floor(left), ceil(bottom), ceil(right))


def to_map(shapes: Any, grid: Grid) -> Any:
    """From a grid's columns and rows to its own coordinates."""
    return shapely.transform(shapes, lambda x, y: grid.transform @ (x, y), interleaved=False)


def to_pixels(shapes: Any, grid: Grid) -> Any:
    """Rounded a little, so that what was on the pixels' corners is on them again exactly."""
    inverse = ~grid.transform
    return shapely.transform(shapes, lambda xy: np.column_stack(inverse @ tuple(xy.T)).round(5))


@dataclass(frozen=True)
class Warp:
    source: Grid
    target: Grid

    @classmethod
    def between(cls, source: Grid, target: Grid, shift: Shift = (0, 0)) -> "Warp":
        """`shift` moves the source. If either has no CRS, they are taken for one grid."""
        if source.crs is None or target.crs is None:
            source = target = replace(target, crs=_FLAT)
        back = Affine.translation(-shift[0], -shift[1])
        return cls(source, replace(target, transform=back @ target.transform))

    def rescaled(self, source: Shape, target: Shape) -> "Warp":
        return Warp(rescaled(self.source, source), rescaled(self.target, target))

    @cached_property
    def footprint(self) -> Any:
        """The source's frame in the target's columns and rows."""
        return _outline(self.source.box, self._forward)

    @cached_property
    def enlargement(self) -> float:
        """Pixels of the target along one of the source."""
        return sqrt(self.footprint.area / (self.source.shape[0] * self.source.shape[1])) or 1

    def forward(self, shapes: Any) -> Any:
        return shapely.transform(shapes, self._forward, interleaved=False)

    def backward(self, shapes: Any) -> Any:
        return shapely.transform(shapes, self._backward, interleaved=False)

    def over(self, box: Box) -> Box:
        """The part of the target on which a box of the source lies."""
        return box_around(_outline(box, self._forward)).overlap(self.target.box)

    def under(self, box: Box) -> Box:
        """The part of the source that is needed for a box of the target."""
        box = box.overlap(box_around(self.footprint))
        if box.empty:
            return box
        return box_around(_outline(box, self._backward)).grown(2).overlap(self.source.box)

    def read(
        self, read: Callable[[Box], NDArray[np.uint8]], box: Box, fill: int, smooth: bool = False
    ) -> NDArray[np.uint8] | None:
        """A box of the target, from the source's planes (P, rows, columns); None if it has none.

        It is by nearest neighbour unless `smooth`, in which `fill` is left out of the means.
        """
        result = None
        side = max(1, int(MOST_SIDE * self.enlargement))
        for piece in box.overlap(box_around(self.footprint)).tiles((side, side)):
            part = piece.moved(*self._offset) if self._offset else self.under(piece)
            if part.empty:
                continue
            planes = (
                read(part) if self._offset else self._warped(read(part), part, piece, fill, smooth)
            )
            if piece == box:
                return planes
            if result is None:
                result = np.full((len(planes), *box.shape), fill, np.uint8)
            result[:, *piece.within(box)] = planes
        return result

    def _warped(
        self, planes: NDArray[np.uint8], part: Box, box: Box, fill: int, smooth: bool
    ) -> NDArray[np.uint8]:
        warped = np.full((len(planes), *box.shape), fill, np.uint8)
        reproject(
            planes,
            warped,
            src_transform=_unmistakable(cropped(self.source, part).transform),
            src_crs=unwrapped(self.source, self.target),
            src_nodata=fill if smooth and (planes == fill).any() else None,
            dst_transform=_unmistakable(cropped(self.target, box).transform),
            dst_crs=self.target.crs,
            resampling=Resampling.bilinear if smooth else Resampling.nearest,
            init_dest_nodata=False,
        )
        return warped

    @cached_property
    def _offset(self) -> Shape | None:
        """From the target's rows and columns to the source's, if their pixels coincide."""
        corner = box_around(self.footprint)
        alike = self.source.crs == self.target.crs and corner.shape == self.source.shape
        fits = alike and cropped(self.target, corner).matches(self.source)
        return (-corner.top, -corner.left) if fits else None

    @cached_property
    def _forward(self) -> Placer:
        return placer(self.source, self.target, Path("One scene"))

    @cached_property
    def _backward(self) -> Placer:
        return placer(self.target, self.source, Path("One scene"))


def _outline(box: Box, place: Placer) -> Any:
    """A straight side is a curve in another projection."""
    points = shapely.get_coordinates(shapely.segmentize(frame(box), max(box.shape) / 8))
    points = np.column_stack(place(*points.T))
    points = points[np.isfinite(points).all(axis=1)]
    return shapely.make_valid(shapely.Polygon(points if len(points) > 3 else None))


def _unmistakable(transform: Affine) -> Affine:
    """GDAL takes the identity, and its mirror image, for no georeferencing."""
    return transform @ Affine.translation(1e-4, 0) if transform.c == transform.f == 0 else transform
