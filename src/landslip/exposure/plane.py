"""The plane on which everything is laid over the landslides, and true ground metres on it.

It is conformal, so at any place one number turns its units into metres in every direction.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS

from landslip.imagery.grid import Grid
from landslip.imagery.placing import Numbers
from landslip.imagery.polygons import Polygons, Shapes, _transformer, in_crs, mended

WGS84 = CRS.from_epsg(4326)

REGIONAL = 2_000_000
"""Metres. Up to this width a zone's projection may serve, and what is far away is cut off."""

_SCALE_ERROR, _SHAPE_ERROR = 0.01, 0.0005


@dataclass(frozen=True)
class Plane:
    crs: CRS
    bounds: tuple[float, float, float, float]
    """Of the landslides and the mapped ground."""
    equal_area: CRS | None
    """None for a local grid, which is flat."""

    @classmethod
    def around(cls, layers: Sequence[Polygons]) -> "Plane":
        """The first layer's CRS if it is nearly true to scale there, or UTM, or stereographic."""
        own = layers[0].crs
        assert own is not None
        if not any(len(layer.shapes) for layer in layers):
            return cls(own, (np.nan,) * 4, None)
        if not (own.is_geographic or own.is_projected):
            return cls(own, _bounds(layers, own), None)
        boxes = [
            layer._replace(shapes=shapely.envelope(shapely.get_parts(layer.shapes)))
            for layer in layers
        ]
        degrees = shapely.get_coordinates(np.concatenate([in_crs(box, WGS84) for box in boxes]))
        east = float(np.angle(np.exp(1j * np.radians(degrees[:, 0])).sum(), deg=True))
        north = float(degrees[:, 1].min() + degrees[:, 1].max()) / 2
        centre = {"lon_0": round(east, 2), "lat_0": round(north, 2), "datum": "WGS84"}
        equal_area = CRS.from_dict(proj="laea", **centre)
        stereographic = CRS.from_dict(proj="stere", **centre)
        widest = cls(stereographic, _bounds(boxes, stereographic), equal_area)
        if widest.width < REGIONAL:
            utm = CRS.from_epsg((32601 if north >= 0 else 32701) + int((east + 180) % 360 // 6))
            for crs in [own] * own.is_projected + [utm]:
                plane = cls(crs, _bounds(boxes, crs), equal_area)
                if plane._true_to_scale():
                    return plane
        return widest

    @property
    def width(self) -> float:
        left, bottom, right, top = self.bounds
        return max(right - left, top - bottom)

    def scale(self, x: Numbers, y: Numbers) -> Numbers:
        """Ground metres to one unit, at each point."""
        return np.sqrt(self._grid.pixel_area(y, x))

    def scale_at(self, shapes: Shapes) -> Numbers:
        left, bottom, right, top = shapely.bounds(shapes).T
        return self.scale((left + right) / 2, (bottom + top) / 2)

    def lengths(self, shapes: Shapes) -> Numbers:
        """Ground metres of the lines among each shape's parts."""
        parts, owners = shapely.get_parts(shapes, return_index=True)
        lines = (shapely.get_dimensions(parts) == 1) & ~shapely.is_empty(parts)
        metres = shapely.length(parts[lines]) * self.scale_at(parts[lines])
        return np.bincount(owners[lines], metres, len(shapes)).astype(float)

    def areas(self, shapes: Shapes, crs: CRS | None = None) -> Numbers:
        """Square ground metres of shapes that are on the plane, or else in `crs`."""
        if self.equal_area is None:
            return shapely.area(shapes) * self.crs.units_factor[1] ** 2
        return shapely.area(in_crs(Polygons(Path(), shapes, crs or self.crs), self.equal_area))

    def reaches(self, shapes: Shapes) -> bool:
        """Whether any of some shapes on the plane is within about its width of the bounds."""
        gaps = (shapely.bounds(shapes)[:, [2, 3, 0, 1]] - self.bounds) * [-1, -1, 1, 1]
        return bool(np.any(gaps.max(axis=1) <= self.width + 1000))

    def laid(self, layer: Polygons, margin: float = 0) -> tuple[Shapes, NDArray[np.bool_]]:
        """Shapes on the plane, and whether each is whole.

        A projection makes nonsense of what is far away, so they are cut off some way beyond
        `margin` metres around the bounds. One of which nothing is left is None.
        """
        shapes, whole = layer.shapes.copy(), ~shapely.is_missing(layer.shapes)
        if layer.crs == self.crs:
            return shapes, whole
        if (window := self._window(layer, margin)) is not None:
            shapes = clipped(shapes, window)
            whole = shapely.covers(window, layer.shapes)
            shapes[shapely.is_empty(shapes)] = None
        # Reprojection can make rings cross where they had touched.
        return mended(in_crs(layer._replace(shapes=shapes), self.crs)), whole

    def _window(self, layer: Polygons, margin: float) -> Any:
        """The surroundings in a layer's CRS, or None if they are too wide to be of use."""
        assert layer.crs is not None
        if np.isnan(self.width):
            return shapely.Polygon()
        back = _transformer(layer, self.crs).transform_bounds
        if self.width >= REGIONAL:
            return None
        more = 2 * margin + self.width / 10 + 100
        left, bottom, right, top = np.add(self.bounds, [-more, -more, more, more])
        left, bottom, right, top = back(left, bottom, right, top, direction="INVERSE")
        if not np.isfinite([left, bottom, right, top]).all():
            return shapely.Polygon()
        turns = np.array([-360, 0, 360] if layer.crs.is_geographic else [0])
        right += 360 * (right < left)
        return shapely.union_all(shapely.box(left + turns, bottom, right + turns, top))

    def _true_to_scale(self) -> bool:
        left, bottom, right, top = self.bounds
        x, y = np.meshgrid(np.linspace(left, right, 3), np.linspace(bottom, top, 3))
        steps = self._grid.ground_steps(y.ravel(), x.ravel())
        if not np.isfinite(steps).all():
            return False
        most, least = np.linalg.svd(steps, compute_uv=False).T
        return bool(np.all((abs(most - 1) < _SCALE_ERROR) & (most - least < _SHAPE_ERROR)))

    @cached_property
    def _grid(self) -> Grid:
        return Grid((0, 0), crs=self.crs)


def clipped(shapes: Shapes, covers: Any) -> Shapes:
    """As `intersection`, with one geometry or one each, but quick unless an edge is crossed."""
    shapely.prepare(covers)
    covers, parts = np.broadcast_to(np.array(covers, object), shapes.shape), shapes.copy()
    crossing = ~shapely.covers(covers, shapes)
    parts[crossing] = shapely.Polygon()
    crossing[crossing] = shapely.intersects(covers[crossing], shapes[crossing])
    parts[crossing] = shapely.intersection(shapes[crossing], covers[crossing])
    return parts


def _bounds(layers: Sequence[Polygons], crs: CRS) -> tuple[float, float, float, float]:
    shapes = np.concatenate([in_crs(layer, crs) for layer in layers])
    return tuple(shapely.total_bounds(shapes).tolist())
