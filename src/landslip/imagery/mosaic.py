"""Several scenes as one: which is the best, and the grid that holds them all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import ceil, prod, sqrt
from pathlib import Path
from typing import Any

import shapely

from landslip.errors import SceneError
from landslip.imagery.box import Box
from landslip.imagery.extent import reach_of
from landslip.imagery.grid import Grid
from landslip.imagery.limits import MAX_PIXELS, MAX_SIDE
from landslip.imagery.spec import SceneSpec
from landslip.imagery.warping import Warp, box_around, cropped, rescaled

AS_FINE = 1.5
"""Pixels up to this many times as large count as equally fine."""

MOST_GROWTH = 16
"""Times all the scenes' pixels that their common grid may have over the same ground."""

ANY_SIZE = 100_000_000
"""Pixels that it may have in any case."""


def ranking(grids: Sequence[Grid], dates: Sequence[str | None]) -> list[int]:
    """Indexes, the finest first. Of those as fine, the latest; then as they were given."""
    sizes = list(map(_size, grids))
    classes: list[float] = []
    for size in sorted(sizes):
        if not classes or size > AS_FINE * classes[-1]:
            classes.append(size)
    by_date = sorted(range(len(grids)), key=lambda at: dates[at] or "", reverse=True)
    return sorted(by_date, key=lambda at: sum(sizes[at] >= size for size in classes))


def ranked(specs: Sequence[SceneSpec]) -> list[SceneSpec]:
    return [specs[at] for at in ranking([s.grid for s in specs], [s.date for s in specs])]


def require_place(spec: SceneSpec) -> None:
    if spec.grid.crs is None:
        raise SceneError(
            f"{spec.source.path} has no CRS, so it cannot be merged with other scenes. "
            "Georeference it, or map it by itself."
        )


def common_grid(grids: Sequence[Grid], aoi: Sequence[Path] = (), first: Grid | None = None) -> Grid:
    """It goes on from a finest scene's pixels, as far as any scene and `aoi` both reach.

    With `first`, it goes on from that grid's pixels, or from equal parts of them, and holds it.
    """
    finest = min(map(_size, grids))
    fine = [grid for grid in grids if _size(grid) <= 1.02 * finest]
    systems = Counter(str(grid.crs) for grid in fine)
    base = first or max(fine, key=lambda grid: systems[str(grid.crs)])
    frames = [Warp.between(grid, base).footprint for grid in grids]
    if aoi:
        whole = box_around(frames)
        wanted = shapely.transform(
            reach_of(aoi, cropped(base, whole)), lambda xy: xy + whole[1::-1]
        )
        frames = list(shapely.intersection(frames, wanted))
    box = box_around([*frames, Warp.between(base, base).footprint] if first else frames)
    # A drone's few hectares must not put a whole province on a grid of centimetres.
    own = sum(prod(grid.shape) for grid in [*grids, *filter(None, [first])])
    room = min(
        sqrt(max(MOST_GROWTH * own, ANY_SIZE) / max(_area(frames, first), 1)),
        0.99 * MAX_SIDE / max(*box.shape, 1),
        0.99 * sqrt(MAX_PIXELS / max(prod(box.shape), 1)),
    )
    if room >= 1:
        parts = max(1, min(round(_size(base) / finest), int(room)))
        return rescaled(cropped(base, box), (box.shape[0] * parts, box.shape[1] * parts))
    step = ceil(1 / room)
    if step * _size(base) > AS_FINE * max(map(_size, [base, *grids])):
        raise SceneError(
            f"The scenes lie up to {max(box.shape) * _size(base) / 1000:,.0f} km apart, too far "
            "for one grid. Check their CRSs, or merge each region's scenes by themselves."
        )
    shape = -(-box.shape[0] // step), -(-box.shape[1] // step)
    whole = Box.of((shape[0] * step, shape[1] * step), box.top, box.left)
    return rescaled(cropped(base, whole), shape)


def dated(spec: SceneSpec, date: object, alone: bool) -> SceneSpec:
    """With the user's date. Among several scenes, that is only for those with none of their own."""
    return replace(spec, date=str(date)) if date and (alone or not spec.date) else spec


def _area(frames: list[Any], first: Grid | None) -> float:
    return max(shapely.union_all(frames).area, prod(first.shape) if first else 0)


def _size(grid: Grid) -> float:
    return sqrt(prod(grid.pixel_size or (1, 1)))
