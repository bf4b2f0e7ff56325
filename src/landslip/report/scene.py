"""`report.html`: an inventory to hand over, as one file of at most 15 MB that opens offline."""

from collections.abc import Mapping
from math import atan2, degrees
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.detection.probability import Probability
from landslip.imagery.scene import Scene
from landslip.inventory import style
from landslip.inventory.landslides import Fields, Landslides
from landslip.inventory.outlines import Outlines
from landslip.inventory.vectors import positions
from landslip.report.charts import frequency_area
from landslip.report.close_ups import close_up
from landslip.report.layers import RAMP, Rings, Watched, inline_scene
from landslip.report.pages import write_page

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


class SceneReport:
    """It watches the probability being read, and then listens as the landslides are outlined."""

    def __init__(self, scene: Scene, picture: NDArray[np.uint8], probability: Probability) -> None:
        self._scene, self._picture = scene, picture
        self.watched = Watched(probability)
        self._batches: list[Fields] = []

    def choose(self, landslides: Landslides) -> None:
        """Decide which landslides to keep, before they come."""
        regions = landslides.components.regions
        self._landslides = landslides
        self._sizes = landslides.areas if landslides.grid.measurable else regions.pixels
        by_size = np.argsort(-self._sizes, kind="stable")
        self._largest = by_size[:CLOSE_UPS] + 1
        # The least certain of all are specks. A person's time is better spent on the larger half.
        rest = by_size[CLOSE_UPS : max(len(by_size) // 2, 2 * CLOSE_UPS)]
        confidence = regions.value_sum[rest] / regions.pixels[rest]
        self._doubtful = rest[np.argsort(confidence, kind="stable")[:CLOSE_UPS]] + 1
        self._listed = np.union1d(by_size[:MOST_LISTED] + 1, self._doubtful)

    def __call__(self, outlines: Outlines, fields: Fields) -> None:
        wanted = np.isin(outlines.ids, self._listed)
        batch = fields | {"polygon": outlines.polygons}
        self._batches.append({name: column[wanted] for name, column in batch.items()})

    def write(self, path: Path, summary: Mapping[str, Any]) -> None:
        grid = self._scene.grid
        fields = {n: np.concatenate([b[n] for b in self._batches]) for n in self._batches[0]}
        fields |= positions(grid, fields["polygon"])
        if not grid.measurable:
            fields["pixels"] = self._sizes[fields["id"] - 1]

        def rows(ids: NDArray[np.int64]) -> list[dict[str, Any]]:
            return [{n: c[at] for n, c in fields.items()} for at in fields["id"].searchsorted(ids)]

        shown = {"The largest": rows(self._largest), "The least certain": rows(self._doubtful)}
        # A PNG or a JPEG can be decoded only from the top down.
        for row in sorted((r for own in shown.values() for r in own), key=lambda r: r["id"]):
            row["close_up"] = close_up(self._scene, self._picture, row["polygon"])
        unit = "m²" if grid.measurable else "px"
        write_page(
            path,
            "scene.html",
            summary=summary,
            measurable=grid.measurable,
            picture=inline_scene(self._picture[::-1] if grid.south_up else self._picture),
            probability=self.watched.inline(),
            data=self._data(fields),
            dem=Path(summary.get("dem", "")).name,
            north=self._north(),
            shown=shown,
            chart=frequency_area(self._sizes, unit) if len(self._sizes) else None,
            truncated=int(np.count_nonzero(self._landslides.components.regions.gaps)),
            listed=len(self._listed),
            most_listed=MOST_LISTED,
            ramp=RAMP,
            style=style,
        )

    def _data(self, fields: Fields) -> dict[str, Any]:
        """What the page's script draws and lists."""
        grid = self._scene.grid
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

    def _north(self) -> float | None:
        """Degrees clockwise from the top of the map to true north."""
        grid = self._scene.grid
        if grid.crs is None or grid.stated_pixel_size:
            return None
        steps = grid.ground_steps([grid.shape[0] / 2], [grid.shape[1] / 2])[0]
        east, north = steps[:, 1] if grid.south_up else -steps[:, 1]
        return round(-degrees(atan2(east, north)), 1)


def _plain(values: NDArray[Any], decimals: int) -> list[float | None]:
    rounded = values.astype(float).round(decimals).tolist()
    return [None if v != v else v if decimals else int(v) for v in rounded]
