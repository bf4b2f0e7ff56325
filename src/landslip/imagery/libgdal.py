"""The few calls into GDAL that rasterio 1.4 does not wrap."""

import ctypes
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import rasterio
from rasterio import _err


@cache
def library() -> Any:
    """rasterio's own GDAL, or None. On Windows its modules do not pass on that library's names."""
    package = Path(rasterio.__file__).parent
    for file in _err.__file__, *package.with_suffix(".libs").glob("gdal*.dll"), "gdal":
        with suppress(OSError, AttributeError):
            gdal = ctypes.CDLL(str(file))
            for function in gdal.GDALOpenEx, gdal.GDALGetFileList, gdal.GDALGetRasterBand:
                function.restype = ctypes.c_void_p
            return gdal
    return None


def clear_network_cache() -> None:
    if gdal := library():
        gdal.VSICurlClearCache()


def set_for_path(prefix: str, key: str, value: str) -> None:
    """An option for the files whose names begin so, on every thread."""
    if gdal := library():
        gdal.VSISetPathSpecificOption(prefix.encode(), key.encode(), value.encode())


def prefetch_whole(name: str) -> None:
    """Bring a small file into GDAL's cache. It reports an error if less comes than there is."""
    if gdal := library():
        content, any_size = ctypes.c_void_p(), ctypes.c_int64(-1)
        if gdal.VSIIngestFile(None, name.encode(), ctypes.byref(content), None, any_size):
            gdal.VSIFree(content)


def prefetch(name: str) -> None:
    """Bring a raster's headers and sidecars into GDAL's cache.

    rasterio holds the GIL while it asks for them, which would stop all threads at each request.
    """
    gdal, raster = library(), 2
    if gdal and (handle := gdal.GDALOpenEx(name.encode(), raster, None, None, None)):
        dataset = ctypes.c_void_p(handle)
        gdal.CSLDestroy(ctypes.c_void_p(gdal.GDALGetFileList(dataset)))
        if gdal.GDALGetRasterCount(dataset):
            band = ctypes.c_void_p(gdal.GDALGetRasterBand(dataset, 1))
            gdal.GDALGetOverviewCount(band)
            gdal.GDALGetMaskFlags(band)
        gdal.GDALClose(dataset)
