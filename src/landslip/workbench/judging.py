"""The accuracy sample, for a judge who must not know what the map says."""

import copy

import numpy as np
import shapely

from landslip.errors import OptionError
from landslip.inventory.layers import LANDSLIDES, SAMPLE
from landslip.inventory.rasterized import ground_of
from landslip.revision.baseline import read_baseline
from landslip.revision.matching import ids_of
from landslip.revision.sampled import assess, note_edits, verdicts
from landslip.workbench.bench import Bench
from landslip.workbench.outlines import stamp_of
from landslip.workbench.views import Json


def points_to_judge(bench: Bench) -> list[Json]:
    """In the order of their ids, which is random, and with no stratum.

    A sample from before newer imagery counts as none.
    """
    with bench.file() as file:
        rows = file.read(SAMPLE)
    if (facts := bench.result.summary.get("sample")) and facts["stale"]:
        return []
    rows = rows.take(shapely.get_type_id(rows.shapes) == shapely.GeometryType.POINT)
    rows = rows.take(np.argsort(ids_of(rows)))
    return [
        {
            "key": id,
            "stamp": stamp_of(point),
            "point": [point.x, point.y],
            "verdict": None if np.isnan(verdict) else int(verdict),
        }
        for id, point, verdict in zip(
            ids_of(rows).tolist(), rows.shapes, verdicts(rows), strict=True
        )
    ]


def live_estimate(bench: Bench) -> Json:
    """What the next update will say, or why it will say nothing."""
    with bench.file() as file:
        result, outlines, points = bench.result, bench.outlines, file.read(SAMPLE)
        if "sample" not in result.summary or not len(points):
            raise OptionError("The result has no sample. Draw one first.")
        known = read_baseline(result, file, bench.workers)[LANDSLIDES]
    facts, grid = copy.deepcopy(result.summary["sample"]), result.grid
    now = ground_of(outlines.rows["shape"][~outlines.rejected], grid)
    note_edits(facts, points, ground_of(known.shapes, grid), now, grid)
    return {"estimate": assess(facts, points, now, grid), "withheld": facts["withheld"]}
