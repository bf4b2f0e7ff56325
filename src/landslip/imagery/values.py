"""A scene's stored values, and which of them the file declares to be data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags

from landslip.imagery.box import Box, Shape
from landslip.imagery.packing import AS_NAME
from landslip.imagery.raster import Dataset

PATCH, PATCHES_A_SIDE = 96, 10
OPAQUE_SHARE = 0.4
"""Of the pixels that are not transparent. The rest may be a feathered edge."""


class Values(NamedTuple):
    """Bands (bands, rows, columns) in the file's own type, and where they are data."""

    bands: NDArray[Any]
    valid: NDArray[np.bool_]


def patches(dataset: Dataset, box: Box) -> list[Box]:
    """Boxes spread evenly over a box: a sample that costs the same at any size.

    A remote file's come last first, since GDAL fetches far ahead of tiles that are read in order.
    """

    def spans(length: int) -> list[tuple[int, int]]:
        if length <= PATCH * PATCHES_A_SIDE:
            return [(0, length)]
        starts = np.linspace(0, length - PATCH, PATCHES_A_SIDE).astype(int).tolist()
        return [(start, start + PATCH) for start in starts]

    rows, columns = map(spans, box.shape)
    boxes = [Box(t, left, b, r).moved(box.top, box.left) for t, b in rows for left, r in columns]
    backwards = (
        bool(re.search("/vsi(curl|s3|gs|az)/", dataset.name)) and dataset.block_shapes[0][0] > 1
    )
    return boxes[::-1] if backwards else boxes


def shrunk(shape: Shape, longest: int) -> Shape:
    """`shape` in proportion, with no side above `longest`."""
    factor = min(1, longest / max(shape))
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


def find_alpha(dataset: Dataset, probed: Box | None = None) -> int | None:
    """The number of the alpha band.

    GDAL tags the fourth band of any plain 8-bit file as alpha, near-infrared included, so the
    tag counts only for a band that is mostly transparent or opaque.
    """
    probed = probed or Box.of(dataset.shape)
    for band, colour in enumerate(dataset.colorinterp, 1):
        if colour == ColorInterp.alpha:
            parts = [
                dataset.read(band, window=box.window).ravel() for box in patches(dataset, probed)
            ]
            sample = np.concatenate(parts)
            if not sample.any():  # the patches fell between the scene's islands of data
                shape = shrunk(probed.shape, 2048)
                sample = dataset.read(band, window=probed.window, out_shape=shape).ravel()
            seen = sample[sample != 0]
            if not seen.size or np.mean(seen == seen.max()) >= OPAQUE_SHARE:
                return band
    return None


def has_mask(dataset: Dataset, band: int) -> bool:
    """Whether there is an internal or external mask, as distinct from alpha or a nodata value."""
    flags = dataset.mask_flag_enums[band - 1]
    return MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags


@dataclass(frozen=True)
class ValueReader:
    """Reads chosen bands, and settles nodata values, NaN, alpha and masks into one validity."""

    bands: tuple[int, ...]
    nodata: tuple[float | None, ...]
    alpha: int | None
    masked: bool
    dtype: Annotated[np.dtype[Any], AS_NAME]

    @classmethod
    def of(
        cls, dataset: Dataset, bands: Sequence[int], alpha: int | None, nodata: float | None
    ) -> "ValueReader":
        return cls(
            bands=tuple(bands),
            nodata=tuple(dataset.nodatavals[b - 1] if nodata is None else nodata for b in bands),
            alpha=None if alpha in bands else alpha,
            masked=has_mask(dataset, bands[0]),
            dtype=np.result_type(*(dataset.dtypes[band - 1] for band in bands)),
        )

    @property
    def marks(self) -> list[str]:
        """The ways in which this file can mark no data, in words."""
        stated = sorted({f"value {v:g}" for v in self.nodata if v is not None and not np.isnan(v)})
        others = {"NaN": self.dtype.kind == "f", "alpha": self.alpha, "mask": self.masked}
        return stated + [name for name, present in others.items() if present]

    def read(self, dataset: Dataset, box: Box, shape: Shape | None = None) -> Values:
        """Read a box, decimated to `shape` if one is given."""
        where = {"window": box.window, "out_shape": shape or box.shape}
        if len({dataset.dtypes[band - 1] for band in self.bands}) == 1:
            bands = dataset.read(self.bands, **where)
        else:
            bands = np.stack([dataset.read(band, **where) for band in self.bands])
        valid = ~self._is_nodata(bands)
        if self.dtype.kind == "f":
            valid &= np.isfinite(bands).all(axis=0)
        if self.alpha:
            valid &= dataset.read(self.alpha, **where) > 0
        if self.masked:
            valid &= dataset.read_masks(self.bands[0], **where) > 0
        return Values(bands, valid)

    def _is_nodata(self, bands: NDArray[Any]) -> NDArray[np.bool_]:
        with np.errstate(over="ignore"):  # a tag may lie outside the band's type
            hits = [
                band == (int(value) if float(value).is_integer() and abs(value) < 2**53 else value)
                for band, value in zip(bands, self.nodata, strict=True)
                if value is not None
            ]
        if not hits:
            return np.zeros(bands.shape[1:], bool)
        # Real shadow reaches 0 in one band, and a real scar 255: there it takes all bands.
        ordinary = self.dtype == np.uint8 or 0 in self.nodata
        return np.logical_and.reduce(hits) if ordinary else np.logical_or.reduce(hits)
