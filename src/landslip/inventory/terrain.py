"""The slope, aspect and heights of each landslide."""

import numpy as np
from numpy.typing import NDArray

from landslip.imagery.elevation import Dem
from landslip.inventory.landslides import Fields, Footprints
from landslip.inventory.runs import Integers, Runs, pitch_of
from landslip.parallel import ordered_map
from landslip.progress import Progress, tracked

LEAST_SPACING = 8
"""Pixels between samples along a row. Every row has some."""

LEVEL = 1e-5
"""A rise, and a mean of directions, below which the ground faces nowhere."""

Numbers = NDArray[np.float64]


def terrain_fields(landslides: Footprints, dem: Dem, workers: int, progress: Progress) -> Fields:
    """Each is of the part of a landslide that the DEM covers, and NaN if there is none."""
    tiles, pitch = landslides.tiles, pitch_of(landslides.grid.shape[1])
    sums, (lowest, highest) = np.zeros((4, len(landslides))), np.full((2, len(landslides)), np.nan)
    tallies = ordered_map(lambda t: _tally(landslides.marked(t)[1], pitch, dem), tiles, workers)
    for ids, own, low, high in tracked(tallies, len(tiles), "Terrain", progress):
        sums[:, ids - 1] += own
        np.fmin.at(lowest, ids - 1, low)
        np.fmax.at(highest, ids - 1, high)
    with np.errstate(invalid="ignore"):
        slope, east, north = sums[1:] / sums[0]
    aspect = np.degrees(np.arctan2(east, north)).round(2) % 360
    return {
        "slope_deg": np.degrees(slope).round(2),
        "aspect_deg": np.where(np.hypot(east, north) > LEVEL, aspect, np.nan),
        "elevation_min_m": lowest.round(2),
        "elevation_max_m": highest.round(2),
    }


def _tally(runs: Runs, pitch: int, dem: Dem) -> tuple[Integers, Numbers, Numbers, Numbers]:
    """For each landslide in a tile: its id; the sums over its pixels of cover, slope, and the
    downhill direction's east and north; and its least and greatest height."""
    ids, owner = np.unique(runs.ids.astype(np.int64), return_inverse=True)
    run, columns, rows, weights = _samples(runs, pitch, max(LEAST_SPACING, dem.cell_in_pixels / 2))
    owner = owner[run]
    height, east, north = dem.at(columns, rows, owner)
    low, high = np.full((2, len(ids)), np.nan)
    np.fmin.at(low, owner, height)
    np.fmax.at(high, owner, height)

    rise = np.hypot(east, north)
    used = np.flatnonzero(np.isfinite(rise) & (weights > 0))
    weights, rise, east, north = (values[used] for values in (weights, rise, east, north))
    downhill = -weights * (rise > LEVEL) / np.maximum(rise, LEVEL)
    parts = weights, weights * np.arctan(rise), downhill * east, downhill * north
    return ids, np.array([np.bincount(owner[used], part, len(ids)) for part in parts]), low, high


def _samples(runs: Runs, pitch: int, spacing: float) -> tuple[Integers, Numbers, Numbers, Numbers]:
    """Points along the runs: each one's run, column and row, and the pixels that it stands for.

    A run's first and last pixels are there too, for the sake of the heights, and stand for none.
    """
    rows, starts = np.divmod(runs.starts, pitch)
    counts = np.ceil(runs.lengths / spacing).astype(np.int64)
    run = np.arange(len(counts)).repeat(counts + 2)
    step = np.arange(len(run)) - ((counts + 2).cumsum() - counts - 2)[run]
    lengths, share = runs.lengths[run], (runs.lengths / counts)[run]
    along = np.clip((step - 0.5) * share, 0.5, lengths - 0.5)
    weights = share * ((step > 0) & (step <= counts[run]))
    return run, starts[run] + along, rows[run] + 0.5, weights
