"""`report.html`: an inventory to hand over, as one file of at most 15 MB that opens offline."""

import base64
import hashlib
import io
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import shapely
from numpy.typing import NDArray

from landslip.detection.fusion import THUMBNAIL_SIDE
from landslip.inventory.contents import FILES, summary_beside
from landslip.inventory.geopackage import opened
from landslip.inventory.landslides import Fields
from landslip.inventory.layers import CHECKED, LANDSLIDES, UNCHECKED
from landslip.inventory.result import Result
from landslip.inventory.summary import scenes_of
from landslip.inventory.vectors import positions
from landslip.report import ground
from landslip.report.charts import frequency_area
from landslip.report.close_ups import CloseUp, close_up
from landslip.report.layers import RAMP, Rings, as_thumbnail, inline_probability, is_fine, lit
from landslip.report.light import Light
from landslip.report.pages import inline, write_page
from landslip.report.place import crs_name, north_of, period_of, place_of
from landslip.report.rows import typed
from landslip.report.table import colourings_of, columns_of
from landslip.report.trust import after_learning, on_new_events

MOST_LISTED = 10_000
CLOSE_UPS = 6


def write_report(result: Result, thumbnail: bytes | None = None) -> None:
    """`thumbnail` spares decoding the scene again. A report keeps it for the next one."""
    grid, summary, coverage = result.grid, result.summary, result.coverage
    with opened(result.geopackage, grid) as file:
        whole = not grid.measurable or summary["count"] <= MOST_LISTED
        rows = file.read(LANDSLIDES, shapes=whole)
        every = typed(rows)
        if not grid.measurable:
            every["pixels"] = shapely.area(rows.shapes).astype(float)
        sizes = every["area_m2" if grid.measurable else "pixels"]
        by_size = np.argsort(-sizes, kind="stable")
        largest, doubtful = by_size[:CLOSE_UPS], _doubtful(every, by_size)
        listed = np.sort(np.append(by_size[:MOST_LISTED], doubtful))
        listed = listed[np.diff(listed, prepend=-1) > 0]
        own = (
            rows.take(listed) if whole else file.read(LANDSLIDES, "fid", rows.fids[listed].tolist())
        )
        checked = file.read(CHECKED).shapes
    fields = {name: values[listed] for name, values in every.items()} | positions(grid, own.shapes)

    thumbnail, light = lit(thumbnail or thumbnail_of(result))
    colourings, view = colourings_of(every, summary), ground.first_view(coverage)
    near = listed.searchsorted(np.append(largest, doubtful)).tolist()
    close_ups = _close_ups(result, {at: own.shapes[at] for at in near}, thumbnail, light)
    shown = [
        {name: values[at] for name, values in fields.items()}
        | {"row": at, "close_up": close_ups[at], "colour": colourings[0].colour(listed[at])}
        for at in near
    ]
    data = {
        "shape": grid.shape,
        "view": view,
        "pixel": grid.pixel_size,
        "southUp": grid.south_up,
        "count": summary["count"],
        "scenes": [own["name"] for own in scenes_of(summary)],
        "columns": columns_of(fields, summary),
        "rings": Rings.of(own.shapes).packed(),
        "colourings": [colouring.packed(listed) for colouring in colourings],
        "shades": ground.shades_of(coverage, checked),
    }
    sizes = sizes[sizes > 0]
    write_page(
        result.folder / FILES["report"],
        "scene.html",
        summary=summary,
        grid=grid,
        measurable=grid.measurable,
        place=place_of(ground.hull_of(coverage.mapped, grid), grid),
        period=period_of(summary),
        earlier_period=period_of(summary["before"]) if "before" in summary else None,
        new_events=on_new_events(summary),
        learnt=after_learning(summary),
        picture=inline(thumbnail, "jpeg"),
        brightened=light != Light(),
        probability=inline_probability(result.probability),
        data=data,
        colourings=colourings,
        shades=ground.SHADES,
        scenes=ground.contributions(summary, coverage, every["scene"]),
        dem=Path(summary.get("dem", "")).name,
        crs=grid.crs and crs_name(grid.crs),
        north=north_of(grid),
        largest=shown[: len(largest)],
        doubtful=shown[len(largest) :],
        chart=frequency_area(sizes, "m²" if grid.measurable else "px") if len(sizes) else None,
        truncated=int(np.count_nonzero(every["truncated"] > 0)),
        listed=len(listed),
        most_listed=MOST_LISTED,
        ramp=RAMP,
    )


def kept_thumbnail(folder: Path) -> bytes | None:
    """That of a result's report, if it is as it was written. It notes how it was brightened."""
    report = folder / FILES["report"]
    if not ((summary := summary_beside(report)) and report.is_file()):
        return None
    page = report.read_bytes()
    if summary["files"][report.name] != hashlib.sha256(page).hexdigest():
        return None
    start = page.index(b"base64,", page.index(b'<img id="picture"')) + len(b"base64,")
    return base64.b64decode(page[start : page.index(b'"', start)])


def thumbnail_of(result: Result) -> bytes:
    """A blank, if the imagery is gone."""
    if scene := result.imagery():
        with closing(scene):
            return as_thumbnail(scene.picture(THUMBNAIL_SIDE), result.grid)
    return as_thumbnail(np.full((8, 8, 3), 240, np.uint8), result.grid)


def _doubtful(fields: Fields, by_size: NDArray[np.int64]) -> NDArray[np.int64]:
    """The least certain of all are specks. A person's time is better spent on the larger half."""
    rest = by_size[CLOSE_UPS : max(len(by_size) // 2, 2 * CLOSE_UPS)]
    rest = rest[(fields["status"][rest] == UNCHECKED) & ~np.isnan(fields["confidence"][rest])]
    return rest[np.argsort(fields["confidence"][rest], kind="stable")[:CLOSE_UPS]]


def _close_ups(
    result: Result, polygons: dict[int, Any], thumbnail: bytes, light: Light
) -> dict[int, CloseUp]:
    picture = PIL.Image.open(io.BytesIO(thumbnail))
    enough = picture.size == result.grid.shape[::-1] and is_fine(picture)
    scene = None if enough or not polygons else result.imagery()
    with closing(scene) if scene else nullcontext():
        # A PNG or a JPEG can be decoded only from the top down.
        downwards = sorted(polygons, key=lambda at: polygons[at].bounds[1])
        return {at: close_up(result.grid, polygons[at], picture, scene, light) for at in downwards}
