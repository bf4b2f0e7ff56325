"""Which features the landslides hit, and how much of each."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely

from landslip.exposure.ground import Ground
from landslip.exposure.plane import clipped
from landslip.exposure.tables import Indices
from landslip.imagery.placing import Numbers
from landslip.imagery.polygons import Shapes

_SLACK = 1e-6
"""Metres, so that rounding does not part shapes that touch."""


class Hits(NamedTuple):
    """Each has an entry for every feature that is hit."""

    rows: Indices
    distance: Numbers
    length: Numbers
    area: Numbers
    landslides: Shapes
    """Tuples of their indices."""


class Reach:
    """The landslides, and the ground within `buffer` metres of them."""

    def __init__(self, ground: Ground, buffer: float) -> None:
        self._ground, self.buffer = ground, buffer
        self._scales = ground.plane.scale_at(ground.landslides)
        self._grown = np.full(len(ground.landslides), None) if buffer else ground.landslides
        self._union = lru_cache(4096)(lambda own: shapely.union_all(self._grown[list(own)]))
        shapely.prepare(self._grown)

    def hits(self, shapes: Shapes) -> Hits:
        """Of shapes on the plane."""
        features, landslides, distances = self._pairs(shapes)
        rows, starts, owners = np.unique(features, return_index=True, return_inverse=True)
        listed, ends = landslides.tolist(), [*starts[1:].tolist(), len(features)]
        groups = np.fromiter(
            (tuple(listed[start:end]) for start, end in zip(starts.tolist(), ends, strict=False)),
            object,
        )
        # Each part is measured by its own kind: where a polygon only touches, it has no length.
        parts, part_owners = shapely.get_parts(shapes[rows], return_index=True)
        dimensions = shapely.get_dimensions(parts)
        length, area = np.zeros((2, len(rows)))
        if dimensions.any():
            self._grow(landslides)
            within = np.zeros(len(rows), bool)
            within[owners[shapely.covers(self._grown[landslides], shapes[features])]] = True
            cut = (dimensions > 0) & ~within[part_owners]
            unions = np.array([self._union(group) for group in groups[part_owners[cut]]], object)
            parts[cut] = clipped(parts[cut], unions)
            plane, lines, polygons = self._ground.plane, dimensions == 1, dimensions == 2
            np.add.at(length, part_owners[lines], plane.lengths(parts[lines]))
            np.add.at(area, part_owners[polygons], plane.areas(parts[polygons]))
        return Hits(rows, np.minimum.reduceat(distances, starts), length, area, groups)

    def _pairs(self, shapes: Shapes) -> tuple[Indices, Indices, Numbers]:
        """Each feature and landslide that are within the buffer, in order, and their distance."""
        farthest = (self.buffer + _SLACK) / self._scales.min(initial=1)
        pairs = self._ground.tree.query(shapes, "dwithin", farthest)
        features, landslides = pairs[:, np.lexsort(pairs[::-1])]
        metres = np.zeros(len(features))
        if self.buffer:
            own, outlines = shapes[features], self._ground.landslides[landslides]
            shapely.prepare(own)
            apart = ~shapely.intersects(own, outlines)
            gaps = shapely.shortest_line(own[apart], outlines[apart])
            metres[apart] = shapely.length(gaps) * self._scales[landslides[apart]]
        near = metres <= self.buffer + _SLACK
        return features[near], landslides[near], metres[near]

    def _grow(self, landslides: Indices) -> None:
        new = np.unique(landslides[shapely.is_missing(self._grown[landslides])])
        units = self.buffer / self._scales[new]
        self._grown[new] = shapely.buffer(self._ground.landslides[new], units, quad_segs=16)
        shapely.prepare(self._grown[new])
