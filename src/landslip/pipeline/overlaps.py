"""Totals over results that were mapped one by one, with ground that they share counted once."""

import logging
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS

from landslip.errors import OptionError
from landslip.imagery.grid import Grid
from landslip.imagery.mosaic import ranking
from landslip.imagery.warping import Warp
from landslip.inventory.coverage import MAPPED
from landslip.inventory.rasterized import area_of, ground_of, runs_of
from landslip.inventory.result import open_result
from landslip.inventory.runs import NO_RUNS, pitch_of
from landslip.inventory.summary import Summary

KEPT = 32
"""Results whose outlines stay in memory, since each may overlap many others."""

log = logging.getLogger(__name__)


class Totals(NamedTuple):
    landslides: Any
    area: Any
    mapped: Any


class Found(NamedTuple):
    grid: Grid
    ground: Any
    outlines: Any


def distinct_totals(done: Sequence[Summary]) -> Totals:
    """Shared ground goes to the scene that `--merge` would take it from.

    They are None where the pixel size is unknown, or where results overlap and kept no map.
    """
    rows = [Totals(own["count"], own["area_m2"], own["mapped_area_m2"]) for own in done]
    grids = {at: grid for at, own in enumerate(done) if len(done) > 1 and (grid := _grid(own))}
    order = ranking(list(grids.values()), [done[at].get("date") for at in grids])
    placed = [list(grids)[at] for at in order]
    if better := _overlaps(placed, grids):
        log.warning(
            "Some of the scenes overlap. The totals count that ground once, but each result has "
            "its own landslides there. For one inventory, add --merge."
        )
        found = lru_cache(KEPT)(_found)
        try:
            for at, others in better.items():
                rows[at] = _without(done[at], (found(done[other]["folder"]) for other in others))
        except OptionError:
            return Totals(None, None, None)
    return Totals(
        *(None if None in own else sum(own) for own in zip(*rows, (0, 0, 0), strict=True))
    )


def _grid(summary: Summary) -> Grid | None:
    crs, transform = summary["settings"]["georeferencing"]
    if crs is None or summary["settings"]["pixel_size"]:  # then its CRS is said to be wrong
        return None
    grid = Grid((summary["height"], summary["width"]), Affine(*transform), CRS.from_user_input(crs))
    return grid if grid.crs and (grid.crs.is_projected or grid.crs.is_geographic) else None


def _overlaps(placed: list[int], grids: dict[int, Grid]) -> dict[int, list[int]]:
    """For each scene that shares ground with better ones, those."""
    if not placed:
        return {}
    frames = np.array([Warp.between(grids[at], grids[placed[0]]).footprint for at in placed])
    better: dict[int, list[int]] = {}
    cores = shapely.buffer(frames, -1e-6 * np.sqrt(shapely.area(frames)))  # neighbours only touch
    pairs = shapely.STRtree(frames).query(cores, "intersects")
    for own, other in sorted(pairs[:, pairs[1] < pairs[0]].T.tolist()):
        better.setdefault(placed[own], []).append(placed[other])
    return better


def _found(folder: str) -> Found:
    with open_result(Path(folder)) as result:
        ground = shapely.segmentize(result.coverage.ground(MAPPED), 256)
        return Found(result.grid, ground, result.outlines())


def _without(summary: Summary, better: Iterable[Found]) -> Totals:
    with open_result(Path(summary["folder"])) as result:
        grid, taken, counted = result.grid, NO_RUNS, NO_RUNS
        for theirs in better:
            warp = Warp.between(theirs.grid, grid)
            taken |= ground_of(warp.forward(theirs.ground), grid)
            if not len((result.coverage.mapped - taken).ids):
                return Totals(0, 0, 0)
            counted |= ground_of(warp.forward(theirs.outlines), grid)
        count = len(outlines := result.outlines())
        runs = runs_of(outlines, grid)
        # One that goes on from a better scene's landslide has been counted there.
        twice = runs.grown(pitch_of(grid.shape[1])).common(counted, count) > 0
        own = ~twice & (runs.common(taken, count) < runs.counts(count))
        ground = runs.flattened() - taken, result.coverage.mapped - taken
        return Totals(int(own.sum()), *(area_of(part, grid) for part in ground))
