"""`--edits` and `--checked`: corrections that were made in other files."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray

from landslip.errors import DatasetError
from landslip.imagery.grid import Grid
from landslip.imagery.polygons import in_crs, read_polygons
from landslip.imagery.vector_layers import read_rows
from landslip.imagery.vector_paths import layer_of
from landslip.imagery.warping import frame, to_pixels
from landslip.inventory.change import MOSTLY
from landslip.inventory.formats import SHORT_NAMES
from landslip.inventory.geopackage import Table, opened
from landslip.inventory.layers import (
    CHECKED,
    DRAWN,
    EDITED,
    LANDSLIDES,
    REJECTED,
    UNCHECKED,
    stated_statuses,
)
from landslip.inventory.values import has_value, numbers_in
from landslip.revision.edits import Editor, valid_outline
from landslip.revision.matching import NONE, covered, ids_of, match

log = logging.getLogger(__name__)

_TYPES = {"b": "BOOLEAN", "i": "INTEGER", "f": "REAL"}


def add_checked(editor: Editor, path: Path, grid: Grid) -> NDArray[Any]:
    """Returns that ground."""
    polygons = read_polygons(path)
    shapes = shapely.get_parts(to_pixels(in_crs(polygons, grid.crs), grid))
    _require_near(shapes, path, grid)
    _add_new(editor, CHECKED, shapes, editor.shapes(CHECKED), 1 - 1e-6)
    return shapes


def lay_over(editor: Editor, path: Path, grid: Grid, checked: NDArray[Any] | None) -> list[int]:
    """Make the layer as a corrected copy has it, everywhere or only on some `checked` ground.

    Returns the ids of drafts that only lost their part on that ground.
    """
    file, (copy, kinds) = editor.file, _read_copy(path, grid, editor.own_fields)
    rows = file.read(LANDSLIDES)
    if len(copy):
        _require_near(copy.shapes, path, grid)
    ground = None if checked is None else shapely.union_all(checked)
    if checked is not None:
        copy, rows = (own.take(covered(own.shapes, checked) > 0) for own in (copy, rows))
    else:
        _bring_layers(editor, path, grid, rows)
    old = _overtaken(copy, rows, editor)
    found, same = match(copy, rows, grid)
    spared = _unknown_to(copy, old, rows)
    copy, found, same = (
        copy.take(wanted := ~old | (found != NONE)),
        found[wanted],
        (same | old)[wanted],
    )
    there, gone = found != NONE, ~np.isin(np.arange(len(rows)), found)
    if (spared := spared & gone).any():
        log.warning("%d landslides are newer than %s, so they stay.", spared.sum(), path)
    gone &= ~spared
    shapes, rest = copy.shapes.copy(), np.full(len(rows), shapely.Polygon())
    if ground is not None:
        changing = ~np.isin(np.arange(len(rows)), found[same])
        rest[changing] = list(map(valid_outline, shapely.difference(rows.shapes[changing], ground)))
        outside = np.append(rest, shapely.Polygon())[found[~same]]
        shapes[~same] = list(map(valid_outline, shapely.union(shapes[~same] & ground, outside)))

    file.create(LANDSLIDES, "POLYGON", kinds)
    fids = np.append(rows.fids, 0)[found]
    file.update(LANDSLIDES, fids[there & ~same], {}, shapes[there & ~same])
    fids[~there] = file.insert(LANDSLIDES, shapes[~there], {"id": ids_of(copy)[~there]})
    for name in ("status", *kinds):
        said = has_value(copy[name])
        if name == "status":
            said &= stated_statuses(copy[name]) != UNCHECKED
        file.update(LANDSLIDES, fids[said], {name: copy[name][said]})
    trimmed = gone & (shapely.area(rest) >= 1)
    file.update(LANDSLIDES, rows.fids[trimmed], {}, rest[trimmed])
    file.delete(LANDSLIDES, rows.fids[gone & ~trimmed])
    return ids_of(rows)[trimmed & (rows["status"] == UNCHECKED)].tolist()


def _overtaken(copy: Table, rows: Table, editor: Editor) -> NDArray[np.bool_]:
    """The copy's drafts that nobody touched there, and that the result has since changed."""
    ids, stated = ids_of(copy), _measures(copy.columns, len(copy))
    now = dict(zip(ids_of(rows).tolist(), _measures(rows.columns, len(rows)), strict=True))
    live = np.reshape([now.get(id, (0, 0)) for id in ids.tolist()], (-1, 2))
    old = (stated_statuses(copy["status"]) == UNCHECKED) & (ids > 0) & ~_alike(stated, live)
    if old.any():  # an outline that was edited has outgrown its measures
        measured = editor.measurer.fields(copy.shapes[old], traced=True)
        old[old] = _alike(stated[old], _measures(measured, old.sum()))
    return old


def _measures(columns: Mapping[str, Any], count: int) -> NDArray[np.float64]:
    names = "area_m2", "perimeter_m"
    return np.column_stack([numbers_in(columns.get(name, [None] * count)) for name in names])


def _alike(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    """As far as outlines that were rounded to a centimetre can be."""
    return np.isclose(first, second, rtol=1e-3).all(axis=1)


def _unknown_to(copy: Table, old: NDArray[np.bool_], rows: Table) -> NDArray[np.bool_]:
    """The result's rows that a copy may lack because it is older than they are."""
    highest = ids_of(copy).max(initial=0)
    later = (ids_of(rows) > highest) & (highest > 0)
    if not old.any():
        return later & np.isin(rows["status"], [EDITED, DRAWN])
    return later | (covered(rows.shapes, copy.shapes[old]) > 0)


def _bring_layers(editor: Editor, path: Path, grid: Grid, rows: Table) -> None:
    """A copy of a whole result also has checked ground, and outlines that no draft has now."""
    if path.suffix.lower() != ".gpkg" or layer_of(path):
        return
    with opened(path, grid) as other:
        if not other.has(LANDSLIDES):
            return
        checked, rejected = (
            np.array([valid_outline(shape) for shape in other.read(layer).shapes if shape], object)
            for layer in (CHECKED, REJECTED)
        )
    _add_new(editor, CHECKED, checked, editor.shapes(CHECKED), 1 - 1e-6)
    _add_new(editor, REJECTED, rejected, np.append(editor.shapes(REJECTED), rows.shapes), MOSTLY)


def _add_new(editor: Editor, layer: str, shapes: Any, there: Any, share: float) -> None:
    editor.file.insert(layer, shapes[covered(shapes, there) < share], {})


def _read_copy(path: Path, grid: Grid, fields: Collection[str]) -> tuple[Table, dict[str, str]]:
    """Its rows, and the types of the columns that are a user's."""
    polygons, layers = read_polygons(path), read_rows(path)
    shapes = to_pixels(in_crs(polygons, grid.crs), grid)
    if len(layers) > 1 or len(shapes) != len(layers[0].geometry):
        if len(layers) == 1:
            raise DatasetError(f"{path} has rows with no outline. Draw them, or delete them.")
        return Table(np.arange(len(shapes)), shapes, {}), {}
    layer = layers[0].layer
    try:
        meta, _, _, values = pyogrio.raw.read(
            layer.source, layer.number, read_geometry=False, datetime_as_string=True
        )
    except UnicodeDecodeError as error:
        raise DatasetError(
            f"{path} has attributes that are not in the encoding that it states. Save it as UTF-8."
        ) from error
    ours = {name: name for name in (*fields, "fid", "geom")}
    ours |= {short: name for name, short in SHORT_NAMES.items() if name in ours}
    names = [ours.get(name.lower(), name) for name in meta["fields"]]
    copy = Table(
        np.arange(len(shapes)),
        shapes,
        {n: v.astype(object) for n, v in zip(names, values, strict=True)},
    )
    kinds = zip(names, meta["dtypes"], strict=True)
    own = {
        n: _TYPES.get(np.dtype(kind).kind, "TEXT")
        for n, kind in kinds
        if n not in ours and "list" not in kind
    }
    return replace(copy, shapes=np.array(list(map(_single, shapes)), object)), own


def _single(shape: Any) -> Any:
    """Many programs save every polygon as a MultiPolygon."""
    return shape.geoms[0] if shapely.get_type_id(shape) > 3 and len(shape.geoms) == 1 else shape


def _require_near(shapes: NDArray[Any], path: Path, grid: Grid) -> None:
    if not shapely.intersects(frame(grid.box), shapes).any():
        raise DatasetError(
            f"{path} has nothing on the result's ground. Check that it is the right file and has "
            "the right CRS."
        )
