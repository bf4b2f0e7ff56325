"""Which stored values mean black and white: decided once for a scene, never for a tile."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.errors import SceneError
from landslip.imagery.bands import BandSpec
from landslip.imagery.raster import Dataset

FULL_SCALES = {
    **dict.fromkeys([1, 100, 255, 10_000, 32_767, 65_535], 0.6),
    **dict.fromkeys([1023, 2047, 4095, 16_383], 0.8),  # bright reflectance lies just below these
}
"""The values of white that are in use, and the share of each that a scene must reach to mean it."""

DARK_QUARTER_AT_MOST = 80 / 255
"""The cap on gain. In a scene of plain forest the brightest trees must not become white."""

MIDDLE_AT_LEAST = 40 / 255
"""The floor on gain. Cloud and snow must not push the ground into black."""

KNOWN_OFFSETS = (0.1, 1000.0, 5000.0, 7273.0)
"""Zero reflectance in Sentinel-2 since 2022 (as floats too), and in Landsat's levels 1 and 2."""

DIMMEST_MIDDLE = 22 / 255
"""A scene may be this dark on a scale that it states, or that its brightest pixels point to."""


@dataclass(frozen=True)
class Scaling:
    """Per band, the stored values that become 0 and 255, and how they were found."""

    black: tuple[float, ...]
    white: tuple[float, ...]
    basis: str

    @classmethod
    def uniform(cls, black: float, white: float, bands: int, basis: str) -> "Scaling":
        return cls((float(black),) * bands, (float(white),) * bands, basis)

    def apply(self, bands: NDArray[Any]) -> NDArray[np.uint8]:
        if bands.dtype == np.uint8 and set(self.black) == {0} and set(self.white) == {255}:
            return bands
        pixels = np.empty(bands.shape, np.uint8)
        for band, into, black, white in zip(bands, pixels, self.black, self.white, strict=True):
            with np.errstate(invalid="ignore", over="ignore"):  # no data is blanked afterwards
                scaled = np.subtract(band, black, dtype=np.float32)
                scaled *= 255 / (white - black)
                scaled += 0.5
                into[:] = scaled.clip(0, 255, out=scaled)
        return pixels


def with_ranges(optical: Scaling, band_spec: BandSpec, sample: NDArray[Any], path: Path) -> Scaling:
    """Scaling for all of a model's bands, from that of those which have no fixed range."""
    names, ranges = band_spec.names, band_spec.ranges
    others = zip(optical.black, optical.white, strict=True)
    black, white = zip(*(ranges.get(name) or next(others) for name in names), strict=True)
    for name, (low, high) in ranges.items() if sample.size else ():
        middle = float(np.median(sample[names.index(name)]))
        if not low - 5 * (high - low) <= middle <= high + 5 * (high - low):
            raise SceneError(
                f"{path} has values near {middle:g} in {name}, where the model was trained on "
                f"{low:g} to {high:g}. Check that this is the right band, in the same unit."
            )
    return Scaling(black, white, optical.basis)


def decide_scaling(dataset: Dataset, bands: Sequence[int], stored: NDArray[Any]) -> Scaling:
    """Scaling from what the file states, and otherwise from a sample (bands, n) of its data."""
    count = len(bands)
    bits = int(dataset.tags(bands[0], "IMAGE_STRUCTURE").get("NBITS", 0))
    if all(dataset.dtypes[band - 1] == "uint8" for band in bands):
        return Scaling.uniform(0, 2 ** (bits or 8) - 1, count, "bit depth")
    if not stored.size:
        return Scaling.uniform(0, 255, count, "no data to scale")

    scales = np.array([dataset.scales[band - 1] or 1 for band in bands])
    offsets = np.array([dataset.offsets[band - 1] for band in bands])
    values = stored * scales[:, None] + offsets[:, None]
    basis = "values"
    if (scales != 1).any() or offsets.any():
        basis = "scale, offset and values"
    elif stored.dtype.kind in "iu":
        if bits and _middle(values) >= DIMMEST_MIDDLE * 2**bits:
            return Scaling.uniform(0, 2**bits - 1, count, "bit depth")
        step = int(np.gcd.reduce(stored.ravel()))
        if step and stored.min() >= 0 and stored.max() <= 255 * step and np.ptp(stored) > 8 * step:
            return Scaling.uniform(0, 255 * step, count, "8-bit values in a wider type")

    black = 0.0 if offsets.any() else _black(values)
    white = black + (abs(_white(values - black)) or 1)
    lows, highs = (black - offsets) / scales, (white - offsets) / scales
    return Scaling(tuple(lows.tolist()), tuple(highs.tolist()), basis)


def _middle(values: NDArray[np.float64]) -> float:
    return float(np.quantile(values.mean(axis=0), 0.6))


def _brightest(values: NDArray[np.float64]) -> float:
    return float(np.quantile(values.max(axis=0), 0.99999))


def _black(values: NDArray[np.float64]) -> float:
    """Zero, unless the darkest pixels show that the values are shifted."""
    darkest, middle = float(np.quantile(values.min(axis=0), 0.001)), _middle(values)
    shade, span = middle - darkest, _brightest(values) - darkest
    if darkest < -0.1 * shade:  # shifted down, as signed data may be
        lowest = -(2.0 ** np.ceil(np.log2(-darkest)))
        return float(lowest) if lowest in (-128, -32_768) and darkest < 0.7 * lowest else darkest
    if values.max() > 60_000:  # under any known offset, that would be brighter than snow
        return 0.0
    fitting = [offset for offset in KNOWN_OFFSETS if 0.9 * offset <= darkest <= 1.9 * offset]
    black = max((offset for offset in fitting if middle > 1.05 * offset), default=0.0)
    varied = span > min(2.5 * shade, darkest - black) > 0
    if varied and darkest - black > max(shade, 0.35 * span):
        # Ground this varied has shadows, and no haze lifts them so far.
        return darkest - 0.03 * span
    return black


def _white(values: NDArray[np.float64]) -> float:
    """A full scale that the values point to, or their bright end within the limits on gain."""
    brightest, middle, top = _brightest(values), _middle(values), float(values.max())
    least = float(np.quantile(values.mean(axis=0), 0.25)) / DARK_QUARTER_AT_MOST
    if np.mean(values == top) > 1e-4 and 0.6 * least <= top <= middle / DIMMEST_MIDDLE:
        return top  # whoever made the scene clipped it here
    for full, share in sorted(FULL_SCALES.items()):
        reached = max(brightest, least) >= share * full and middle >= DIMMEST_MIDDLE * full
        if reached and max(brightest / 1.02, 0.6 * least) <= full:
            return full
    return max(min(brightest, middle / MIDDLE_AT_LEAST), least)
