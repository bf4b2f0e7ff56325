"""Reference landslides, from a raster or from polygons, read by box on an image's grid."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from landslip.datasets.encoding import LabelEncoding, MaskFormat
from landslip.errors import DatasetError
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.overlay import PolygonOverlay, RasterOverlay, is_vector
from landslip.imagery.raster import open_raster
from landslip.imagery.vector_paths import LAYER as LAYER


class ElsewhereError(DatasetError):
    """Labels lie wholly outside an image."""


class Mask(NamedTuple):
    """Where there is landslide, and where anything is known. The first lies within the second."""

    landslide: NDArray[np.bool_]
    valid: NDArray[np.bool_]


class Labels(Protocol):
    def read(self, box: Box) -> Mask: ...

    def close(self) -> None: ...


class RasterLabels:
    def __init__(self, path: Path, grid: Grid, encoding: LabelEncoding) -> None:
        with open_raster(path) as dataset:
            self._format = MaskFormat.of(dataset, path, encoding.exactly)
        self._overlay = RasterOverlay(path, grid)
        self._encoding = encoding
        if not self._overlay.touches(grid.box):
            raise _elsewhere(path)

    def read(self, box: Box) -> Mask:
        bands, reached = self._overlay.read(box)
        values, valid = self._format.values(bands)
        valid &= reached
        if self._encoding.ignore is not None:
            valid &= values != self._encoding.ignore
        return Mask(self._encoding.landslide(values) & valid, valid)

    def close(self) -> None:
        self._overlay.close()


class PolygonLabels:
    def __init__(self, path: Path, grid: Grid, where: str | None) -> None:
        self._overlay = PolygonOverlay.open(path, grid, where=where)
        if not self._overlay.empty and not self._overlay.touches(grid.box):
            raise _elsewhere(path)

    def read(self, box: Box) -> Mask:
        return Mask(self._overlay.read(box), np.ones(box.shape, bool))

    def close(self) -> None:
        """The polygons are in memory, and no file is open."""


class NoLandslide:
    def read(self, box: Box) -> Mask:
        return Mask(np.zeros(box.shape, bool), np.ones(box.shape, bool))

    def close(self) -> None:
        """There is no file."""


def open_labels(path: Path | None, grid: Grid, encoding: LabelEncoding) -> Labels:
    if path is None:
        return NoLandslide()
    if is_vector(path):
        return PolygonLabels(path, grid, encoding.where)
    return RasterLabels(path, grid, encoding)


def _elsewhere(path: Path) -> ElsewhereError:
    return ElsewhereError(
        f"{path} lies wholly outside the image that it is to be laid over. "
        "Check that it is the right file and has the right CRS."
    )
