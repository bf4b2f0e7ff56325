"""The stages after the network, which `detect` and `vectorize` share: landslides, files, report."""

import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from landslip.detection.probability import Probability
from landslip.imagery.elevation import Dem
from landslip.inventory.change import change_fields, change_totals, slack_of
from landslip.inventory.contents import FILES
from landslip.inventory.coverage import Coverage
from landslip.inventory.folder import ResultFolder
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.layers import STATUSES, UNCHECKED
from landslip.inventory.pending import tell_of_edits
from landslip.inventory.products import write_products
from landslip.inventory.summary import (
    FORMAT_VERSION,
    ChangeTotals,
    Origin,
    Summary,
    TerrainTotals,
    dates_of,
)
from landslip.inventory.terrain import terrain_fields
from landslip.options import ReportOptions, Terrain
from landslip.parallel import Spread
from landslip.progress import Progress
from landslip.version import __version__

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Delivery:
    """A result that is to be made. `settings` are all that decides it, for a rerun to compare."""

    folder: ResultFolder
    files: tuple[str, ...]
    criteria: Criteria
    terrain: Terrain
    report: ReportOptions
    settings: dict[str, Any]
    workers: int
    progress: Progress

    def publish(self, make: Callable[[], Summary], overwrite: bool, subject: Path) -> Summary:
        """Have `make` fill the folder's stage, and move that in, unless the result is there."""
        began = monotonic()
        with self.folder.claimed():
            finished = self.folder.finished(self.settings, self.files, overwrite)
            summary = finished or make()
            if not finished:
                summary["seconds"] = round(monotonic() - began, 3)
                summary = self.folder.publish(summary, self.files)
        if finished:
            tell_of_edits(self.folder.folder)
        for warning in summary["warnings"]:
            log.warning("%s: %s", subject, warning)
        summary["folder"], summary["skipped"] = str(self.folder.folder), finished is not None
        return summary

    def inventory(
        self,
        landslides: Landslides,
        probability: Probability,
        coverage: Coverage,
        origin: Origin,
        earlier: Path | None,
        spread: Spread,
    ) -> Summary:
        """Measure the landslides, and stage them. `earlier` is a stored probability."""
        criteria, terrain = self.criteria, self.terrain
        workers, progress = self.workers, self.progress
        warnings = list(origin["warnings"])
        slopes: TerrainTotals = {}
        changes: ChangeTotals = {}
        if terrain.dem:
            with closing(Dem(terrain.dem, landslides.grid, terrain.dem_unit)) as dem:
                fields = terrain_fields(landslides, dem, workers, progress)
            flat = fields["slope_deg"] < (terrain.min_slope or 0)
            landslides = landslides.with_fields(fields).keep(np.flatnonzero(~flat))
            slopes = {
                "dem": str(terrain.dem.resolve()),
                "min_slope_deg": terrain.min_slope,
                "flat_count": int(flat.sum()),
                "uncovered_count": int(np.isnan(fields["slope_deg"]).sum()),
            }
            if 0 < slopes["uncovered_count"] == len(flat):
                warnings.append(_covers_nothing(f"The DEM {terrain.dem.name}"))
        if earlier:
            slack = slack_of(landslides.grid, origin, origin["before"])
            fields = change_fields(
                landslides, probability, earlier, criteria.percent, slack, workers
            )
            landslides = landslides.with_fields(fields)
            changes = change_totals(fields["new_fraction"], landslides.areas, landslides.grid)
            if 0 < changes["unknown_count"] == len(landslides):
                warnings.append(_covers_nothing("The earlier image"))
        seen = coverage.totals()
        if not seen["mapped_pixels"]:
            cause = "It is all under cloud" if seen["cloud_pixels"] else "It has no data"
            warnings.append(f"{cause}, so nothing was mapped.")
        read_by_report = [FILES["polygons"]] if FILES["report"] in self.files else []
        files = [*self.files, *read_by_report]
        revision = write_products(
            landslides, coverage, dates_of(origin), self.folder.stage, files, spread, progress
        )
        return {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "title": self.report.title,
            "author": self.report.author,
            "count": len(landslides),
            "area_m2": landslides.area,
            "landslide_pixels": int(landslides.components.regions.pixels.sum()),
            "statuses": dict.fromkeys(STATUSES, 0) | {UNCHECKED: len(landslides)},
            "checked_pixels": 0,
            "checked_area_m2": 0 if coverage.grid.measurable else None,
            "threshold": criteria.threshold,
            "min_area_m2": criteria.min_area,
            **slopes,
            **changes,
            **origin,
            **seen,  # type: ignore[typeddict-item]
            "warnings": warnings,
            "revision": revision,
            "updates": 0,
            "resumed_blocks": 0,
            "settings": dict(self.settings),
            "seconds": 0,
            "files": {},
        }


def _covers_nothing(what: str) -> str:
    return f"{what} covers none of the landslides. Check that it is the right file, with its CRS."
