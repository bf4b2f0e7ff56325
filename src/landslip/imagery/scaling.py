"""Which stored values mean black and white: decided once for a scene, never for a tile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.imagery.raster import Dataset

FULL_SCALES = (1.0, 100.0, 255.0, 1023.0, 2047.0, 4095.0, 10_000.0, 16_383.0, 32_767.0, 65_535.0)
"""The values of white that sensors and software use."""

DARK_QUARTER_AT_MOST = 80 / 255
"""The cap on gain. In a scene of plain forest the brightest trees must not become white."""

MIDDLE_AT_LEAST = 40 / 255
"""The floor on gain. Cloud and snow must not push the ground into black."""

DARKEST_AT_MOST = 0.12
"""Darkest pixels that are further than this from black betray an offset."""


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


def decide_scaling(
    dataset: Dataset, bands: Sequence[int], sample: Callable[[], NDArray[Any]]
) -> Scaling:
    """Scaling from what the file states, and otherwise from a `sample` (bands, n) of its data."""
    count = len(bands)
    bits = int(dataset.tags(bands[0], "IMAGE_STRUCTURE").get("NBITS", 0))
    if all(dataset.dtypes[band - 1] == "uint8" for band in bands):
        return Scaling.uniform(0, 2 ** (bits or 8) - 1, count, "bit depth")
    stored = sample()
    if not stored.size:
        return Scaling.uniform(0, 255, count, "no data to scale")

    scales = np.array([dataset.scales[band - 1] or 1 for band in bands])
    offsets = np.array([dataset.offsets[band - 1] for band in bands])
    values = stored * scales[:, None] + offsets[:, None]
    basis = "values"
    if (scales != 1).any() or offsets.any():
        basis = "scale, offset and values"
    elif stored.dtype.kind in "iu":
        if bits and _middle(values) >= MIDDLE_AT_LEAST / 2 * 2**bits:
            return Scaling.uniform(0, 2**bits - 1, count, "bit depth")
        step = int(np.gcd.reduce(stored.ravel()))
        if step and stored.min() >= 0 and stored.max() <= 255 * step and np.ptp(stored) > 8 * step:
            return Scaling.uniform(0, 255 * step, count, "8-bit values in a wider type")

    black = 0.0 if offsets.any() else _black(values)
    white = black + _white(values - black)
    lows, highs = (black - offsets) / scales, (white - offsets) / scales
    return Scaling(tuple(lows.tolist()), tuple(highs.tolist()), basis)


def _middle(values: NDArray[np.float64]) -> float:
    return float(np.quantile(values.mean(axis=0), 0.6))


def _black(values: NDArray[np.float64]) -> float:
    """Zero, unless the darkest pixels show that the values are shifted, as Sentinel-2's are."""
    darkest = float(np.quantile(values.min(axis=0), 0.001))
    span = _white(values - darkest)
    if -0.02 * span <= darkest <= DARKEST_AT_MOST * span:
        return 0.0
    return darkest - (DARKEST_AT_MOST / 4 * span if darkest > 0 else 0)


def _white(values: NDArray[np.float64]) -> float:
    """The bright end of the values, within the limits on gain, or a full scale just above it."""
    brightest = float(np.quantile(values.max(axis=0), 0.9995))
    dark_quarter = float(np.quantile(values.mean(axis=0), 0.25))
    white = min(brightest, _middle(values) / MIDDLE_AT_LEAST)
    white = max(white, dark_quarter / DARK_QUARTER_AT_MOST)
    for full in FULL_SCALES:
        if brightest <= 1.02 * full and 0.8 * full <= white <= 1.6 * full:
            return full
    return white if white > 0 else 1.0
