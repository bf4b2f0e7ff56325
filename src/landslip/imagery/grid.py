"""Where a raster's pixels lie, and how large they are on the ground."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import floor
from typing import TYPE_CHECKING, Annotated

import numpy as np
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from rasterio.crs import CRS

from landslip.imagery.box import Box, Shape
from landslip.imagery.packing import AS_NUMBERS, AS_WKT

if TYPE_CHECKING:
    from pyproj import Geod, Transformer

MAX_ENLARGEMENT = 2.0
"""Enlarging a coarse scene further costs time and shows the network nothing new."""

RANGE_SLACK = 1.02
"""A projection's own distortion should not push a scene out of a model's range."""

_PROBE = 0.25
"""The part of a pixel that is measured, short enough to stay on the globe at its edge."""


@dataclass(frozen=True)
class Grid:
    """The shape and georeferencing of a raster.

    `stated_pixel_size` is the user's word, in metres, and overrules the CRS.
    """

    shape: Shape
    transform: Annotated[Affine, AS_NUMBERS] = field(default_factory=Affine.identity)
    crs: Annotated[CRS, AS_WKT] | None = None
    stated_pixel_size: float | None = None

    @property
    def box(self) -> Box:
        return Box.of(self.shape)

    @property
    def placed(self) -> bool:
        """Whether the pixels have map coordinates, be it only from a world file."""
        return not self.transform.is_identity or self.crs is not None

    @property
    def south_up(self) -> bool:
        """Whether the rows are stored as the mirror image of a map."""
        return not self.transform.is_identity and self.transform.determinant > 0

    @property
    def measurable(self) -> bool:
        """Whether anything can be said in metres."""
        return self.stated_pixel_size is not None or self.crs is not None

    @cached_property
    def pixel_size(self) -> tuple[float, float] | None:
        """Ground metres from row to row and from column to column, at the centre."""
        if not self.measurable:
            return None
        steps = self.ground_steps([self.shape[0] / 2], [self.shape[1] / 2])[0]
        across, down = np.hypot(*steps)
        return float(down), float(across)

    def ground_steps(self, rows: ArrayLike, columns: ArrayLike) -> NDArray[np.float64]:
        """At each point, the matrix that turns (columns, rows) into metres (east, north).

        The steps are measured on the CRS's ellipsoid, so they are true in degrees, feet and
        Web Mercator alike. They are NaN where the pixel size is unknown.
        """
        row, column = np.asarray(rows, float), np.asarray(columns, float)
        steps = np.full((len(row), 2, 2), np.nan)
        if self.stated_pixel_size is not None:
            steps[:] = np.diag([self.stated_pixel_size, -self.stated_pixel_size])
        elif self.crs is not None and self._ellipsoid is None:
            unit = self.crs.units_factor[1]  # a local survey grid, which is flat
            steps[:] = np.reshape(self.transform[:6], (2, 3))[:, :2] * unit
        elif self._ellipsoid is not None:
            to_degrees, ellipsoid = self._ellipsoid
            start = to_degrees.transform(*(self.transform @ (column, row)))
            for axis, step in enumerate([(column + _PROBE, row), (column, row + _PROBE)]):
                end = to_degrees.transform(*(self.transform @ step))
                azimuth, _, metres = ellipsoid.inv(*start, *end)
                steps[:, 0, axis] = metres / _PROBE * np.sin(np.radians(azimuth))
                steps[:, 1, axis] = metres / _PROBE * np.cos(np.radians(azimuth))
        return steps

    def pixel_area(self, rows: ArrayLike, columns: ArrayLike) -> NDArray[np.float64]:
        """Square metres of ground under one pixel at each point."""
        steps = self.ground_steps(rows, columns)
        return np.abs(steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0])

    def working_factors(
        self, pixel_sizes: tuple[float, float] | None, least_side: int = 0
    ) -> tuple[float, float]:
        """By how much to enlarge each axis, to bring it into a range of pixel sizes in metres.

        A scene that would shrink below `least_side` stays up to twice as fine as the range.
        """
        if pixel_sizes is None or self.pixel_size is None:
            return 1, 1
        finest, coarsest = pixel_sizes
        if least_side:
            metres = max(np.multiply(self.shape, self.pixel_size))
            finest = min(max(metres / least_side, finest / 2), finest)

        def factor(size: float) -> float:
            if finest / RANGE_SLACK <= size <= coarsest * RANGE_SLACK:
                return 1
            return min(size / min(max(size, finest), coarsest), MAX_ENLARGEMENT)

        return factor(self.pixel_size[0]), factor(self.pixel_size[1])

    @property
    def corner(self) -> Shape:
        """Rows and columns from the map's origin to the upright raster's first pixel."""
        columns, rows = ~self.transform @ (0, 0)
        down = rows - self.shape[0] if self.south_up else -rows
        return floor(down + 0.3), floor(0.3 - columns)  # grids often lie on halves of a pixel

    def matches(self, other: Grid) -> bool:
        """Whether the two have the same pixels in the same place, to a hundredth of a pixel."""
        if self.shape != other.shape:
            return False
        if self.crs is not None and other.crs is not None and self.crs != other.crs:
            return False
        corners = np.array([[0, self.shape[1], 0], [0, 0, self.shape[0]]], float)
        moved = (~other.transform @ self.transform) @ tuple(corners)
        return bool(np.abs(moved - corners).max() < 0.01)

    @cached_property
    def _ellipsoid(self) -> tuple[Transformer, Geod] | None:
        return None if self.crs is None else _ellipsoid_of(self.crs.to_wkt())


@lru_cache(16)
def _ellipsoid_of(wkt: str) -> tuple[Transformer, Geod] | None:
    """Making one takes as long as the network does on a small tile."""
    import pyproj  # slow to import, and many tiles have no CRS

    crs = pyproj.CRS.from_wkt(wkt)
    ellipsoid = crs.get_geod()
    if ellipsoid is None:
        return None
    degrees = pyproj.CRS.from_dict({"proj": "longlat", "a": ellipsoid.a, "b": ellipsoid.b})
    return pyproj.Transformer.from_crs(crs, degrees, always_xy=True), ellipsoid
