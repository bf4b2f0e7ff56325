"""`vectorize`: a result again, from a stored probability and what lies beside it."""

import json
import logging
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, cast

from landslip.errors import OptionError
from landslip.imagery.raster import gdal_settings, open_raster
from landslip.imagery.source import Source
from landslip.inventory.contents import EARLIER, FILES, FORMATS, read_summary, summary_beside
from landslip.inventory.folder import ResultFolder, finish_swap
from landslip.inventory.landslides import Criteria, Landslides, require_metres
from landslip.inventory.pending import has_edits
from landslip.inventory.rasters import TAG, ProbabilityFile
from landslip.inventory.result import Result, migrated, stored_coverage
from landslip.inventory.summary import NO_PIXEL_SIZE, Origin, Summary
from landslip.options import (
    CriteriaOptions,
    Hardware,
    OutputOptions,
    ReadOptions,
    ReportOptions,
    Terrain,
)
from landslip.parallel import on_threads
from landslip.pipeline.delivery import Delivery
from landslip.pipeline.plan import files_for, format_files, inventory_settings
from landslip.progress import Progress
from landslip.report.scene import kept_thumbnail, write_report

log = logging.getLogger(__name__)


def vectorize_stored(
    path: Path, output: Path, keywords: Mapping[str, Any], progress: Progress
) -> Summary:
    path = path / FILES["probability"] if path.is_dir() else path
    workers, asked = Hardware.of(keywords).threads, CriteriaOptions.of(keywords)
    for folder in (path.parent, output):
        finish_swap(folder)
    if beside := summary_beside(path):
        beside = migrated(beside)
    formats = [kind for kind, name in FORMATS.items() if beside and name in beside["files"]]
    outputs = OutputOptions.of({"format": formats} | _given(keywords))
    pixel_size = ReadOptions.of(keywords).pixel_size
    with gdal_settings(), closing(ProbabilityFile(path, pixel_size)) as stored:
        require_metres(stored.grid, asked.min_area, path)
        wanted = [FILES["mask"], FILES["polygons"], FILES["report"], *format_files(outputs)]
        if (done := read_summary(output)) and done["version"] == "0.2.0" and not outputs.overwrite:
            wanted.remove(FILES["report"])  # that release's results are whole without one
        files = files_for(tuple(wanted), stored.grid, path)
        criteria = Criteria.of(asked, *stored.criteria)
        terrain, earlier = _terrain(stored, beside, _given(keywords)), _earlier(stored)
        settings = inventory_settings(criteria, terrain, stored.grid) | {
            "probability": Source.of(path).fingerprint(),
            "before": earlier and Source.of(earlier).fingerprint(),
            "pixel_size": stored.grid.stated_pixel_size,
        }
        result = ResultFolder(output, list(filter(None, [path, terrain.dem, earlier])))

        report = ReportOptions.of(beside or {})
        delivery = Delivery(result, files, criteria, terrain, report, settings, workers, progress)

        def make() -> Summary:
            origin = _origin(stored, beside)
            layer = path.with_name(FILES["polygons"]) if beside else None
            coverage = stored_coverage(layer, stored, origin["name"])
            landslides = Landslides.find(stored, criteria, workers)
            summary = delivery.inventory(
                landslides, stored, coverage, origin, earlier, on_threads(workers)
            )
            if beside and (beside.get("updates") or has_edits(path.parent)):
                log.warning(
                    "This is the model's draft, without the corrections in %s. "
                    "To keep those, use: landslip update --threshold",
                    layer,
                )
            write_report(Result(result.stage, summary, stored, output), kept_thumbnail(path.parent))
            return summary

        return delivery.publish(make, outputs.overwrite, path)


def _given(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}


def _origin(stored: ProbabilityFile, beside: Summary | None) -> Origin:
    origin: Origin = {"name": stored.path.stem, "working_pixel_size_m": None, "warnings": []}
    origin.update(stored.record.get("origin", {}))
    # The tag does not say where the files are.
    for key in {"scene", "reopening", "scenes", "before", "model"} & set(beside or ()):
        origin[key] = cast(Any, beside)[key]  # type: ignore[literal-required]
    warnings = [text for text in origin["warnings"] if text != NO_PIXEL_SIZE]
    origin["warnings"] = warnings if stored.grid.measurable else [*warnings, NO_PIXEL_SIZE]
    return origin


def _terrain(stored: ProbabilityFile, beside: Summary | None, given: dict[str, Any]) -> Terrain:
    """The raster only names its DEM. The summary beside it says where that is."""
    record, located = stored.record, beside.get("dem") if beside else None
    values: dict[str, Any] = {"min_slope": record.get("min_slope")} | given
    used = Path(located or record.get("dem") or "")
    if "dem" not in values and located and used.exists():
        values["dem"] = used
    elif "dem" not in values and values["min_slope"] and used.name:
        raise OptionError(
            f"{stored.path} was mapped with --min-slope and the DEM {used.name}, which cannot be "
            "found. Give it as --dem, or give --min-slope 0."
        )
    elif "dem" not in values and used.name:
        log.warning("The DEM %s cannot be found. For the terrain, give it as --dem.", used.name)
    if "dem" in values and Path(values["dem"]).resolve().name == used.name:
        settings = beside["settings"] if beside and located else record
        values.setdefault("dem_unit", settings["dem_unit"])
    return Terrain.of(values)


def _earlier(stored: ProbabilityFile) -> Path | None:
    before = stored.record.get("origin", {}).get("before")
    if before is None:
        return None
    path = stored.path.with_name(EARLIER)
    if path.exists():
        with open_raster(path) as dataset:
            origin = json.loads(dataset.tags().get(TAG, "{}")).get("origin", {})
        if before.items() <= origin.items():
            return path
    log.warning("The %s of %s is not beside it, so there is no new_fraction.", EARLIER, stored.path)
    return None
