"""`report.html`: the scene with its outlines, and the totals, in one file that opens offline."""

from collections.abc import Mapping
from math import floor, log10
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import shapely
from numpy.typing import NDArray

from landslip.imagery.grid import Grid
from landslip.inventory.measures import Fields
from landslip.inventory.outlines import Outlines
from landslip.report.pages import inline_picture, write_page

PICTURE_SIDE = 1600
MOST_OUTLINES = 5000
MOST_POINTS = 600_000
"""With these limits the page stays at a few megabytes for any scene."""

TABLE_ROWS = 15


class SceneReport:
    """Listens as landslides are outlined, and keeps the largest, thinned to the picture's scale."""

    def __init__(self, grid: Grid, picture: NDArray[np.uint8]) -> None:
        thinned = PIL.Image.fromarray(picture)
        thinned.thumbnail((PICTURE_SIDE, PICTURE_SIDE), PIL.Image.Resampling.BOX)
        self._grid, self._picture = grid, np.asarray(thinned)
        self._pixel = max(1, max(grid.shape) / PICTURE_SIDE)
        self._largest: Fields = {}

    def __call__(self, outlines: Outlines, fields: Fields) -> None:
        batch = fields | {"pixels": shapely.area(outlines.polygons), "polygon": outlines.polygons}
        merged = {
            name: np.concatenate([self._largest.get(name, column[:0]), column])
            for name, column in batch.items()
        }
        order = np.argsort(-merged["pixels"], kind="stable")[:MOST_OUTLINES]
        self._largest = {name: column[order] for name, column in merged.items()}

    def write(self, path: Path, summary: Mapping[str, Any]) -> None:
        grid = self._grid
        rows = [
            dict(zip(self._largest, values, strict=True))
            for values in zip(
                *(c[:TABLE_ROWS].tolist() for c in self._largest.values()), strict=True
            )
        ]
        down, across = grid.pixel_size or (1, 1)
        write_page(
            path,
            "scene.html",
            summary=summary,
            height=grid.shape[0],
            width=grid.shape[1],
            aspect=grid.shape[1] * across / (grid.shape[0] * down),
            picture=inline_picture(self._picture),
            outlines=self._paths(),
            rows=rows,
            measurable=grid.measurable,
            scale=_scale_bar(grid.shape[1] * across) if grid.measurable else None,
        )

    def _paths(self) -> list[dict[str, Any]]:
        polygons = self._largest["polygon"]
        thinned = shapely.simplify(polygons, 0.75 * self._pixel, preserve_topology=False)
        thinned = np.where(shapely.is_empty(thinned), shapely.envelope(polygons), thinned)
        sizes = shapely.get_num_coordinates(thinned)
        thinned = thinned[np.cumsum(sizes) <= MOST_POINTS]
        parts, part_owner = shapely.get_parts(thinned, return_index=True)
        rings, ring_owner = shapely.get_rings(parts, return_index=True)
        texts = [""] * len(thinned)
        for owner, ring in zip(part_owner[ring_owner], shapely.to_wkt(rings, 0), strict=True):
            texts[owner] += f"M{ring.partition('(')[2][:-1]}Z"
        ids, areas = self._largest["id"], self._largest["area_m2"]
        return [{"d": text, "id": ids[n], "area": areas[n]} for n, text in enumerate(texts)]


def _scale_bar(metres_across: float) -> dict[str, Any]:
    """A round length of about a fifth of the picture."""
    most = metres_across / 4
    power = 10 ** floor(log10(most))
    length = max(step * power for step in (1, 2, 5) if step * power <= most * 1.000001)
    text = f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"
    return {"text": text, "percent": 100 * length / metres_across}
