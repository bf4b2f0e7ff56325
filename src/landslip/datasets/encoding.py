"""Which values of a mask mean landslide. Decided once for all the masks of a folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp

from landslip.errors import DatasetError
from landslip.imagery.box import Box
from landslip.imagery.limits import check_size
from landslip.imagery.raster import Dataset, Handles, open_raster

MANY_VALUES = 8
"""A mask with more values than this has soft edges, from JPEG or from resizing, or is no mask."""


@dataclass(frozen=True)
class MaskFormat:
    """How one file stores its values. A colour is packed into one value; a grey is itself."""

    colours: tuple[int, ...]
    alpha: int | None
    nodata: float | None
    palette: NDArray[np.uint8] | None

    @classmethod
    def of(cls, dataset: Dataset, path: Path, landslide: float | None = None) -> "MaskFormat":
        """A stated value for `landslide` overrules a nodata tag."""
        check_size(dataset, path)
        alpha = dataset.count - 1 if dataset.colorinterp[-1] == ColorInterp.alpha else None
        colours = tuple(band for band in range(dataset.count) if band != alpha)
        if len(colours) != 1 and (len(colours), dataset.dtypes[0]) != (3, "uint8"):
            raise DatasetError(
                f"{path} has {dataset.count} bands. A mask has one, or is in colour."
            )
        palette = None
        if dataset.colorinterp[0] == ColorInterp.palette:
            table = np.array(list(dataset.colormap(1).values()), np.uint8)
            # Indices are classes, unless an image optimiser has moved black away from the first.
            if table[0, :3].any() and table[0, 3] and not table[1, :3].any():
                palette = table
        # Rasterising tools tag the background as no data, which would hide every false alarm.
        return cls(
            colours, alpha, None if dataset.nodata in (0, landslide) else dataset.nodata, palette
        )

    def values(self, bands: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """One value for each pixel, and whether it is data."""
        valid = np.ones(bands.shape[1:], bool)
        planes = bands[list(self.colours)]
        if self.nodata is not None:
            valid &= (planes != self.nodata).any(axis=0)
        if planes.dtype.kind == "f":
            valid &= np.isfinite(planes[0])
        if self.palette is not None:
            planes = np.moveaxis(self.palette[planes[0], :3], -1, 0)
        values = planes[0]
        if (planes[1:] != values).any():
            red, green, blue = planes.astype(np.int32)
            values = np.where(
                (red == green) & (green == blue), red, _COLOUR | _pack(red, green, blue)
            )
        if self.alpha is not None:  # a scar painted on a transparent layer
            values = np.where(bands[self.alpha] > 0, values, 0)
        return values, valid


_COLOUR = 1 << 24
_UNKNOWN, _TRANSPARENT = -np.inf, np.inf
"""Keys of a histogram that are no value of any pixel."""


def _pack(red: Any, green: Any, blue: Any) -> Any:
    return red << 16 | green << 8 | blue


def value_of(given: float | Sequence[int]) -> float:
    """A number, or a colour as red, green and blue, as `MaskFormat.values` gives it."""
    if not isinstance(given, Sequence):
        return given
    return given[0] if len(set(given)) == 1 else _COLOUR | _pack(*given)


def _brightness(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "f" or values.max(initial=0) < _COLOUR:
        return values
    return np.maximum.reduce([values >> 16 & 255, values >> 8 & 255, values & 255])


def _spelt(value: float) -> str:
    if value < _COLOUR:
        return f"{value:g}"
    return f"[{int(value) >> 16 & 255}, {int(value) >> 8 & 255}, {int(value) & 255}]"


@dataclass(frozen=True)
class LabelEncoding:
    """Landslide is the value `exactly`, or else anything brighter than `above`.

    Among polygons, it is the rows that meet `where`.
    """

    above: float = 0
    exactly: float | None = None
    ignore: float | None = None
    where: str | None = None

    def landslide(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        if self.exactly is not None:
            return values == self.exactly
        return _brightness(values) > self.above if self.above else values != 0


def decide_encoding(
    masks: Sequence[Path], landslide: float | None = None, ignore: float | None = None
) -> LabelEncoding:
    """Look through masks for the value that means landslide, unless the user has stated it."""
    pixels: Counter[float] = Counter()
    seen_in: dict[float, Path] = {}
    for path in masks:
        for value, count in (+_histogram(path, landslide)).items():
            if value != ignore:
                pixels[value] += count
                seen_in.setdefault(value, path)
    unknown, clear = (pixels.pop(key, 0) for key in (_UNKNOWN, _TRANSPARENT))
    marks = sorted(set(pixels) - {0})
    listed = "; ".join(f"{_spelt(mark)} in {seen_in[mark]}" for mark in marks[:3])
    if landslide is not None:
        if marks and landslide not in pixels:
            raise DatasetError(f"No mask has the landslide value {_spelt(landslide)}: {listed}.")
        return LabelEncoding(exactly=landslide, ignore=ignore)
    if marks and unknown and not pixels[0]:
        raise DatasetError(
            f"{seen_in[marks[0]]} has no background, only landslide and no data, so no false "
            "alarm could be counted. Make its background 0, as with gdal_rasterize -init 0."
        )
    if not marks and unknown and ignore is None:
        _refuse_hidden_landslides(seen_in[_UNKNOWN])
    if not marks and 0 < clear < pixels[0]:
        raise DatasetError(
            f"{seen_in[_TRANSPARENT]} is black on transparent, and black means background. "
            "Paint the landslides in another colour."
        )
    if len(marks) <= 1 and all(mark > 0 for mark in marks):
        return LabelEncoding(ignore=ignore)

    if len(marks) > MANY_VALUES and all(isinstance(mark, int) for mark in marks):
        brightness = _brightness(np.array(list(pixels)))
        counts = np.array(list(pixels.values()))
        share = brightness / brightness.max()
        dark, bright = counts[share < 0.15].sum(), counts[share > 0.7].sum()
        if dark + bright >= 0.85 * counts.sum() and bright >= counts.sum() - dark - bright:
            return LabelEncoding(above=float(brightness.max()) / 2, ignore=ignore)
    raise DatasetError(
        f"It is not clear what means landslide: beside 0 there are {len(marks)} values ({listed}). "
        "State landslide_value, or the ignore_value that means no data, in dataset.toml, "
        "or as --landslide-value or --ignore-value. A probability needs --threshold."
    )


def _refuse_hidden_landslides(path: Path) -> None:
    """In masks that mark nothing, a nodata value may be the one that was meant for landslide."""
    with open_raster(path) as dataset:
        value, paletted = dataset.nodata, dataset.colorinterp[0] == ColorInterp.palette
        # A colour for 1, as in Landslip's own masks, says that landslide would have been 1.
        if value not in (1, 255) or (paletted and len(set(dataset.colormap(1)[1][:3])) > 1):
            return
    raise DatasetError(
        f"{path} holds only 0 and {value:g}, and tags {value:g} as no data, so it marks no "
        f"landslide. If {value:g} is landslide, remove the tag, or for a reference give "
        f"--landslide-value {value:g}. If it is no data, give --ignore-value {value:g}."
    )


def _histogram(path: Path, landslide: float | None) -> Counter[float]:
    counts: Counter[float] = Counter()
    handles = Handles(path)
    with handles.borrow() as dataset:
        form = MaskFormat.of(dataset, path, landslide)
        for box in Box.of(dataset.shape).tiles((max(1, (1 << 22) // dataset.width), dataset.width)):
            bands = dataset.read(window=box.window)
            values, valid = form.values(bands)
            counts[_UNKNOWN] += valid.size - int(np.count_nonzero(valid))
            if form.alpha is not None:
                counts[_TRANSPARENT] += int(np.sum(bands[form.alpha] == 0))
            marked = values[valid & (values != 0)]
            counts[0] += int(np.count_nonzero(valid)) - marked.size
            if marked.size and marked.min() == marked.max():
                counts[marked[0].item()] += marked.size
            else:
                found, times = np.unique(marked.round(3), return_counts=True)
                counts.update(dict(zip(found.tolist(), times.tolist(), strict=True)))
    handles.close()
    return counts
