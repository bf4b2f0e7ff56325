"""A result's layers as Landslip last wrote them, against which edits are found."""

import numpy as np

from landslip.inventory.coverage import Coverage
from landslip.inventory.geopackage import NO_ROWS, GeoPackage, Table, opened
from landslip.inventory.history import History
from landslip.inventory.layers import (
    CHECKED,
    COVERAGE,
    LANDSLIDES,
    REJECTED,
    REPLACED,
    RETIRED,
    SAMPLE,
    UNCHECKED,
    add_layers,
    coverage_of,
)
from landslip.inventory.pending import has_edits
from landslip.inventory.rasterized import runs_of
from landslip.inventory.result import Result
from landslip.revision.matching import ids_of

LAYERS = LANDSLIDES, REJECTED, REPLACED, RETIRED, CHECKED, COVERAGE, SAMPLE


def read_baseline(result: Result, now: GeoPackage, workers: int) -> dict[str, Table]:
    """A first draft needs no copy: its landslides are those of its mask."""
    if not result.summary.get("updates"):
        shapes = result.as_masked(workers)
        ids = np.arange(1, len(shapes) + 1)
        columns = {"id": ids.astype(object), "status": np.full(len(ids), UNCHECKED, object)}
        return dict.fromkeys(LAYERS, NO_ROWS) | {LANDSLIDES: Table(ids, shapes, columns)}
    if (kept := History(result.folder).baseline).exists():
        with opened(kept, result.grid) as then:
            return {layer: then.read(layer) for layer in LAYERS}
    known = {layer: now.read(layer) for layer in LAYERS}
    if has_edits(result.folder):
        known[LANDSLIDES] = _by_the_mask(known[LANDSLIDES], result, workers)
    return known


def restore_layers(result: Result, now: GeoPackage, known: dict[str, Table]) -> Coverage:
    """Some programs save one layer by writing the whole file anew. Returns the coverage."""
    for layer in (REJECTED, REPLACED, RETIRED, CHECKED, SAMPLE):
        if len(rows := known[layer]) and not now.has(layer):
            with opened(History(result.folder).baseline) as then:
                kind = "POINT" if layer == SAMPLE else "POLYGON"
                now.create(layer, kind, then.fields(layer), listed=layer != REPLACED)
            now.insert(layer, rows.shapes, rows.columns)
    raster = result.probability
    coverage = raster.coverage or coverage_of(known[COVERAGE], result.grid) or result.coverage
    add_layers(now, coverage)
    return coverage


def _by_the_mask(rows: Table, result: Result, workers: int) -> Table:
    """For a result that was copied without its hidden folder: as much as its mask still tells.

    A draft is the region of the mask that it has most of, and a region with no row was deleted.
    """
    regions, grid = result.as_masked(workers), result.grid
    _, firsts = np.unique(ids_of(rows), return_index=True)
    rows = rows.take(firsts[ids_of(rows)[firsts] > 0])
    masked, drawn = runs_of(regions, grid), runs_of(rows.shapes, grid)
    own, region, shared = drawn.shared(masked)
    sizes, sharing = masked.counts(len(regions)), np.bincount(region, minlength=len(regions) + 1)
    shapes, exact = (
        rows.shapes.copy(),
        (shared == sizes[region - 1]) & (shared == drawn.counts(len(rows))[own - 1]),
    )
    reshaped = ~exact & (sharing[region] == 1)
    shapes[own[reshaped] - 1] = regions[region[reshaped] - 1]
    there = np.isin(np.arange(len(rows)), own - 1) | (rows["status"] != UNCHECKED)
    deleted = regions[sharing[1:] == 0]
    columns = {
        name: np.append(rows[name][there], np.full(len(deleted), None)) for name in ("id", "status")
    }
    return Table(np.arange(len(columns["id"])), np.append(shapes[there], deleted), columns)
