"""`vectorize`: mask and polygons again, from a stored probability."""

import json
import logging
import time
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any, cast

from landslip.api.inventory import Terrain, files_for, format_files, take_inventory
from landslip.api.options import criteria, settings
from landslip.api.summary import NO_PIXEL_SIZE, Summary, require_metres
from landslip.detection.hardware import Hardware
from landslip.errors import OptionError
from landslip.files import StrPath
from landslip.imagery.elevation import Unit
from landslip.imagery.raster import gdal_settings, open_raster
from landslip.imagery.scene import Reading
from landslip.imagery.source import Source
from landslip.inventory.folder import EARLIER, FILES, FORMATS, ResultFolder, summary_beside
from landslip.inventory.products import write_products
from landslip.inventory.rasters import TAG, ProbabilityFile
from landslip.progress import Progress, silent

log = logging.getLogger(__name__)


def vectorize(
    probability: StrPath,
    output: StrPath,
    *,
    threshold: float | None = None,
    min_area: float | None = None,
    format: str | Collection[str] | None = None,
    dem: StrPath | None = None,
    dem_unit: Unit | None = None,
    min_slope: float | None = None,
    pixel_size: float | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Write `mask.tif`, `landslides.gpkg` and `summary.json` into `output`, without the network.

    `probability` is a `probability.tif`, or the folder that holds it. What is not given is as
    `detect` had it.
    """
    began = time.monotonic()
    path, folder = Path(probability), Path(output)
    path = path / FILES["probability"] if path.is_dir() else path
    threads = settings(Hardware, workers=workers).threads
    pixel_size = settings(Reading, pixel_size=pixel_size).pixel_size
    beside = summary_beside(path)
    if format is None:
        format = [kind for kind, name in FORMATS.items() if name in beside.get("files", ())]
    with gdal_settings(), closing(ProbabilityFile(path, pixel_size)) as stored:
        require_metres(stored.grid, min_area, path)
        files = files_for(
            (FILES["mask"], FILES["polygons"], *format_files(format)), stored.grid, path
        )
        chosen = criteria(stored.criteria, threshold, min_area)
        terrain = _terrain(stored, beside, dem, dem_unit, min_slope)
        earlier = _earlier(stored)
        asked = chosen.model_dump() | terrain.checked(stored.grid)
        asked |= {
            "probability": Source.of(path).fingerprint(),
            "before": earlier and Source.of(earlier).fingerprint(),
            "pixel_size": stored.grid.stated_pixel_size,
        }
        inputs = list(filter(None, [path, terrain.dem, earlier]))
        with ResultFolder(folder, inputs).claimed() as result:
            summary = result.finished(asked, files, overwrite)
            skipped = summary is not None
            if summary is None:
                inventory = take_inventory(stored, chosen, terrain, earlier, threads, progress)
                write_products(inventory.landslides, result.stage, files, None, threads, progress)
                summary = {"name": path.stem, "working_pixel_size_m": None, "warnings": []}
                summary |= stored.record.get("origin", {}) | inventory.totals
                warnings = [text for text in summary["warnings"] if text != NO_PIXEL_SIZE]
                warnings += inventory.warnings
                summary |= {
                    "warnings": warnings if stored.grid.measurable else [*warnings, NO_PIXEL_SIZE],
                    "resumed_blocks": 0,
                    "seconds": round(time.monotonic() - began, 3),
                    "settings": asked,
                }
                summary = result.publish(summary, files)
    for warning in summary["warnings"]:
        log.warning("%s: %s", path, warning)
    return cast(Summary, summary | {"folder": str(folder), "skipped": skipped})


def _terrain(
    stored: ProbabilityFile,
    beside: dict[str, Any],
    dem: StrPath | None,
    unit: Unit | None,
    min_slope: float | None,
) -> Terrain:
    """The raster only names its DEM. The summary beside it says where that is."""
    record = stored.record
    min_slope = record.get("min_slope") if min_slope is None else min_slope
    used = Path(beside.get("dem") or record.get("dem") or "")
    if dem is None and "dem" in beside and used.exists():
        dem = used
    elif dem is None and min_slope and used.name:
        raise OptionError(
            f"{stored.path} was mapped with --min-slope and the DEM {used.name}, which cannot be "
            "found. Give it as --dem, or give --min-slope 0."
        )
    elif dem is None and used.name:
        log.warning("The DEM %s cannot be found. For the terrain, give it as --dem.", used.name)
    if dem is not None and Path(dem).resolve().name == used.name:
        unit = unit or (beside["settings"] if "dem" in beside else record)["dem_unit"]
    return settings(Terrain, dem=dem, dem_unit=unit, min_slope=min_slope)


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
