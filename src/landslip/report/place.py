"""Where and when a result is, in words, and which way is north."""

from contextlib import suppress
from datetime import date
from math import atan2, degrees
from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio.crs import CRS

from landslip.imagery.grid import Grid
from landslip.imagery.placing import to_degrees
from landslip.inventory.summary import SceneFacts, scenes_of


class Place(NamedTuple):
    """In WGS 84."""

    centre: str
    latitudes: str
    longitudes: str


def place_of(hull: Any, grid: Grid) -> Place | None:
    """Of a polygon in a grid's columns and rows. None if that has no place on the Earth."""
    if not (place := to_degrees(grid)):
        return None
    longitudes, latitudes = place(*shapely.get_coordinates(hull).T)
    if not (known := np.isfinite(latitudes)).any():
        return None
    longitudes = np.unwrap(longitudes[known], period=360)  # it may lie across 180°
    (west, east), (south, north) = (
        (own.min(), own.max()) for own in (longitudes, latitudes[known])
    )
    return Place(
        f"{_angle((south + north) / 2, 'NS')}, {_angle((west + east) / 2, 'EW')}",
        f"{_angle(south, 'NS')} to {_angle(north, 'NS')}",
        f"{_angle(west, 'EW')} to {_angle(east, 'EW')}",
    )


def _angle(value: float, sides: str) -> str:
    value = (value + 180) % 360 - 180
    return f"{abs(value):.4f}°\N{NO-BREAK SPACE}{sides[int(value < 0)]}"


def crs_name(crs: CRS) -> str:
    """Its name, and its code if it states one."""
    known = crs.to_dict(projjson=True)
    known = known.get("source_crs", known)
    name, code = known.get("name", "unnamed"), known.get("id")
    if name.lower() in ("unnamed", "unknown") and "conversion" in known:
        name = known["conversion"]["method"]["name"]
    return f"{name} ({code['authority']}:{code['code']})" if code else name


def north_of(grid: Grid) -> float | None:
    """Degrees clockwise from the top of the map to true north."""
    if grid.crs is None or grid.stated_pixel_size:
        return None
    steps = grid.ground_steps([grid.shape[0] / 2], [grid.shape[1] / 2])[0]
    east, north = steps[:, 1] if grid.south_up else -steps[:, 1]
    return round(-degrees(atan2(east, north)), 1)


def period_of(facts: SceneFacts) -> str | None:
    """When the scenes were taken. None if none of them says."""
    each = [own.get("date") for own in scenes_of(facts)]
    if not (known := sorted(filter(None, each))):
        return None
    period = " to ".join(dict.fromkeys(map(_day, (known[0], known[-1]))))
    undated = len(each) - len(known)
    return period + f"; unknown for {undated:,} of the {len(each):,} scenes" * (undated > 0)


def _day(text: str) -> str:
    with suppress(ValueError):
        day = date.fromisoformat(text[:10])
        return f"{day.day} {day:%B %Y}"
    return text
