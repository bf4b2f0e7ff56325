"""`vectorize`: mask and polygons again, from a stored probability."""

import logging
import time
from contextlib import closing
from pathlib import Path
from typing import cast

from landslip.api.options import criteria, settings
from landslip.api.summary import NO_PIXEL_SIZE, Summary, require_metres, totals
from landslip.detection.hardware import Hardware
from landslip.files import StrPath
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import Reading
from landslip.imagery.source import Source
from landslip.inventory.folder import FILES, ResultFolder
from landslip.inventory.landslides import Landslides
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
    files = FILES["mask"], FILES["polygons"]
    with gdal_settings(), closing(ProbabilityFile(path, pixel_size)) as stored:
        require_metres(stored.grid, min_area, path)
        chosen = criteria(stored.criteria, threshold, min_area)
        asked = chosen.model_dump() | {
            "probability": Source.of(path).fingerprint(),
            "pixel_size": stored.grid.stated_pixel_size,
        }
        with ResultFolder(folder, [path]).claimed() as result:
            summary = result.finished(asked, files, overwrite)
            skipped = summary is not None
            if summary is None:
                landslides = Landslides.find(stored, chosen, threads)
                mask, polygons = (result.stage / file for file in files)
                write_products(landslides, mask, polygons, None, threads, progress)
                summary = {"name": path.stem, "working_pixel_size_m": None, "warnings": []}
                summary |= stored.record.get("origin", {}) | totals(landslides, chosen)
                warnings = [text for text in summary["warnings"] if text != NO_PIXEL_SIZE]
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
