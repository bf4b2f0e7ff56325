"""Writing a COG with the overviews that Landslip makes, and with GDAL's own.

python benchmarks/overviews.py PROBABILITY.tif
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from landslip.imagery.raster import gdal_settings
from landslip.inventory import cog
from landslip.inventory.rasters import ProbabilityFile, write_probability

with gdal_settings(), tempfile.TemporaryDirectory() as folder:
    stored = ProbabilityFile(Path(sys.argv[1]))
    tiles = [(box, stored.read(box)) for box in stored.grid.box.tiles()]
    for name, levels in [("Landslip's", cog._levels), ("GDAL's", lambda grid: 1)] * 2:
        with patch.object(cog, "_levels", levels):
            began = time.perf_counter()
            write_probability(Path(folder, "cog.tif"), stored.grid, tiles, {}, 2)
        print(f"{name}: {time.perf_counter() - began:.2f} s")
