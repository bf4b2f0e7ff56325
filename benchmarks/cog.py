"""Why Landslip writes its rasters' tiles itself: its writer beside GDAL's COG driver.

python benchmarks/cog.py probability.tif
"""

import sys
import tempfile
import time
from pathlib import Path

import rasterio.shutil

from landslip.imagery.raster import gdal_settings
from landslip.inventory.rasters import ProbabilityFile
from landslip.pipeline.saving import save
from landslip.progress import silent

with gdal_settings(), tempfile.TemporaryDirectory() as folder:
    stored, began = ProbabilityFile(Path(sys.argv[1])), time.perf_counter()
    save(
        Path(folder, "a.tif"),
        stored.grid,
        lambda box: None if stored.blank(box) else stored.read(box),
        {},
        2,
        silent,
    )
    ours, began = time.perf_counter() - began, time.perf_counter()
    options = {"compress": "deflate", "level": 1, "resampling": "nearest", "num_threads": 2}
    rasterio.shutil.copy(
        sys.argv[1],
        Path(folder, "b.tif"),
        driver="COG",
        overviews="ignore_existing",
        sparse_ok=True,
        **options,
    )
    print(f"Landslip: {ours:.1f} s. GDAL: {time.perf_counter() - began:.1f} s.")
