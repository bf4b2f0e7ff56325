"""What an analyst has said of a scene, and the places in it that are learnt from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.box import Box, Shape
from landslip.imagery.polygons import mended
from landslip.imagery.scene import Scene
from landslip.imagery.warping import box_around, frame

Shapes = NDArray[Any]

LARGEST_PLACE = 160
"""Working pixels a side. Checked ground that is larger is cut up."""

LARGEST_DECISION = 96
"""Working pixels a side. Of a larger outline, only a part is learnt from."""

MOST_SQUARES, MOST_DECISIONS = 80, 32
"""Beyond so many places, a sample of them is taken."""


@dataclass(frozen=True)
class Lesson:
    """Polygons, in the columns and rows of a scene, which is open with the model's bands."""

    scene: Scene
    checked: Shapes
    """Ground on which the landslides are complete."""
    landslides: Shapes
    """All of those on checked ground, and those elsewhere that a person confirmed or drew."""
    stable: Shapes
    """Outlines that a person rejected."""


class Upright:
    """A lesson on the grid that the network sees: at the working scale, and with north up.

    Outlines can be very many, so they stay on the scene's grid until they are wanted.
    """

    def __init__(self, lesson: Lesson, shape: Shape) -> None:
        self.scene, self.shape = lesson.scene, shape
        self._scale = np.divide(shape, lesson.scene.grid.shape)[::-1]
        self._origin = np.zeros(2)
        self.pixel_area = float(1 / self._scale.prod())
        """Of a working pixel, in the scene's own."""
        if lesson.scene.grid.south_up:
            self._scale[1], self._origin[1] = -self._scale[1], shape[0]
        self.checked = shapely.STRtree(_polygons(shapely.union_all(self.moved(lesson.checked))))
        """Its parts, on this grid. No two overlap."""
        self.landslides, self.stable = map(shapely.STRtree, (lesson.landslides, lesson.stable))

    def near(self, outlines: shapely.STRtree, box: Box) -> Shapes:
        """Those of the landslides, or of the stable outlines, that may reach a box of this grid."""
        return self.moved(outlines.geometries[outlines.query(self.on_scene(frame(box)))])

    def unchecked(self, outlines: shapely.STRtree) -> Shapes:
        """Those that reach no checked ground. The others are learnt from where they lie on it."""
        reached = outlines.query(self.on_scene(self.checked.geometries), "intersects")[1]
        return np.delete(outlines.geometries, reached)

    def moved(self, shapes: Any) -> Shapes:
        """From the scene's grid to valid polygons within this one."""
        moved = shapely.transform(_polygons(shapes), lambda xy: xy * self._scale + self._origin)
        moved = mended(moved)
        whole = frame(Box.of(self.shape))
        beyond = ~shapely.covers(whole, shapely.envelope(moved))
        moved[beyond] = shapely.intersection(moved[beyond], whole)
        return _polygons(moved)

    def on_scene(self, shapes: Any) -> Any:
        """Back in the scene's own columns and rows."""
        return shapely.transform(shapes, lambda points: (points - self._origin) / self._scale)


class Place(NamedTuple):
    """Ground that is learnt from, on a lesson's upright grid. No two have any in common."""

    lesson: Upright
    ground: Any
    checked: bool
    """Whether it is checked ground, and not only an outline that was decided on."""
    site: int
    """Pieces of one stretch of checked ground share this, and so are held out together."""
    weight: float = 1
    """What it counts for, where one kind of place was sampled more thinly. The mean is 1."""


def choose_places(lessons: Sequence[Upright]) -> list[Place]:
    """The checked ground, and the decisions that lie off it: all of them, or else a sample."""
    with_landslides: list[Place] = []
    without: list[Place] = []
    parts = [(lesson, part) for lesson in lessons for part in lesson.checked.geometries]
    for site, (lesson, part) in enumerate(parts):
        pieces = _pieces(part)
        slid = set(lesson.landslides.query(lesson.on_scene(pieces), "intersects")[0].tolist())
        for index, piece in enumerate(pieces):
            (with_landslides if index in slid else without).append(Place(lesson, piece, True, site))
    places = [
        place._replace(ground=shapely.intersection(place.ground, parts[place.site][1]))
        for place in _sampled(with_landslides, without, MOST_SQUARES)
    ]
    confirmed, rejected = (
        [
            Place(lesson, outline, False, -1)
            for lesson in lessons
            for outline in lesson.unchecked(getattr(lesson, kind))
        ]
        for kind in ("landslides", "stable")
    )
    for site, decision in enumerate(_sampled(confirmed, rejected, MOST_DECISIONS), len(parts)):
        lesson = decision.lesson
        outline = shapely.union_all(lesson.moved(decision.ground))
        if outline.is_empty:
            continue
        if max(box_around(outline).shape) > LARGEST_DECISION:
            outline &= outline.point_on_surface().buffer(LARGEST_DECISION / 2, cap_style="square")
        taken = [place.ground for place in places if place.lesson is lesson and not place.checked]
        places.append(Place(lesson, outline.difference(shapely.union_all(taken)), False, site))
    return [
        place._replace(ground=shapely.multipolygons(_polygons(place.ground)))
        for place in places
        if place.ground.area >= 1
    ]


def _polygons(shapes: Any) -> Shapes:
    parts = shapely.get_parts(shapely.get_parts(np.asarray(shapes, object)))
    return parts[(shapely.get_dimensions(parts) == 2) & ~shapely.is_empty(parts)]


def _pieces(part: Any) -> Shapes:
    """Equal rectangles that cover a part of the checked ground."""
    box = box_around(part)
    rows, columns = (
        pairwise(np.linspace(start, start + length, 1 - -length // LARGEST_PLACE).round())
        for start, length in zip(box[:2], box.shape, strict=True)
    )
    (tops, bottoms), (lefts, rights) = np.array(list(product(rows, columns))).transpose(1, 2, 0)
    pieces = shapely.box(lefts, tops, rights, bottoms)
    shapely.prepare(part)
    return pieces[
        shapely.intersects(part, shapely.box(lefts + 0.5, tops + 0.5, rights - 0.5, bottoms - 0.5))
    ]


def _sampled(first: list[Place], second: list[Place], most: int) -> list[Place]:
    """Up to half of each kind, so that the rarer is not lost. Their weights undo that."""
    rng, places = np.random.default_rng(0), []
    for kind, other in ((first, second), (second, first)):
        count = min(len(kind), max(most // 2, most - len(other)))
        chosen = np.sort(rng.choice(len(kind), count, replace=False))
        places += [kind[at]._replace(weight=len(kind) / count) for at in chosen]
    total = len(first) + len(second)
    return [place._replace(weight=place.weight * len(places) / total) for place in places]
