"""What the page draws of the vectors, in no more detail than its screen can show."""

from math import isfinite
from typing import Any

import numpy as np
import shapely

from landslip.imagery.warping import box_around, frame
from landslip.inventory.coverage import areal
from landslip.inventory.layers import CHECKED
from landslip.revision.edits import valid_outline
from landslip.workbench.messages import MOST_TARGETS, Lasso, View
from landslip.workbench.outlines import MEASURES, NOTE, Outlines, Rows, centres, stamp_of

MOST_OUTLINES = 1000
"""In one view. The smaller ones are dots."""

LEAST_SIDE = 8
"""Of an outline that is more than a dot, in the screen's pixels."""

Json = dict[str, Any]


def seen_in(view: View, outlines: Outlines, unseen: dict[str, Any]) -> Json:
    rows = outlines.near(view.box)
    sides = (rows["bounds"][:, 2:] - rows["bounds"][:, :2]).max(axis=1, initial=0)
    order = np.argsort(-sides)
    count = MOST_OUTLINES
    if len(rows) > MOST_OUTLINES / 4:
        count = min(count, int(np.sum(sides >= LEAST_SIDE * view.pixel)))
    small = rows[order[count:]]
    dots = {
        status: centres(small[small["status"] == status]).astype(int).tolist()
        for status in np.unique(small["status"]).tolist()
    }
    ground = {
        state: _cut_to(view, shape)
        for state, shape in (unseen | {CHECKED: outlines.checked}).items()
    }
    return {"outlines": described(rows[order[:count]], view.pixel), "dots": dots, "ground": ground}


def caught_in(lasso: Lasso, outlines: Outlines) -> list[Json]:
    """Those whose middles it holds."""
    loop = valid_outline(shapely.Polygon(lasso.ring))
    rows = outlines.near(box_around(loop))
    inside = shapely.contains(loop, shapely.centroid(rows["shape"]))
    return described(rows[inside][:MOST_TARGETS], 1)


def described(rows: Rows, pixel: float = 0) -> list[Json]:
    shapes = rows["shape"]
    if pixel > 1:
        shapes = shapely.simplify(shapes, pixel / 2, preserve_topology=pixel < 2)
    return [
        {
            "key": int(row["key"]),
            "stamp": stamp_of(row["shape"]),
            "status": str(row["status"]),
            "polygons": as_lists(shape),
            "pixels": round(float(row["pixels"])),
            NOTE: str(row[NOTE] or ""),
            **{name: float(row[name]) for name in MEASURES if isfinite(row[name])},
        }
        for row, shape in zip(rows, shapes, strict=True)
    ]


def as_lists(shape: Any) -> list[Any]:
    """Polygons, their rings, and the points of those, which do not close."""
    return [
        [shapely.get_coordinates(ring)[:-1].round(2).tolist() for ring in shapely.get_rings(part)]
        for part in shapely.get_parts(shape)
        if not part.is_empty
    ]


def _cut_to(view: View, shapes: Any) -> list[Any]:
    if view.box.empty:
        return []
    near = shapely.clip_by_rect(shapes, *frame(view.box).bounds)
    return as_lists(areal(shapely.simplify(near, view.pixel / 2, preserve_topology=False)))
