"""A result's accuracy sample: its layer, and the estimate from it as the map now stands."""

import secrets
from math import sqrt
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.accuracy.estimating import LEAST_IN_STRATUM, estimate, usable
from landslip.accuracy.sampling import draw_sample
from landslip.errors import DatasetError, OptionError
from landslip.imagery.grid import Grid
from landslip.inventory.change import SLACK, slack_of
from landslip.inventory.geopackage import GeoPackage, Table
from landslip.inventory.layers import SAMPLE, SAMPLE_FIELDS
from landslip.inventory.runs import Runs, pitch_of
from landslip.inventory.summary import Estimate, SampleFacts
from landslip.options import SampleOptions
from landslip.revision.matching import ids_of
from landslip.revision.measuring import Measurer


def add_sample(
    file: GeoPackage, measurer: Measurer, landslides: Runs, options: SampleOptions, overwrite: bool
) -> SampleFacts:
    summary, grid, earlier = measurer.summary, measurer.probability.grid, file.read(SAMPLE)
    if (judged := int(np.sum(~np.isnan(verdicts(earlier))))) and not overwrite:
        raise OptionError(
            f"{summary['name']} has a sample of which {judged:,} points are judged. "
            "To drop it for a new one, give --overwrite."
        )
    seed = secrets.randbits(32) if options.seed is None else options.seed
    scale, percent = slack_of(grid, summary) / SLACK, measurer.criteria.percent
    drawn = draw_sample(
        measurer.probability, landslides, percent, scale, options.n, seed, measurer.workers
    )
    if not len(drawn.strata):
        raise OptionError(f"None of {summary['name']} was mapped, so there is nothing to sample.")
    file.create(SAMPLE, "POINT", SAMPLE_FIELDS)
    file.delete(SAMPLE, earlier.fids)
    columns = {"id": np.arange(1, len(drawn.strata) + 1), "stratum": drawn.strata}
    file.insert(SAMPLE, shapely.points(drawn.columns, drawn.rows), columns)
    return SampleFacts(
        points=len(drawn.strata),
        judged=0,
        seed=seed,
        strata=drawn.sizes,
        edited=0,
        turned=[],
        stale=False,
        withheld=None,
    )


def restore_points(file: GeoPackage, drawn: Table) -> None:
    """Chance placed the points. One that was moved or deleted comes back as it last was."""
    file.create(SAMPLE, "POINT", SAMPLE_FIELDS)
    rows = file.read(SAMPLE)
    ours, theirs = shapely.STRtree(rows.shapes).query_nearest(drawn.shapes, 0.4, all_matches=False)
    file.delete(SAMPLE, np.delete(rows.fids, theirs))
    file.update(SAMPLE, rows.fids[theirs], {name: drawn[name][ours] for name in ("id", "stratum")})
    lost = drawn.take(~np.isin(np.arange(len(drawn)), ours))
    file.insert(SAMPLE, lost.shapes, {name: lost[name] for name in file.fields(SAMPLE)})


def verdicts(rows: Table) -> NDArray[np.float64]:
    """1, 0, or NaN for a point that is not judged."""
    meanings = {"1": 1, "1.0": 1, "0": 0, "0.0": 0, "": np.nan, "None": np.nan}
    for id, value in zip(rows["id"], rows["reference"], strict=True):
        if str(value).strip() not in meanings:
            raise DatasetError(
                f"Point {id} of the sample has the reference {value!r}. "
                "Use 1 for landslide and 0 for other ground, or leave it empty."
            )
    return np.array([meanings[str(value).strip()] for value in rows["reference"]], float)


def note_edits(facts: SampleFacts, points: Table, before: Runs, after: Runs, grid: Grid) -> None:
    """Keep count of the judged points whose class edits turned, and of chance's share."""
    judged = points.take(~np.isnan(verdicts(points)))
    turned = _mapped(judged, before, grid) != _mapped(judged, after, grid)
    facts["turned"] = sorted({*facts["turned"], *ids_of(judged)[turned].tolist()})
    pixels = (before - after).lengths.sum() + (after - before).lengths.sum()
    densest = max(
        np.sum(points["stratum"] == name) / size for name, size in facts["strata"].items()
    )
    facts["edited"] += float(pixels * np.prod(grid.pixel_size or 1) * densest)


def assess(facts: SampleFacts, points: Table, landslides: Runs, grid: Grid) -> Estimate | None:
    """It brings `facts` up to date, with the reason if there is no estimate."""
    points = points.take(np.argsort(ids_of(points)))
    truth = verdicts(points)
    used = usable(~np.isnan(truth))
    facts["judged"] = int(np.sum(~np.isnan(truth)))
    short = any(
        np.sum(own & used) < min(LEAST_IN_STRATUM, own.sum()) or not own.any()
        for own in (points["stratum"] == name for name in facts["strata"])
    )
    facts["withheld"] = None
    if facts["stale"]:
        facts["withheld"] = "Newer imagery has come since the sample was drawn. Draw a new one."
    elif len(points) != facts["points"]:
        facts["withheld"] = "Points were added to the sample or taken from it. Draw a new one."
    elif len(facts["turned"]) > facts["edited"] + 3 * sqrt(facts["edited"]) + 2:
        facts["withheld"] = (
            "The map was corrected just where the judged points lie, so they would flatter it. "
            "Draw a new sample."
        )
    elif short:
        facts["withheld"] = (
            f"{facts['judged']:,} of {len(points):,} points are judged, which is too few in the "
            f"order of their ids. Go on with point {ids_of(points)[np.isnan(truth)][:1].sum()}."
        )
    if facts["withheld"]:
        return None
    points = points.take(used)
    figures = estimate(
        facts["strata"], points["stratum"], truth[used] == 1, _mapped(points, landslides, grid)
    )
    areas, whole = (figures.area, figures.low, figures.high), sum(facts["strata"].values())
    metres: Any = areas if grid.measurable else (None,) * 3
    return Estimate(
        area_m2=metres[0],
        low_m2=metres[1],
        high_m2=metres[2],
        share=(areas[0] / whole, areas[1] / whole, areas[2] / whole),
        precision=figures.precision,
        recall=figures.recall,
        points=len(points),
    )


def _mapped(points: Table, landslides: Runs, grid: Grid) -> NDArray[np.bool_]:
    columns, rows = shapely.get_coordinates(points.shapes).astype(np.int64).T
    return landslides.at(rows * pitch_of(grid.shape[1]) + columns) > 0
