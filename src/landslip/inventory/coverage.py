"""What was seen, and by which scene; and what lay under cloud, was excluded or was never imaged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.detection.mosaic import Mosaic
from landslip.detection.probability import CLOUD, NO_DATA, Probability, View, without_cloud
from landslip.imagery.box import Box
from landslip.imagery.extent import Extent, reach_of
from landslip.imagery.grid import Grid
from landslip.imagery.vector_paths import is_vector
from landslip.imagery.warping import Warp, cropped, frame
from landslip.inventory.outlines import trace
from landslip.inventory.runs import Runs, pitch_of
from landslip.inventory.summary import CoverageTotals
from landslip.parallel import ordered_map

MAPPED, CLOUDY, EXCLUDED, UNIMAGED = STATES = "mapped", "cloud", "excluded", "no data"

FARTHEST = 500_000
"""Metres around a result within which its area of interest is followed. A projection ends there."""


class Part(NamedTuple):
    state: str
    scene: str | None
    shape: Any
    """In the result's columns and rows."""


@dataclass(frozen=True)
class Coverage:
    """The area of interest, without overlaps: one part for each state and scene."""

    grid: Grid
    parts: tuple[Part, ...]

    @classmethod
    def of(cls, grid: Grid, pieces: Iterable[Part]) -> "Coverage":
        grouped = defaultdict(list)
        for state, scene, shape in pieces:
            grouped[state, scene].append(shape)
        parts = (Part(*key, areal(shapely.union_all(own))) for key, own in grouped.items())
        whole = (part for part in parts if not part.shape.is_empty)
        return cls(grid, tuple(sorted(whole, key=lambda part: STATES.index(part.state))))

    @classmethod
    def of_raster(cls, raster: Probability, scene: str, workers: int) -> "Coverage":
        """All that a stored probability or mask tells by itself."""

        def pieces(box: Box) -> list[Part]:
            seen = np.zeros(box.shape, bool) if raster.blank(box) else raster.read(box) != NO_DATA
            return _traced(box, {(MAPPED, scene): seen, (UNIMAGED, None): ~seen})

        tiles = ordered_map(pieces, raster.grid.box.tiles(), workers)
        return cls.of(raster.grid, (piece for tile in tiles for piece in tile))

    def over(self, earlier: "Coverage") -> "Coverage":
        """Ground that was seen stays seen. Where both saw it, this one's scene counts."""
        warp = Warp.between(earlier.grid, self.grid)
        moved = (
            part._replace(shape=shapely.transform(warp.forward(part.shape), lambda xy: xy.round(5)))
            for part in earlier.parts
        )
        pieces, taken = [], shapely.MultiPolygon()
        for part in sorted((*self.parts, *moved), key=lambda part: STATES.index(part.state)):
            pieces.append(part._replace(shape=areal(part.shape - taken)))
            taken |= part.shape
        return Coverage.of(self.grid, pieces)

    def ground(self, *states: str) -> Any:
        """In any of these states, or with none, the whole area of interest."""
        shapes = [part.shape for part in self.parts if part.state in (states or STATES)]
        return shapes[0] if len(shapes) == 1 else areal(shapely.union_all(shapes))

    def mapped_from(self, scene: str) -> Any:
        own = (part.shape for part in self.parts if part[:2] == (MAPPED, scene))
        return next(own, shapely.MultiPolygon())

    def scenes_at(self, polygons: NDArray[Any]) -> NDArray[Any]:
        """The name of the scene that the middle of each was mapped from, or None."""
        mapped = [part for part in self.parts if part.state == MAPPED]
        names = np.full(len(polygons), None, object)
        if len(self.parts) == len(mapped) == 1:
            names[:] = mapped[0].scene
        elif len(polygons) and mapped:
            tree = shapely.STRtree(shapely.point_on_surface(polygons))
            part, found = tree.query([part.shape for part in mapped], "intersects")
            names[found] = np.array([part.scene for part in mapped], object)[part]
        return names

    def area(self, shapes: Any) -> float | None:
        """Square metres."""
        parts = shapely.get_parts(shapes)
        return float(ground_areas(parts, self.grid).sum()) if self.grid.measurable else None

    def totals(self) -> CoverageTotals:
        shapes = {state: [p.shape for p in self.parts if p.state == state] for state in STATES}
        areas = {state: self.area(own) for state, own in shapes.items()}
        pixels = {state: round(shapely.area(own).sum()) for state, own in shapes.items()}
        sizes = {state: pixels[state] if a is None else a for state, a in areas.items()}
        return {
            "mapped_area_m2": areas[MAPPED],
            "mapped_pixels": pixels[MAPPED],
            "cloud_area_m2": areas[CLOUDY],
            "cloud_pixels": pixels[CLOUDY],
            "aoi_area_m2": sum(sizes.values()) if self.grid.measurable else None,
            "coverage": {state: size / (sum(sizes.values()) or 1) for state, size in sizes.items()},
        }


def ground_areas(polygons: NDArray[Any], grid: Grid) -> NDArray[np.float64]:
    """A pixel's area varies almost linearly, so its value at a polygon's centre is the mean."""
    areas = shapely.area(polygons).astype(float)
    columns, rows = shapely.get_coordinates(shapely.centroid(polygons[areas > 0])).T
    areas[areas > 0] *= grid.pixel_area(rows, columns)
    return areas


def areal(shape: Any) -> Any:
    """A shape's polygons, without the lines and points that an overlay leaves."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))


class Surveyor:
    """Turns a view into a stored probability, a tile at a time, and notes its coverage meanwhile.

    With no area of interest, that is `imaged` if it is given, and else the whole grid.
    """

    def __init__(
        self,
        view: View,
        scenes: Sequence[str],
        aoi: Sequence[Path] = (),
        exclude: Sequence[Path] = (),
        imaged: Any = None,
    ) -> None:
        self._view, self._scenes, self._aoi, self._exclude = view, scenes, aoi, exclude
        self._extent = Extent(view.grid, aoi, exclude, Path("the imagery"))
        self._imaged = None if aoi else imaged
        self._pieces: dict[Box, list[Part]] = {}

    def read(self, box: Box) -> NDArray[np.uint8] | None:
        """None where there is no data."""
        inside, excluded = self._extent.parts(box) if self._extent.touches(box) else (False, None)
        if inside is False:
            return None
        blank = self._view.blank(box)
        if blank and inside is None and excluded is None:
            self._pieces[box] = [Part(UNIMAGED, None, frame(box))]
            return None
        scenes = None
        if blank:
            view = np.full(box.shape, NO_DATA, np.uint8)
        elif isinstance(self._view, Mosaic):
            view, scenes = self._view.with_scenes(box)
        else:
            view = self._view.view(box)
        self._pieces[box] = _traced(box, self._sorted(view, scenes, inside, excluded))
        return None if blank else without_cloud(view)

    def coverage(self) -> Coverage:
        """Once every tile has been read."""
        grid = self._view.grid
        pieces = [piece for box in sorted(self._pieces) for piece in self._pieces[box]]
        coverage = Coverage.of(grid, [*pieces, *self._beyond()])
        if self._imaged is None:
            return coverage
        # A sliver lies between a turned scene's frame and the stairs of its pixels.
        imaged = shapely.buffer(self._imaged, -1, join_style="mitre")
        return Coverage.of(
            grid,
            (p._replace(shape=p.shape & imaged) if p.scene is None else p for p in coverage.parts),
        )

    def _sorted(
        self,
        view: NDArray[np.uint8],
        scenes: NDArray[np.uint16] | None,
        inside: Any,
        excluded: NDArray[np.bool_] | None,
    ) -> dict[tuple[str, str | None], Any]:
        """Each part's pixels, or True for all. What is not wanted is blanked in `view`."""
        masks: dict[tuple[str, str | None], Any] = {}
        wanted = True if inside is None else inside
        if excluded is not None:
            masks[EXCLUDED, None], wanted = excluded & wanted, ~excluded & wanted
        if wanted is not True:
            view[~wanted] = NO_DATA
        states: dict[str, Any] = {MAPPED: True}
        if view.max() >= CLOUD:
            states = {MAPPED: view < CLOUD, CLOUDY: view == CLOUD}
            masks[UNIMAGED, None] = (view == NO_DATA) & wanted
        # Every scene of a tile is on some row's left end or just after a change along it.
        changes = (
            [0] if scenes is None else np.append(scenes[:, 0], scenes[:, 1:][np.diff(scenes) != 0])
        )
        for scene in np.unique(changes).tolist():
            own = True if scenes is None else scenes == scene
            masks |= {(state, self._scenes[scene]): mask & own for state, mask in states.items()}
        return masks

    def _beyond(self) -> list[Part]:
        """The area of interest's polygons, where they reach past the grid."""
        grid = self._view.grid
        aoi, exclude = (list(filter(is_vector, own)) for own in (self._aoi, self._exclude))
        if not aoi:
            return []
        margin = int(FARTHEST / min(grid.pixel_size or [1]))
        wide = cropped(grid, grid.box.grown(margin)) if grid.crs else grid

        def outside(paths: list[Path]) -> Any:
            shape = shapely.transform(
                reach_of(paths, wide), lambda xy: xy - margin * bool(grid.crs)
            )
            return shapely.set_precision(shape, 1 / 64) - frame(grid.box)

        wanted, unwanted = outside(aoi), outside(exclude)
        return [Part(UNIMAGED, None, wanted - unwanted), Part(EXCLUDED, None, wanted & unwanted)]


def _traced(box: Box, masks: dict[tuple[str, str | None], Any]) -> list[Part]:
    pieces, pitch = [], pitch_of(box.right)
    for (state, scene), mask in masks.items():
        if np.all(mask):
            pieces.append(Part(state, scene, frame(box)))
        elif np.any(mask):
            polygons = trace(Runs.of(mask, box, pitch).labelled(pitch), pitch, stairs=True).polygons
            pieces.append(Part(state, scene, shapely.multipolygons(polygons)))
    return pieces
