"""The id and the status of each row that a person left."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.grid import Grid
from landslip.inventory.change import MOSTLY
from landslip.inventory.geopackage import Table
from landslip.inventory.layers import CONFIRMED, DRAWN, EDITED, UNCHECKED, stated_statuses
from landslip.inventory.runs import Integers
from landslip.revision.matching import NONE, ids_of, match


class Identity(NamedTuple):
    """Each has a value for every row."""

    known: Integers
    """The index of the landslide that it is, or `NONE`."""
    same: NDArray[np.bool_]
    """Whether its outline is still that one's."""
    back: NDArray[np.bool_]
    """Whether it was rejected once, and has been brought back."""
    ids: Integers
    """0 for one that needs a new id."""
    statuses: NDArray[Any]

    @property
    def new(self) -> NDArray[np.bool_]:
        return (self.known == NONE) & ~self.back

    def take(self, index: Any) -> "Identity":
        return Identity._make(values[index] for values in self)


def identify(
    rows: Table, known: Table, rejected: Mapping[int, Any], given: Collection[int], grid: Grid
) -> Identity:
    """`rejected` has outlines by id. The review has `given` some ids since `known` was written."""
    found, same = match(rows, known, grid)
    claimed, known_ids, stated = ids_of(rows), ids_of(known), stated_statuses(rows["status"])
    # A row that the review gave its id is none of the known, even if it lies where one did.
    reviewed = np.isin(claimed, np.setdiff1d(list(given), known_ids))
    reviewed &= np.isin(stated, [EDITED, DRAWN])
    found[reviewed], same[reviewed] = NONE, False

    ids, was = np.append(known_ids, 0)[found], np.append(known["status"], "")[found]
    statuses = np.where(stated != "", stated, [own or UNCHECKED for own in was]).astype(object)
    reshaped = (found != NONE) & ~same
    statuses[reshaped] = np.where(was[reshaped] == DRAWN, DRAWN, EDITED)

    back, used = np.zeros(len(rows), bool), {0, *ids.tolist()}
    parents = {id: at for at, id in enumerate(known_ids.tolist())}
    for id in ids[same].tolist():  # a copy of a row that is intact is no part of it
        parents.pop(id, None)
    for row in np.flatnonzero(found == NONE).tolist():
        id, shape = int(claimed[row]), rows.shapes[row]
        if id not in used and id in rejected and _overlap(shape, rejected[id]):
            back[row], ids[row] = True, id
            statuses[row] = stated[row] if stated[row] in (EDITED, DRAWN) else CONFIRMED
        elif id not in used and reviewed[row]:
            ids[row] = id
        elif id in parents and _overlap(shape, known.shapes[parents[id]]) > MOSTLY * shape.area:
            statuses[row] = DRAWN if known["status"][parents[id]] == DRAWN else EDITED
        else:
            statuses[row] = DRAWN
        used.add(int(ids[row]))
    return Identity(found, same, back, ids, statuses)


def _overlap(first: Any, second: Any) -> float:
    return float(shapely.area(shapely.intersection(first, shapely.make_valid(second))))
