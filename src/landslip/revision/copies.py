"""`--edits` and `--checked`: corrections that were made in other files."""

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
from landslip.imagery.warping import frame, to_pixels
from landslip.inventory.formats import SHORT_NAMES
from landslip.inventory.geopackage import Table
from landslip.inventory.layers import CHECKED, LANDSLIDES, OWN_FIELDS, UNCHECKED
from landslip.revision.edits import Editor, valid_outline
from landslip.revision.matching import NONE, covered, ids_of, match

_TYPES = {"b": "BOOLEAN", "i": "INTEGER", "f": "REAL"}


def add_checked(editor: Editor, path: Path, grid: Grid) -> NDArray[Any]:
    """Returns that ground."""
    polygons = read_polygons(path)
    shapes = shapely.get_parts(to_pixels(in_crs(polygons, grid.crs), grid))
    _require_near(shapes, path, grid)
    editor.file.insert(CHECKED, shapes[covered(shapes, editor.shapes(CHECKED)) < 1 - 1e-6], {})
    return shapes


def lay_over(editor: Editor, path: Path, grid: Grid, checked: NDArray[Any] | None) -> list[int]:
    """Make the layer as a corrected copy has it, everywhere or only on some `checked` ground.

    Returns the ids of drafts that only lost their part on that ground.
    """
    file, (copy, kinds) = editor.file, _read_copy(path, grid)
    rows = file.read(LANDSLIDES)
    if len(copy):
        _require_near(copy.shapes, path, grid)
    ground = None if checked is None else shapely.union_all(checked)
    if checked is not None:
        copy, rows = (own.take(covered(own.shapes, checked) > 0) for own in (copy, rows))
    found, same = match(copy, rows, grid)
    there, gone = found != NONE, ~np.isin(np.arange(len(rows)), found)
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
        said = np.array(
            [value not in (None, "", UNCHECKED) and value == value for value in copy[name]], bool
        )
        file.update(LANDSLIDES, fids[said], {name: copy[name][said]})
    trimmed = gone & (shapely.area(rest) >= 1)
    file.update(LANDSLIDES, rows.fids[trimmed], {}, rest[trimmed])
    file.delete(LANDSLIDES, rows.fids[gone & ~trimmed])
    return ids_of(rows)[trimmed & (rows["status"] == UNCHECKED)].tolist()


def _read_copy(path: Path, grid: Grid) -> tuple[Table, dict[str, str]]:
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
    ours = {*OWN_FIELDS, *SHORT_NAMES.values(), "fid", "geom"}
    names = [name.lower() if name.lower() in ours else name for name in meta["fields"]]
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
