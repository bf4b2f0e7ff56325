"""Landslide4Sense's HDF5 files, whose arrays GDAL would read with rows taken for bands."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from landslip.errors import SceneError

HDF5_SUFFIXES = (".h5", ".hdf5")

PIXEL_SIZE_TAG = "LANDSLIP_PIXEL_SIZE"
"""Metres, where the kind of file says what no georeferencing does."""

MAX_BYTES = 256 << 20

_SHAPE = (128, 128, 14)
_BANDS = "B01 B02 B03 B04 B05 B06 B07 B08 B09 B10 B11 B12 slope elevation".split()


def open_chip(path: Path) -> Any:
    """The file's `img` or `mask`, (rows, columns[, bands]), as a dataset in memory. Else None."""
    import h5py

    with h5py.File(path) as file:
        stored = file.get("img", file.get("mask"))
        if not isinstance(stored, h5py.Dataset) or stored.ndim not in (2, 3):
            return None
        if not 0 < stored.nbytes <= MAX_BYTES or stored.dtype.kind not in "buif":
            raise SceneError(
                f"{path} holds {stored.nbytes:,} bytes of {stored.dtype}. An HDF5 image must be "
                f"numbers, of at most {MAX_BYTES:,} bytes. Save it as a GeoTIFF."
            )
        values = np.atleast_3d(stored[()])
    kind = {"b": "uint8", "f": "float32"}.get(values.dtype.kind, values.dtype.name)
    height, width, count = values.shape
    dataset = rasterio.open("", "w+", "MEM", width, height, count, dtype=kind)
    dataset.write(np.moveaxis(values, 2, 0).astype(kind, order="C"))
    if values.shape == _SHAPE:
        dataset.descriptions = _BANDS
        dataset.update_tags(**{PIXEL_SIZE_TAG: 10})
    return dataset
