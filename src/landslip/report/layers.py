"""The layers of the report's map, each kept within a budget of bytes whatever the scene."""

import io
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import shapely
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.imagery.grid import Grid
from landslip.imagery.values import shrunk
from landslip.inventory.rasters import ProbabilityFile
from landslip.report.light import Light
from landslip.report.pages import as_base64, encoded, inline_palette

THUMBNAIL_BYTES = 3_750_000
FINE_PIXELS = 1_200_000
"""Up to so many, a picture is looked at enlarged, and JPEG must not blur its colours."""
PROBABILITY_SIDE = 2048
MOST_POINTS = 350_000

RAMP = (
    (0, 0, 0, 0),
    (66, 10, 104, 110),
    (106, 23, 110, 140),
    (147, 38, 103, 170),
    (188, 55, 84, 190),
    (221, 81, 58, 210),
    (243, 120, 25, 210),
    (252, 165, 10, 210),
    (246, 215, 70, 210),
    (252, 255, 164, 210),
)
"""The colour of each tenth of probability."""


def inline_probability(probability: ProbabilityFile) -> str:
    grid = probability.grid
    percent = probability.read(grid.box, shrunk(grid.shape, PROBABILITY_SIDE))
    tenths = np.minimum(percent // 10, 9) * (percent != NO_DATA)
    return inline_palette(tenths[::-1] if grid.south_up else tenths, RAMP)


def as_thumbnail(picture: NDArray[np.uint8], grid: Grid) -> bytes:
    """A picture of a whole scene as an upright JPEG, brightened if it is dark."""
    image = PIL.Image.fromarray(picture[::-1] if grid.south_up else picture)
    return _within_budget(image, Light.suiting(image))


def lit(thumbnail: bytes) -> tuple[bytes, Light]:
    """With the light that it has. One that notes none, as in release 0.2, is given it now."""
    image = PIL.Image.open(io.BytesIO(thumbnail))
    if light := Light.noted_in(image):
        return thumbnail, light
    light = Light.suiting(image)
    return thumbnail if light == Light() else _within_budget(image, light), light


def is_fine(image: PIL.Image.Image) -> bool:
    return image.width * image.height <= FINE_PIXELS


def _within_budget(image: PIL.Image.Image, light: Light) -> bytes:
    image, fine = light.on(image), is_fine(image)
    while len(content := encoded(image, fine=fine, note=light.note)) > THUMBNAIL_BYTES:
        scale = 0.9 * sqrt(THUMBNAIL_BYTES / len(content))
        size = max(1, int(scale * image.width)), max(1, int(scale * image.height))
        image = image.resize(size, PIL.Image.Resampling.BOX)
    return content


def _ring_sizes(polygons: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Taking a polygon apart copies it, so that is done only to those that have several rings."""
    simple = shapely.get_type_id(polygons) == shapely.GeometryType.POLYGON
    several = ~simple | (shapely.get_num_interior_rings(polygons) > 0)
    parts, owner = shapely.get_parts(polygons[several], return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    counts = np.ones(len(polygons), np.int64)
    counts[several] = np.bincount(owner[part], minlength=several.sum())
    sizes = shapely.get_num_coordinates(polygons).astype(np.int64).repeat(counts)
    sizes[several.repeat(counts)] = shapely.get_num_coordinates(rings)
    return counts, sizes


class Rings(NamedTuple):
    """Polygons, flat: each one's count of rings, each ring's count of points, and the points."""

    counts: NDArray[np.int64]
    sizes: NDArray[np.int64]
    points: NDArray[np.float64]

    @classmethod
    def of(cls, polygons: NDArray[Any], most: int = MOST_POINTS) -> "Rings":
        """Beyond `most` points, they are spaced out evenly, and holes that are too small go."""
        if not len(polygons):
            return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 2)))
        points, (counts, sizes) = shapely.get_coordinates(polygons), _ring_sizes(polygons)
        if len(points) <= most:
            return cls(counts, sizes, points)
        shells, starts = (np.append(0, own.cumsum()) for own in (counts, sizes))
        edges = np.hypot(*np.diff(points, axis=0, prepend=points[:1]).T)
        edges[starts[:-1]] = 0
        walked = edges.cumsum()
        spacing, lengths = walked[-1] / most, walked[starts[1:] - 1] - walked[starts[:-1]]
        shown = lengths > 6 * spacing
        shown[shells[:-1]] = True
        walked -= walked[starts[:-1]].repeat(sizes)
        stretch = walked // np.minimum(spacing, lengths / 8).repeat(sizes)
        kept = (np.diff(stretch, prepend=-1) != 0) & shown.repeat(sizes)
        counts, sizes = np.add.reduceat(shown, shells[:-1]), np.add.reduceat(kept, starts[:-1])
        return cls(counts, sizes[shown], points[kept])

    def packed(self) -> dict[str, Any]:
        """For JSON, with the points as steps in half pixels, of a byte each.

        A step that is too long for that is -128, and is the next of `leaps`.
        """
        steps = np.diff(np.rint(2 * self.points).astype(np.int64), axis=0, prepend=0).ravel()
        long = np.abs(steps) > 127
        return {
            "counts": self.counts.tolist(),
            "sizes": self.sizes.tolist(),
            "steps": as_base64(np.where(long, -128, steps).astype(np.int8).tobytes()),
            "leaps": steps[long].tolist(),
        }
