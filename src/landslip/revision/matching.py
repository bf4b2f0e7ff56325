"""Which of the rows that a person left are which of the landslides that were there before."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.grid import Grid
from landslip.inventory.change import MOSTLY
from landslip.inventory.geopackage import Table
from landslip.inventory.runs import Integers
from landslip.inventory.values import numbers_in

NONE = -1


class Match(NamedTuple):
    known: Integers
    """For each row, the index of the landslide that it is, or `NONE`. No two rows have the same."""
    same: NDArray[np.bool_]
    """Whether its outline is still that one's."""


def ids_of(rows: Table) -> Integers:
    """0 for a row with none."""
    ids = numbers_in(rows["id"])
    return np.where((ids == np.floor(ids)) & (ids > 0) & (ids < 2**53), ids, 0).astype(np.int64)


def match(rows: Table, known: Table, grid: Grid) -> Match:
    """By outline where that is unchanged; then by id where it overlaps; then by overlap alone."""
    tolerance = max(0.1, 0.02 / min(grid.pixel_size or [1]))  # GeoJSON is often rounded to 1 cm
    ids, known_ids = ids_of(rows), ids_of(known)
    index = {id: at for at, id in enumerate(known_ids.tolist()) if id}
    found, free = np.full(len(rows), NONE), np.ones(len(known), bool)

    def take(ours: Integers, theirs: Integers) -> None:
        for row, at in zip(ours.tolist(), theirs.tolist(), strict=True):
            if found[row] == NONE and free[at]:
                found[row], free[at] = at, False

    def near() -> tuple[Integers, Integers]:
        ours, theirs = np.flatnonzero(found == NONE), np.flatnonzero(free)
        pairs = shapely.STRtree(known.shapes[theirs]).query(rows.shapes[ours])
        return ours[pairs[0]], theirs[pairs[1]]

    named = np.array([index.get(id, NONE) for id in ids.tolist()], np.int64)
    for pairs in (lambda: (np.flatnonzero(named != NONE), named[named != NONE]), near):
        ours, theirs = pairs()
        alike = same_outline(rows.shapes[ours], known.shapes[theirs], tolerance)
        take(ours[alike], theirs[alike])
    same = found != NONE

    ours, theirs = near()
    first, second = rows.shapes[ours], known.shapes[theirs]
    shared = shapely.area(shapely.intersection(first, second))
    iou = shared / (shapely.area(first) + shapely.area(second) - shared)
    for wanted in ((named[ours] == theirs) & (shared > 0), iou > MOSTLY):
        order = np.flatnonzero(wanted)[np.argsort(-shared[wanted], kind="stable")]
        take(ours[order], theirs[order])
    return Match(found, same)


def same_outline(first: NDArray[Any], second: NDArray[Any], tolerance: float) -> NDArray[np.bool_]:
    """However the rings were turned, begun or wrapped on their way through another format."""
    same = shapely.equals_exact(first, second, tolerance)
    rest = np.flatnonzero(~same)
    close = np.abs(shapely.bounds(first[rest]) - shapely.bounds(second[rest])).max(
        axis=1, initial=0
    )
    rest = rest[close <= tolerance]
    same[rest] = shapely.equals_exact(shapely.reverse(first[rest]), second[rest], tolerance)
    rest = rest[~same[rest]]
    same[rest] = shapely.hausdorff_distance(first[rest], second[rest]) <= tolerance
    return same


def covered(shapes: NDArray[Any], by: NDArray[Any]) -> NDArray[np.float64]:
    """The share of each shape that some others cover."""
    shares = np.zeros(len(shapes))
    if len(shapes) and len(by):
        parts = shapely.get_parts(shapely.union_all(by))
        shapely.prepare(parts)
        part, shape = shapely.STRtree(shapes).query(parts, "intersects")
        whole = shapely.covers(parts[part], shapes[shape])
        part, cut = part[~whole], shape[~whole]
        inside = shapely.area(shapely.intersection(parts[part], shapes[cut]))
        np.add.at(shares, cut, inside / shapely.area(shapes[cut]))
        shares[shape[whole]] = 1
    return shares
