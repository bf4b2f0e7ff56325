"""`probability.tif` and `mask.tif`: writing them as Cloud Optimized GeoTIFFs, and reading back."""

import errno
import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.shutil
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError

from landslip.detection.probability import NO_DATA
from landslip.errors import SceneError
from landslip.files import replacing
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.limits import check_dataset, check_grid
from landslip.imagery.raster import Handles, grid_of

TAG = "LANDSLIP"
"""Holds, as JSON, the criteria, the stated pixel size, and how the probability was made."""

MASK_COLOURS = {0: (0, 0, 0, 0), 1: (230, 57, 43, 255), NO_DATA: (0, 0, 0, 0)}

Tiles = Iterable[tuple[Box, NDArray[np.uint8]]]


def write_probability(
    path: Path, grid: Grid, tiles: Tiles, record: Mapping[str, Any], workers: int
) -> None:
    _write_cog(path, grid, tiles, workers, tags={TAG: json.dumps(record)})


def write_mask(path: Path, grid: Grid, tiles: Tiles, workers: int) -> None:
    _write_cog(path, grid, tiles, workers, colours=MASK_COLOURS)


def _write_cog(
    path: Path,
    grid: Grid,
    tiles: Tiles,
    workers: int,
    tags: Mapping[str, str] | None = None,
    colours: Mapping[int, tuple[int, ...]] | None = None,
) -> None:
    """GDAL makes a COG only as a copy, so the tiles go into a quickly compressed draft first."""
    draft = path.absolute().with_name(f".{path.stem}.draft")
    profile = {"height": grid.shape[0], "width": grid.shape[1], "count": 1, "dtype": "uint8"}
    if grid.placed:
        profile |= {"crs": grid.crs, "transform": grid.transform}
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "bigtiff": "IF_SAFER"}
    packing = {"compress": "zstd", "zstd_level": 1, "sparse_ok": True, "nodata": NO_DATA}
    checksums = {}
    try:
        with rasterio.open(draft, "w", driver="GTiff", **profile, **layout, **packing) as file:
            file.update_tags(**(tags or {}))
            if colours:
                file.write_colormap(1, colours)
            for box, values in tiles:
                file.write(values, 1, window=box.window)
                checksums[box] = zlib.crc32(values.data)
        with replacing(path.absolute()) as partial:
            with rasterio.open(draft) as file:
                rasterio.shutil.copy(
                    file,
                    partial,
                    driver="COG",
                    compress="deflate",
                    level=1,
                    bigtiff="IF_SAFER",
                    resampling="nearest",
                    num_threads=workers,
                )
            # On a full disk GDAL can close a file in silence, and lost tiles read as no data.
            with rasterio.open(partial) as file:
                for box, checksum in checksums.items():
                    if zlib.crc32(file.read(1, window=box.window)) != checksum:
                        raise RasterioError("it does not read back as written")
    except (RasterioError, CPLE_BaseError) as error:
        cause = error.__cause__ or error
        raise OSError(errno.EIO, f"{path.name} failed ({cause}); the disk may be full") from error
    finally:
        draft.unlink(missing_ok=True)


class ProbabilityFile:
    """A stored probability: Landslip's own, or any band of uint8 percents or of floats to 1."""

    def __init__(self, path: Path, pixel_size: float | None = None) -> None:
        self.path = path
        self._handles = Handles(path)
        with self._handles.borrow() as dataset:
            check_dataset(dataset, path)
            self.record: dict[str, Any] = json.loads(dataset.tags().get(TAG, "{}"))
            self.grid = grid_of(dataset, pixel_size or self.record.get("pixel_size"))
            check_grid(self.grid, path)
            self._nodata = dataset.nodata
            numeric = dataset.dtypes[0] in ("uint8", "float32", "float64")
            if dataset.count != 1 or not numeric or dataset.colorinterp[0] == ColorInterp.palette:
                raise self._not_probability()
            foreign_percents = not self.record and dataset.dtypes[0] == "uint8"
        if foreign_percents and self._is_binary():
            raise self._not_probability()

    @property
    def criteria(self) -> tuple[float, float]:
        """The threshold and the minimum area that `detect` used, else a half and none."""
        return self.record.get("threshold", 0.5), self.record.get("min_area", 0)

    def read(self, box: Box) -> NDArray[np.uint8]:
        with self._handles.borrow() as dataset:
            values = dataset.read(1, window=box.window)
        if self.record and values.dtype == np.uint8:
            return values
        valid = np.isfinite(values)
        if self._nodata:  # a probability of zero is data, whatever the tag says
            valid &= values != self._nodata
        percent = np.where(valid, values, 0) * (1 if values.dtype == np.uint8 else 100)
        if percent.min() < 0 or percent.max() > 100:
            raise self._not_probability()
        return np.where(valid, np.rint(percent), NO_DATA).astype(np.uint8)

    def close(self) -> None:
        self._handles.close()

    def _is_binary(self) -> bool:
        """A mask of 0 and 1 would pass for percents, and show no landslide."""
        highest = 0
        for box in self.grid.box.tiles():
            percent = self.read(box)
            highest = max(highest, percent.max(where=percent != NO_DATA, initial=0))
            if highest > 1:
                break
        return highest == 1

    def _not_probability(self) -> SceneError:
        return SceneError(
            f"{self.path} is not a probability: one band of percents from 0 to 100 with a nodata "
            "tag for anything else, or of floats from 0 to 1. Give the probability.tif of a result."
        )
