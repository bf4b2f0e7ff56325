"""Opening rasters through GDAL, with errors that name the file."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import rasterio
from rasterio.errors import NotGeoreferencedWarning

from landslip.errors import SceneError
from landslip.imagery.archives import gdal_name, is_archive, members, on_disk
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.hdf5 import HDF5_SUFFIXES, PIXEL_SIZE_TAG, open_chip
from landslip.imagery.urls import (
    address_of,
    is_in_memory,
    is_remote,
    is_virtual,
    shown,
    without_tokens,
)
from landslip.imagery.vsicurl import GDAL_ERRORS, persistently, prepare, strictly

T = TypeVar("T")

Dataset = Any
"""An open rasterio dataset; rasterio has no type information."""


REMOTE_DRIVERS = "GTiff", "JP2", "JPEG", "PNG", "VRT"
"""Those that report a failed read. ENVI's and ERDAS's carry on with what they have."""


def gdal_options() -> AbstractContextManager[Any]:
    """GDAL's settings, which a thread must take for itself unless the main one has."""
    return rasterio.Env(
        GDAL_CACHEMAX=96 << 20,  # bytes; the default is 5 % of memory
        GDAL_ERROR_ON_LIBJPEG_WARNING=True,  # else a cut-off JPEG ends in grey
    )


@contextmanager
def gdal_settings() -> Iterator[None]:
    """The GDAL environment for a whole operation, and for the threads that it starts."""
    with gdal_options(), warnings.catch_warnings():
        # Landslip works in pixels on plain images, and says so itself.
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        warnings.filterwarnings("ignore", "'crs' was not provided")
        yield


def open_raster(path: Path, **options: Any) -> Dataset:
    if is_remote(path):
        return _open_remote(path, options)
    if is_in_memory(path) and not Path(address_of(path)).exists():
        raise SceneError(
            f"{path.name} was given in memory, and is not here. Give it again, or as a file."
        )
    try:
        if not is_virtual(path):
            on_disk(path).stat()
        chip = open_chip(path) if path.suffix.lower() in HDF5_SUFFIXES else None
        return _upright(path, options) if chip is None else chip
    except FileNotFoundError as error:
        raise SceneError(f"{path} does not exist. Check the name and the folder.") from error
    except UnicodeError as error:
        raise SceneError(f"{path!a} has a name that is not UTF-8. Rename it.") from error
    except OSError as error:
        if os.path.isdir(path):  # noqa: PTH112 (pathlib raises where it may not look)
            raise SceneError(f"{path} holds no raster that can be read.") from error
        if is_archive(path):
            raise SceneError(
                f"{path} holds no raster among its {len(members(path))} files."
            ) from error
        raise SceneError(
            f"{path} cannot be opened as a raster ({error}). "
            "Give a complete GeoTIFF, JPEG 2000, PNG, JPEG, VRT or other file that GDAL reads."
        ) from error


def _upright(path: Path, options: dict[str, Any]) -> Dataset:
    dataset = rasterio.open(gdal_name(path), **options)
    if _is_turned(dataset):
        dataset.close()
        return rasterio.open(gdal_name(path), apply_orientation="YES", **options)
    return dataset


def _open_remote(path: Path, options: dict[str, Any]) -> Dataset:
    def opened() -> Dataset:
        prepare(path)
        dataset = _upright(path, options)
        # GDAL fetches these when they are first asked for, and that is not to happen unwatched.
        strictly(lambda: (dataset.mask_flag_enums, dataset.count and dataset.overviews(1)))
        return dataset

    if path.suffix.lower() not in HDF5_SUFFIXES:
        dataset = persistently(opened, [path])
        if dataset.driver.startswith(REMOTE_DRIVERS):
            return dataset
        dataset.close()
    raise SceneError(
        f"{shown(path)} is in a format that is not read from a server. "
        "Download it, and give the file."
    )


def _is_turned(dataset: Dataset) -> bool:
    """Whether a photograph is stored on its side. A GIS ignores that in one that is on the map."""
    plain = dataset.driver == "JPEG" and dataset.transform.is_identity
    return plain and dataset.tags().get("EXIF_Orientation", "1") != "1"


def grid_of(dataset: Dataset, pixel_size: float | None = None) -> Grid:
    """A dataset's grid. A CRS with no transform places nothing, so it is dropped."""
    crs = dataset.crs if dataset.crs and not dataset.transform.is_identity else None
    if pixel_size is None and dataset.driver == "MEM":
        pixel_size = float(dataset.tags().get(PIXEL_SIZE_TAG, 0)) or None
    return Grid(dataset.shape, dataset.transform, crs, pixel_size)


def unwritten(dataset: Dataset, box: Box) -> bool:
    """Whether a sparse GeoTIFF stores nothing in a box."""
    rows, columns = dataset.block_shapes[0]
    return dataset.driver == "GTiff" and not any(
        dataset.get_tag_item(f"BLOCK_OFFSET_{across}_{down}", "TIFF", band)
        for down in range(box.top // rows, -(-box.bottom // rows))
        for across in range(box.left // columns, -(-box.right // columns))
        for band in dataset.indexes
    )


class Handles:
    """Open copies of one raster, lent to one thread at a time, as GDAL requires."""

    def __init__(
        self, path: Path, opener: Callable[[], Dataset] | None = None, files: Sequence[Path] = ()
    ) -> None:
        self.path = path
        self._opener, self._files = opener, files or [path]
        self._idle: SimpleQueue[Dataset] = SimpleQueue()

    def use(self, work: Callable[[Dataset], T]) -> T:
        """Do some reading. If the raster is remote, that may take several attempts."""

        def attempt() -> T:
            dataset = self._take()
            try:
                result = work(dataset)
            except BaseException:
                dataset.close()
                raise
            self._idle.put(dataset)
            return result

        if any(map(is_remote, self._files)):
            return persistently(attempt, self._files)
        try:
            return attempt()
        except GDAL_ERRORS as error:
            damaged = self._damaged(error)
        raise damaged  # with no context, since a VRT's sources may be URLs with tokens

    @contextmanager
    def borrow(self) -> Iterator[Dataset]:
        """Lend a local dataset, and turn a failure to read it into an error that names the file."""
        dataset = self._take()
        try:
            yield dataset
        except GDAL_ERRORS as error:
            raise self._damaged(error) from None
        finally:
            self._idle.put(dataset)

    def _take(self) -> Dataset:
        try:
            return self._idle.get_nowait()
        except Empty:
            pass
        return self._opener() if self._opener else open_raster(self.path)

    def _damaged(self, error: Exception) -> SceneError:
        cause = without_tokens(str(error.__cause__ or error))
        return SceneError(
            f"{self.path} is damaged or cut short ({cause}). Copy or download it again."
        )

    def close(self) -> None:
        """Close the files. They open again when next borrowed."""
        while not self._idle.empty():
            self._idle.get().close()
