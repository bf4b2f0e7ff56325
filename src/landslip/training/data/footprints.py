"""The ground from which samples teach."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import shapes
from scipy import ndimage

from landslip.datasets.fingerprint import STAMPED
from landslip.datasets.ground import Ground, image_key, on_earth, on_map, past_180
from landslip.imagery.box import Box
from landslip.imagery.polygons import Polygons, in_crs
from landslip.training.data.samples import TILE, Sample
from landslip.training.optim.losses import IGNORE

SPECK = 9
"""Gaps in the labelled ground that are narrower than this many working pixels are closed."""


def ground_of(samples: Sequence[Sample]) -> Ground:
    times = Counter(sample.fingerprint.footprint for sample in samples)
    placed: dict[CRS, list[Any]] = defaultdict(list)
    grounds = []
    for sample in samples:
        options = sample.example.read_options
        if on_earth(sample.grid) and times[sample.fingerprint.footprint] < STAMPED:
            placed[sample.grid.crs].append(_outline(sample))
        elif key := image_key(sample.example.image):
            partly = options.aoi or options.exclude or sample.withheld
            grounds.append(Ground(images={key: _outline(sample) if partly else None}))
    for crs, outlines in placed.items():
        polygons = Polygons(samples[0].example.image, np.array(outlines), crs)
        grounds.append(Ground(tuple(map(past_180, in_crs(polygons, CRS.from_epsg(4326))))))
    return Ground.union(grounds)


def _outline(sample: Sample) -> Any:
    """Around all of a sample's labelled pixels, in its grid's coordinates."""
    height, width = sample.shape
    outline = frame = shapely.box(0, 0, width, height)
    if sample.withheld or sample.known < height * width:
        pieces = []
        for tile in Box.of(sample.shape).tiles((TILE, TILE)):
            known = sample.labels(tile) != IGNORE
            if known.any():
                known = ndimage.minimum_filter(ndimage.maximum_filter(known, SPECK), SPECK)
                corner = Affine.translation(tile.left, tile.top)
                found = shapes(known.view(np.uint8), known, transform=corner)
                pieces += [shapely.geometry.shape(piece) for piece, _ in found]
        outline = shapely.union_all(pieces).simplify(1).buffer(1, join_style="mitre") & frame
    scale = np.divide(sample.grid.shape, sample.shape)[::-1]
    return on_map(shapely.transform(outline, lambda points: points * scale), sample.grid)
