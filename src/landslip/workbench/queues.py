"""Where a minute does most good. An item has `bounds`, and an `outline`, a `point` or neither."""

import numpy as np
import shapely
from scipy import ndimage

from landslip.adaptation import choose_squares
from landslip.detection.probability import NO_DATA
from landslip.imagery.values import shrunk
from landslip.inventory.layers import UNCHECKED
from landslip.inventory.result import Result
from landslip.workbench.outlines import Outlines, Rows, centres
from landslip.workbench.views import Json, described

LENGTH = 100
"""Of the part of a queue that is sent at once."""

SQUARES = 20
SEARCH_SIDE = 4096

FAINT = 0.35
"""The share of the threshold from which ground may hold a miss."""


def largest(result: Result, outlines: Outlines) -> list[Json]:
    return _listed(_unchecked(outlines))


def least_certain(result: Result, outlines: Outlines) -> list[Json]:
    """The least certain of all are specks, so the larger half comes first."""
    halves = np.array_split(_unchecked(outlines), 2)
    return _listed(np.concatenate([rows[np.argsort(rows["confidence"])] for rows in halves]))


def likely_misses(result: Result, outlines: Outlines) -> list[Json]:
    """The patches with most probability that hold no outline, and lie on no checked ground."""
    grid, threshold = result.grid, 100 * result.summary["threshold"]
    shape = shrunk(grid.shape, SEARCH_SIDE)
    percent = result.probability.read(grid.box, shape)
    faint = (percent >= max(1, FAINT * threshold)) & (percent != NO_DATA)
    labels, count = ndimage.label(faint)
    weights = np.bincount(labels[faint], percent[faint], count + 1)[1:]
    scale = np.divide(grid.shape, shape)[::-1]
    # Most patches are an outline's own, which a look at its middle tells at once.
    middles = (centres(outlines.rows) / scale).astype(int).clip(0, np.subtract(shape[::-1], 1))
    own_patches = labels[*middles.T[::-1]][percent[*middles.T[::-1]] >= threshold]
    decided = shapely.STRtree(np.concatenate([outlines.rows["shape"], outlines.checked]))
    places, items = ndimage.find_objects(labels), []
    order = np.argsort(-weights)
    for at in order[~np.isin(order + 1, own_patches)]:
        rows, columns = inner = places[at]
        own = np.where(labels[inner] == at + 1, percent[inner], 0)
        corner = np.array([columns.start, rows.start])
        points = (np.argwhere(own >= 0.8 * own.max())[:, ::-1] + corner + 0.5) * scale
        if len(decided.query(shapely.multipoints(points), "intersects")):
            continue
        point = points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]
        bounds = np.concatenate([corner * scale, (corner + own.shape[::-1]) * scale])
        items.append({"point": point.tolist(), "bounds": bounds.tolist()})
        if len(items) == LENGTH:
            break
    return items


def squares(result: Result, outlines: Outlines) -> list[Json]:
    threshold = result.summary["threshold"]
    chosen = choose_squares(result.probability, threshold, outlines.checked, SQUARES)
    return [{"bounds": square.bounds} for square in chosen]


QUEUES = {
    "largest": largest,
    "doubtful": least_certain,
    "misses": likely_misses,
    "squares": squares,
}


def _unchecked(outlines: Outlines) -> Rows:
    """The largest first."""
    rows = outlines.rows[outlines.rows["status"] == UNCHECKED]
    return rows[np.argsort(-rows["pixels"])]


def _listed(rows: Rows) -> list[Json]:
    pairs = zip(described(rows[:LENGTH]), rows["bounds"][:LENGTH].tolist(), strict=True)
    return [{"outline": outline, "bounds": bounds} for outline, bounds in pairs]
