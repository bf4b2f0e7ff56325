"""A result at a glance, for a notebook: one picture and a few figures, with no script."""

import io
from contextlib import closing
from pathlib import Path

import numpy as np
import PIL.Image

from landslip.detection.probability import NO_DATA
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import GREY
from landslip.imagery.values import shrunk
from landslip.inventory import style
from landslip.inventory.contents import FILES
from landslip.inventory.rasters import MaskFile
from landslip.inventory.result import Result, open_result
from landslip.report.pages import inline_picture, rendered
from landslip.report.scene import kept_thumbnail

SIDE = 900


def glance(folder: Path) -> str:
    with gdal_settings(), open_result(folder) as result:
        picture = _picture(result)
    return rendered("glance.html", summary=result.summary, picture=picture, folder=folder)


def _picture(result: Result) -> str:
    grid, mask = result.grid, result.folder / FILES["mask"]
    shape, upright = shrunk(grid.shape, SIDE), slice(None, None, -1 if grid.south_up else 1)
    with closing(MaskFile(mask)) if mask.exists() else closing(result.probability) as raster:
        percent = raster.read(grid.box, shape)[upright]
    pixels = np.full((*shape, 3), 240.0)
    if kept := kept_thumbnail(result.folder):
        pixels[:] = PIL.Image.open(io.BytesIO(kept)).resize(shape[::-1])
    marked = (percent >= 100 * result.summary["threshold"]) & (percent != NO_DATA)
    for where, colour in ((marked, style.NEW), (percent == NO_DATA, (GREY,) * 3)):
        pixels[where] += 0.6 * (colour - pixels[where])
    return inline_picture(pixels.astype(np.uint8))
