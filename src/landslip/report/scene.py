"""`report.html`: an inventory to hand over, as one file of at most 15 MB that opens offline."""

import base64
import io
import re
from contextlib import closing, nullcontext
from math import atan2, degrees
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import shapely
from numpy.typing import NDArray

from landslip.detection.fusion import THUMBNAIL_SIDE
from landslip.files import sha256
from landslip.imagery.grid import Grid
from landslip.inventory import style
from landslip.inventory.contents import FILES, summary_beside
from landslip.inventory.landslides import Fields
from landslip.inventory.result import Result
from landslip.inventory.vectors import positions
from landslip.report.charts import frequency_area
from landslip.report.close_ups import close_up
from landslip.report.layers import RAMP, Rings, as_thumbnail, inline_probability
from landslip.report.pages import inline, write_page

MOST_LISTED = 10_000
CLOSE_UPS = 6

_COLUMNS = {
    "id": ("Id", 0),
    "area_m2": ("Area, m²", 0),
    "pixels": ("Area, px", 0),
    "length_m": ("Length, m", 0),
    "width_m": ("Width, m", 0),
    "slope_deg": ("Slope, °", 0),
    "aspect_deg": ("Aspect, °", 0),
    "elevation_min_m": ("Lowest, m", 0),
    "elevation_max_m": ("Highest, m", 0),
    "new_fraction": ("Share new", 3),
    "confidence": ("Confidence", 2),
    "truncated": ("Cut off", 0),
    "latitude": ("Latitude", 5),
    "longitude": ("Longitude", 5),
}
"""Each field's heading and decimals."""


def write_report(result: Result, thumbnail: bytes | None = None) -> None:
    """`thumbnail` spares decoding the scene again. A report keeps it for the next one."""
    grid, summary = result.grid, result.summary
    every = result.landslides(outlines=not grid.measurable)
    sizes = every["area_m2"] if grid.measurable else shapely.area(every["polygon"])
    by_size = np.argsort(-sizes, kind="stable")
    # The least certain of all are specks. A person's time is better spent on the larger half.
    rest = by_size[CLOSE_UPS : max(len(by_size) // 2, 2 * CLOSE_UPS)]
    doubtful = rest[np.argsort(every["confidence"][rest], kind="stable")[:CLOSE_UPS]]
    listed = np.union1d(by_size[:MOST_LISTED], doubtful)
    fields = result.landslides(every["id"][listed].tolist())
    fields |= positions(grid, fields["polygon"])
    if not grid.measurable:
        fields["pixels"] = sizes[listed]

    shown = {
        title: [{n: c[at] for n, c in fields.items()} for at in listed.searchsorted(chosen)]
        for title, chosen in {
            "The largest": by_size[:CLOSE_UPS],
            "The least certain": doubtful,
        }.items()
    }
    thumbnail = thumbnail or _thumbnail(result)
    picture, scene = PIL.Image.open(io.BytesIO(thumbnail)), result.imagery()
    with closing(scene) if scene else nullcontext():
        # A PNG or a JPEG can be decoded only from the top down.
        for row in sorted((r for own in shown.values() for r in own), key=lambda r: r["id"]):
            row["close_up"] = close_up(grid, row["polygon"], picture, scene)
    write_page(
        result.folder / FILES["report"],
        "scene.html",
        summary=summary,
        grid=grid,
        measurable=grid.measurable,
        picture=inline(thumbnail, "jpeg"),
        probability=inline_probability(result.probability),
        data=_data(grid, fields),
        dem=Path(summary.get("dem", "")).name,
        north=_north(grid),
        shown=shown,
        chart=frequency_area(sizes, "m²" if grid.measurable else "px") if len(sizes) else None,
        truncated=int(np.count_nonzero(every["truncated"])),
        listed=len(listed),
        most_listed=MOST_LISTED,
        ramp=RAMP,
        style=style,
    )


def kept_thumbnail(folder: Path) -> bytes | None:
    """That of a result's report, if it is as it was written."""
    report = folder / FILES["report"]
    summary = summary_beside(report)
    if not (summary and report.is_file() and summary["files"][report.name] == sha256(report)):
        return None
    (found,) = re.findall(rb'<img id="picture"[^>]*base64,([^"]*)', report.read_bytes())
    return base64.b64decode(found)


def _thumbnail(result: Result) -> bytes:
    """A blank, if the imagery is gone."""
    if scene := result.imagery():
        with closing(scene):
            return as_thumbnail(scene.picture(THUMBNAIL_SIDE), result.grid)
    return as_thumbnail(np.full((8, 8, 3), 240, np.uint8), result.grid)


def _data(grid: Grid, fields: Fields) -> dict[str, Any]:
    """What the page's script draws and lists."""
    new = fields.get("new_fraction", np.ones(len(fields["id"])))
    columns = [
        {
            "name": name,
            "heading": heading,
            "decimals": decimals,
            "values": _plain(values, decimals),
        }
        for name, (heading, decimals) in _COLUMNS.items()
        if (values := fields.get(name)) is not None and not np.isnan(values).all()
    ]
    return {
        "shape": grid.shape,
        "pixel": grid.pixel_size,
        "southUp": grid.south_up,
        "columns": columns,
        "rings": Rings.of(fields["polygon"]).packed(),
        "colours": [bytes(style.colour(share)).hex() for share in new.tolist()],
    }


def _north(grid: Grid) -> float | None:
    """Degrees clockwise from the top of the map to true north."""
    if grid.crs is None or grid.stated_pixel_size:
        return None
    steps = grid.ground_steps([grid.shape[0] / 2], [grid.shape[1] / 2])[0]
    east, north = steps[:, 1] if grid.south_up else -steps[:, 1]
    return round(-degrees(atan2(east, north)), 1)


def _plain(values: NDArray[Any], decimals: int) -> list[float | None]:
    rounded = values.astype(float).round(decimals).tolist()
    return [None if v != v else v if decimals else int(v) for v in rounded]
