"""What was seen, and by which scene; and what lay under cloud, was excluded or was never imaged.

It is held as runs of pixels. A product's cloud mask has specks by the ten thousand, and to overlay
those as polygons takes minutes.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA, Probability
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.warping import Warp, frame
from landslip.inventory.outlines import trace
from landslip.inventory.rasterized import area_of, ground_of
from landslip.inventory.runs import NO_RUNS, Runs, pitch_of
from landslip.inventory.summary import CoverageTotals
from landslip.parallel import ordered_map

MAPPED, CLOUDY, EXCLUDED, UNIMAGED = STATES = "mapped", "cloud", "excluded", "no data"

Key = tuple[str, str | None]
"""A state, and the scene that it is of."""


class Part(NamedTuple):
    state: str
    scene: str | None
    shape: Any
    """In the result's columns and rows."""


@dataclass(frozen=True)
class Coverage:
    """The area of interest, without overlaps."""

    grid: Grid
    runs: dict[Key, Runs]
    beyond: tuple[Part, ...] = ()
    """Where the area reaches past the grid."""

    @classmethod
    def of(
        cls, grid: Grid, pieces: Iterable[tuple[Key, Runs]], area: Runs, beyond: Iterable[Part] = ()
    ) -> "Coverage":
        """What the pieces leave of `area` has no data."""
        grouped = defaultdict(list)
        for key, runs in pieces:
            grouped[key].append(runs)
        joined = {
            key: Runs.joined(grouped[key])
            for key in sorted(grouped, key=lambda k: STATES.index(k[0]))
        }
        joined[UNIMAGED, None] = area - _union(joined.values())
        own = {key: runs for key, runs in joined.items() if len(runs.ids)}
        return cls(grid, own, tuple(part for part in beyond if part.shape.area > 0))

    @classmethod
    def of_raster(cls, raster: Probability, scene: str, workers: int) -> "Coverage":
        """All that a stored probability or mask tells by itself."""
        grid, pitch = raster.grid, pitch_of(raster.grid.shape[1])

        def seen(box: Box) -> tuple[Key, Runs]:
            return (MAPPED, scene), NO_RUNS if raster.blank(box) else Runs.of(
                raster.read(box) != NO_DATA, box, pitch
            )

        return cls.of(
            grid, ordered_map(seen, grid.box.tiles(), workers), Runs.filling(grid.box, pitch)
        )

    @classmethod
    def of_parts(cls, grid: Grid, parts: Iterable[Part]) -> "Coverage":
        whole, parts = frame(grid.box), list(parts)
        pieces = [((state, scene), ground_of(shape, grid)) for state, scene, shape in parts]
        outer = (
            part for part in parts if part.scene is None and not whole.covers(part.shape.envelope)
        )
        beyond = (part._replace(shape=areal(part.shape - whole)) for part in outer)
        known = [piece for piece in pieces if piece[0][0] != UNIMAGED]
        return cls.of(grid, known, _union(runs for _, runs in pieces), beyond)

    @classmethod
    def unpacked(cls, grid: Grid, text: str) -> "Coverage | None":
        """None if it is of another grid, as in a raster that was cropped."""
        stored = json.loads(text)
        if stored["shape"] != list(grid.shape):
            return None
        runs = {}
        for state, scene, steps in stored["runs"]:
            ends = np.frombuffer(zlib.decompress(b64decode(steps)), "<i8").cumsum()
            runs[state, scene] = Runs(ends[::2], ends[1::2], np.ones(len(ends) // 2, np.int32))
        beyond = (Part(state, None, shapely.from_wkb(wkb)) for state, wkb in stored["beyond"])
        return cls(grid, runs, tuple(beyond))

    def packed(self) -> str:
        """As text for a raster's tag: the steps from each end of a run to the next, deflated."""

        def steps(runs: Runs) -> str:
            ends = np.column_stack([runs.starts, runs.stops]).ravel()
            return b64encode(zlib.compress(np.diff(ends, prepend=0).astype("<i8").data, 3)).decode()

        runs = [(*key, steps(own)) for key, own in self.runs.items()]
        beyond = [(part.state, part.shape.wkb_hex) for part in self.beyond]
        return json.dumps({"shape": self.grid.shape, "runs": runs, "beyond": beyond})

    @cached_property
    def parts(self) -> list[Part]:
        """As polygons, which follow the pixels' edges."""
        return [*(Part(*key, self.shape_of(runs)) for key, runs in self.runs.items()), *self.beyond]

    def shape_of(self, runs: Runs) -> Any:
        pitch = pitch_of(self.grid.shape[1])
        polygons = trace(runs.labelled(pitch), pitch, stairs=True).polygons
        return shapely.multipolygons(polygons) if len(polygons) else shapely.MultiPolygon()

    def ground(self, *states: str) -> Any:
        """The shape of what is in any of these states, or with none, of the whole area."""
        states = states or STATES
        inside = self.shape_of(_union(runs for key, runs in self.runs.items() if key[0] in states))
        outside = [part.shape for part in self.beyond if part.state in states]
        return areal(shapely.union_all([inside, *outside])) if outside else inside

    @cached_property
    def mapped(self) -> Runs:
        return _union(runs for key, runs in self.runs.items() if key[0] == MAPPED)

    def mapped_from(self, scene: str) -> Runs:
        return self.runs.get((MAPPED, scene), NO_RUNS)

    def scenes_of(self, landslides: Runs, count: int) -> NDArray[Any]:
        """For each id, the name of the scene that most of it was mapped from, or None."""
        names: list[str | None] = [None]
        pixels = [np.zeros(count, np.int64)]
        first, last = landslides.starts.min(initial=1 << 62), landslides.stops.max(initial=0)
        for (state, scene), runs in self.runs.items():
            if state == MAPPED and runs.starts[0] < last and first < runs.stops[-1]:
                names.append(scene)
                pixels.append(landslides.common(runs, count))
        return np.array(names, object)[np.argmax(pixels, axis=0)]

    def on(self, grid: Grid) -> "Coverage":
        if grid == self.grid:
            return self
        warp = Warp.between(self.grid, grid)
        return Coverage.of_parts(
            grid, (p._replace(shape=warp.forward(p.shape)) for p in self.parts)
        )

    def within(self, ground: Runs) -> "Coverage":
        return Coverage.of(
            self.grid, ((key, own & ground) for key, own in self.runs.items()), NO_RUNS
        )

    def over(self, earlier: "Coverage") -> "Coverage":
        """Ground that was seen stays seen. Where both saw it, this one's scene counts."""
        moved = earlier.on(self.grid)
        pieces, taken = [], NO_RUNS
        for key, runs in sorted(
            [*self.runs.items(), *moved.runs.items()], key=lambda p: STATES.index(p[0][0])
        ):
            pieces.append((key, runs - taken))
            taken |= runs
        return Coverage.of(
            self.grid, (p for p in pieces if p[0][0] != UNIMAGED), taken, moved.beyond
        )

    def totals(self) -> CoverageTotals:
        pixels, areas = dict.fromkeys(STATES, 0), dict.fromkeys(STATES, 0.0)
        for (state, _), runs in self.runs.items():
            pixels[state] += int(runs.lengths.sum())
            areas[state] += area_of(runs, self.grid)
        for state, _, shape in self.beyond:
            pixels[state] += round(shape.area)
            areas[state] += float(ground_areas(shapely.get_parts(shape), self.grid).sum())
        metres = self.grid.measurable
        sizes = areas if metres else pixels
        return {
            "mapped_area_m2": areas[MAPPED] if metres else None,
            "mapped_pixels": pixels[MAPPED],
            "cloud_area_m2": areas[CLOUDY] if metres else None,
            "cloud_pixels": pixels[CLOUDY],
            "aoi_area_m2": sum(areas.values()) if metres else None,
            "coverage": {state: sizes[state] / (sum(sizes.values()) or 1) for state in STATES},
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


def _union(parts: Iterable[Runs]) -> Runs:
    return Runs.joined([NO_RUNS, *parts])
