"""`vectorize`: mask and polygons again, from a stored probability."""

import logging
import time
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import cast

from landslip.api.inventory import Terrain, files_for, format_files, take_inventory
from landslip.api.options import criteria, settings
from landslip.api.summary import NO_PIXEL_SIZE, Summary, require_metres
from landslip.detection.hardware import Hardware
from landslip.errors import OptionError
from landslip.files import StrPath, read_json
from landslip.imagery.elevation import Unit
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import Reading
from landslip.imagery.source import Source
from landslip.inventory.folder import EARLIER, FILES, SUMMARY, ResultFolder
from landslip.inventory.products import write_products
from landslip.inventory.rasters import ProbabilityFile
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
    with gdal_settings(), closing(ProbabilityFile(path, pixel_size)) as stored:
        require_metres(stored.grid, min_area, path)
        files = files_for(
            (FILES["mask"], FILES["polygons"], *format_files(format)), stored.grid, path
        )
        chosen = criteria(stored.criteria, threshold, min_area)
        terrain = _terrain(stored, dem, dem_unit, min_slope)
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
    stored: ProbabilityFile, dem: StrPath | None, unit: Unit | None, min_slope: float | None
) -> Terrain:
    """The raster only names its DEM. The summary beside it says where that is."""
    record = stored.record
    min_slope = record.get("min_slope") if min_slope is None else min_slope
    if dem is None and (name := record.get("dem")):
        used = Path((read_json(stored.path.with_name(SUMMARY)) or {}).get("dem", ""))
        if used.name == name and used.exists():
            dem = used
        elif min_slope:
            raise OptionError(
                f"{stored.path} was mapped with --min-slope and the DEM {name}, which is not "
                "where it was. Give it as --dem, or give --min-slope 0."
            )
        else:
            log.warning("The DEM %s is not where it was. For the terrain, give it as --dem.", name)
    if dem is not None and Path(dem).resolve().name == record.get("dem"):
        unit = unit or record["dem_unit"]
    return settings(Terrain, dem=dem, dem_unit=unit, min_slope=min_slope)


def _earlier(stored: ProbabilityFile) -> Path | None:
    if "before" not in stored.record.get("origin", {}):
        return None
    path = stored.path.with_name(EARLIER)
    if not path.exists():
        log.warning("%s is missing, so there will be no new_fraction.", path)
        return None
    return path
