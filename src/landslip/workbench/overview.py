"""What the page shows around the map: the result's facts, and how far the checking is."""

from functools import lru_cache
from typing import Any

import numpy as np

from landslip.errors import MissingExtraError, require_training_extra
from landslip.inventory.layers import REJECTED, STATUSES, UNCHECKED
from landslip.inventory.rasterized import area_of, ground_of
from landslip.inventory.rasters import MaskFile
from landslip.workbench.bench import Bench
from landslip.workbench.tiles import SIDE
from landslip.workbench.views import Json


def facts_of(bench: Bench) -> Json:
    """These hold for as long as the frame does."""
    result, tiles = bench.result, bench.tiles
    grid, summary = result.grid, result.summary
    return {
        "frame": bench.frame,
        "title": summary.get("title") or summary["name"],
        "folder": str(bench.folder),
        "date": summary.get("date"),
        "height": grid.shape[0],
        "width": grid.shape[1],
        "southUp": grid.south_up,
        "pixelSize": grid.pixel_size and grid.pixel_size[1],
        "tileSide": SIDE,
        "imagery": "whole" if tiles.later else "thumbnail" if tiles.thumbnail else None,
        "earlier": bool(tiles.earlier),
        "probability": not isinstance(result.probability, MaskFile),
        "unseen": [state for state, shape in bench.unseen.items() if not shape.is_empty],
        "canTune": _can_tune(),
    }


class Tally:
    """Counts and areas. The checked ground is measured only when it has changed."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._measured: tuple[Any, Json] = None, {}

    def now(self) -> Json:
        outlines = self._bench.outlines
        status, pixels = outlines.rows["status"], outlines.rows["pixels"]
        whole = pixels[~outlines.rejected].sum()
        if self._measured[0] is not outlines.checked:
            self._measured = outlines.checked, self._ground(outlines.checked)
        return {
            "counts": {name: int(np.sum(status == name)) for name in (*STATUSES, REJECTED)},
            "decidedShare": float(1 - pixels[status == UNCHECKED].sum() / whole) if whole else 0,
            **self._measured[1],
        }

    def _ground(self, polygons: Any) -> Json:
        grid, mapped = self._bench.result.grid, self._bench.result.coverage.mapped
        return {
            name: {
                "pixels": int(runs.lengths.sum()),
                "area_m2": area_of(runs, grid) if grid.measurable else None,
            }
            for name, runs in {
                "checked": ground_of(polygons, grid) & mapped,
                "mapped": mapped,
            }.items()
        }


@lru_cache(1)
def _can_tune() -> bool:
    try:
        require_training_extra("Fine-tuning")
    except MissingExtraError:
        return False
    return True
