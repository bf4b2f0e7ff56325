"""One layer of assets: those that are hit, those of which it is not known, and their totals."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.exposure.figures import AssetImpact, Hit
from landslip.exposure.ground import Ground
from landslip.exposure.hits import Hits, Reach
from landslip.exposure.sources import Source, batches
from landslip.exposure.tables import Column, Indices, append_table, nulls, texts
from landslip.imagery.polygons import Polygons, Shapes
from landslip.imagery.vector_layers import tell
from landslip.imagery.vector_paths import file_of
from landslip.inventory.formats import distinct
from landslip.inventory.vectors import require_count
from landslip.progress import Progress, tracked

WORST = 5

SEEN = texts(["no", "partly", "wholly", "no geometry", None])
_NO, _PARTLY, _WHOLLY, _NO_GEOMETRY, _NOT_KNOWN = range(len(SEEN))


def assess_assets(
    source: Source,
    ground: Ground,
    reach: Reach,
    path: Path,
    layers: tuple[str, str],
    progress: Progress,
) -> AssetImpact:
    """Write the hit and the unknown features to these two layers of a GeoPackage."""
    hits, seen = _overlay(source, ground, reach, f"Assessing {layers[0]}", progress)
    confirmed = nulls(len(hits.rows), bool)
    confirmed_ids: list[str | None] = [None] * len(hits.rows)
    if (checked := ground.confirmed) is not None:
        confirmed_ids = [_ids(ground, [n for n in own if checked[n]]) for own in hits.landslides]
        confirmed = np.ma.array([ids is not None for ids in confirmed_ids], bool)
    added = {
        "distance_m": np.ma.array(hits.distance.round(3)),
        "hit_length_m": np.ma.array(hits.length.round(3)),
        "hit_area_m2": np.ma.array(hits.area.round(3)),
        "landslide_ids": texts([_ids(ground, own) for own in hits.landslides]),
        "confirmed": confirmed,
        "confirmed_ids": texts(confirmed_ids),
        "seen": SEEN[seen[hits.rows]],
    }
    kind = source.kind()
    _write(source, hits.rows, added, path, layers[0], kind, ground)
    unknown = np.setdiff1d(np.flatnonzero(seen != _WHOLLY), hits.rows)
    known = ground.seen is not None
    if known and len(unknown):
        _write(source, unknown, {"seen": SEEN[seen[unknown]]}, path, layers[1], kind, ground)
    return {
        "file": file_of(source.path).name,
        "features": len(seen),
        "hit": len(hits.rows),
        "touched": int(np.sum(hits.distance.round(3) == 0)),
        "confirmed": None if checked is None else int(confirmed.filled(False).sum()),
        "length_m": float(hits.length.sum()),
        "area_m2": float(hits.area.sum()),
        "unknown": len(unknown) if known else None,
        "unknown_layer": layers[1] if known and len(unknown) else None,
        "unplaced": int(np.sum(seen == _NO_GEOMETRY)),
        "worst": _worst(source, ground, hits, confirmed),
    }


def _overlay(
    source: Source, ground: Ground, reach: Reach, stage: str, progress: Progress
) -> tuple[Hits, NDArray[np.uint8]]:
    """The hits, and for every feature its entry in `SEEN`."""
    found, seen = [], np.empty(len(source.geometry), np.uint8)
    crs, near, slices = ground.crs_of(source), False, batches(len(seen))
    for batch in tracked(slices, len(slices), stage, progress):
        stored = source.shapes(batch)
        shapes, whole = ground.plane.laid(Polygons(source.path, stored, crs), reach.buffer)
        hits = reach.hits(shapes)
        found.append(hits._replace(rows=hits.rows + batch.start))
        seen[batch] = np.where(
            shapely.is_missing(stored), _NO_GEOMETRY, _seen(ground, shapes, whole)
        )
        near = near or bool(len(hits.rows)) or ground.plane.reaches(shapes)
    if len(seen) and not near:
        message = "has nothing where the inventory is. Check that it has the right CRS."
        tell(source.path, logging.WARNING, message)
    return Hits(*map(np.concatenate, zip(*found, strict=True))), seen


def _seen(ground: Ground, shapes: Shapes, whole: NDArray[np.bool_]) -> Indices:
    if ground.seen is None:
        return np.full(len(shapes), _NOT_KNOWN)
    seen = np.where(whole & ground.wholly_seen(shapes), _WHOLLY, _NO)
    rest = np.flatnonzero(seen == _NO)
    seen[rest[shapely.intersects(ground.seen, shapes[rest])]] = _PARTLY
    return seen


def _ids(ground: Ground, landslides: Sequence[int]) -> str | None:
    return ",".join([str(ground.ids[index]) for index in landslides]) or None


def _write(
    source: Source,
    rows: Indices,
    added: Mapping[str, Column],
    path: Path,
    layer: str,
    kind: str,
    ground: Ground,
) -> None:
    """The features as they are in their own file, with more columns."""
    for batch in batches(len(rows)):
        table = source.take(rows[batch])
        names = distinct(list(added), table.columns)
        more = {name: own[batch] for name, own in zip(names, added.values(), strict=True)}
        table = replace(table, columns=table.columns | more)
        append_table(path, layer, table, kind, ground.crs_of(source).to_wkt())
    require_count(path, len(rows), layer)


def _worst(source: Source, ground: Ground, hits: Hits, confirmed: Column) -> list[Hit]:
    """The most area, then the most length, then the nearest."""
    order = np.lexsort((hits.distance, -hits.length.round(3), -hits.area.round(3)))[:WORST]
    table = source.take(hits.rows[order])
    column = table.name_column()
    names = table.columns[column].tolist() if column else [None] * len(order)
    return [
        {
            "name": name or None,
            "row": int(hits.rows[index]) + 1,
            "distance_m": float(hits.distance[index]),
            "length_m": float(hits.length[index]),
            "area_m2": float(hits.area[index]),
            "landslides": [ground.ids[own] for own in hits.landslides[index]],
            "confirmed": verdict,
        }
        for index, name, verdict in zip(order, names, confirmed[order].tolist(), strict=True)
    ]
