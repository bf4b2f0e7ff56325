"""Which stored values mean black and white: decided once for a scene, never for a tile."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from landslip.errors import SceneError
from landslip.imagery.bands import BandSpec
from landslip.imagery.metadata import Sensor
from landslip.imagery.raster import Dataset

Sample = NDArray[np.float64]
"""(bands, n), as a rule red, green and blue."""

WHITE = 0.3
"""The reflectance that becomes 255, as zero becomes 0. The bundled model is trained for this."""

OFFSETS = (7273, 10_909, -0.12), (5000, 15_000, 0.01), (1000, 3000, -0.12), (0.1, WHITE, -0.12)
"""Reflectance in Landsat's levels 2 and 1, and in Sentinel-2's integers and floats: black, the span
from there to white, and the least value as a share of that. Corrected water can be below zero."""

REFLECTANCES = WHITE, 10_000 * WHITE
FULL_SCALES = 1, 100, 255, 10_000, 65_535
BIT_DEPTHS = 1023, 2047, 4095, 16_383, 65_535

DARKEST, BRIGHTEST = 0.04, 0.45
"""Where the median of vegetated ground may lie, as a share of white."""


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


def decide_scaling(
    dataset: Dataset,
    bands: Sequence[int],
    stored: NDArray[Any],
    sensor: Sensor | None,
    names: Sequence[str],
) -> Scaling:
    """From what the product states, or the file, and otherwise from a sample (bands, n)."""
    count = len(bands)
    scales = np.array([dataset.scales[band - 1] or 1 for band in bands])
    offsets = np.array([dataset.offsets[band - 1] for band in bands])
    if sensor and (stated := _of_product(sensor, names, stored)):
        return stated
    bits = int(dataset.tags(bands[0], "IMAGE_STRUCTURE").get("NBITS", 0))
    if all(dataset.dtypes[band - 1] == "uint8" for band in bands):
        return Scaling.uniform(0, 2 ** (bits or 8) - 1, count, "bit depth")
    if not stored.size:
        return Scaling.uniform(0, 255, count, "no data to scale")

    values, tagged = (
        stored * scales[:, None] + offsets[:, None],
        (scales != 1).any() or offsets.any(),
    )
    if stored.dtype.kind in "iu" and not tagged:
        # Sentinel-2 states 15 bits, and fills a tenth of them.
        if 0 < bits < 15 and _quartile(values) >= 2 * DARKEST * 2**bits:
            return Scaling.uniform(0, 2**bits - 1, count, "bit depth")
        step = int(np.gcd.reduce(stored.ravel()))
        if step and stored.min() >= 0 and stored.max() <= 255 * step and np.ptp(stored) > 8 * step:
            return Scaling.uniform(0, 255 * step, count, "8-bit values in a wider type")
    black, span = _encoding(values, may_be_shifted=not offsets.any())
    lows, highs = (black - offsets) / scales, (black + span - offsets) / scales
    basis = "scale, offset and values" if tagged else "values"
    return Scaling(tuple(lows.tolist()), tuple(highs.tolist()), basis)


def _of_product(sensor: Sensor, names: Sequence[str], stored: NDArray[Any]) -> Scaling | None:
    """None if it does not say, or if the values were changed after they got the product's name."""
    stated = [sensor.reflectance(name) for name in names]
    if None in stated or stored.dtype.kind == "f":
        return None
    gains, offsets = np.array(stated).T
    if stored.size:
        reflectance = stored * gains[:, None] + offsets[:, None]
        if np.quantile(reflectance, 0.05) < -0.02 or reflectance.max() < 0.1 * WHITE:
            return None
    black, white = (tuple(((end - offsets) / gains).round(3).tolist()) for end in (0, WHITE))
    return Scaling(black, white, f"{sensor.name}'s reflectance")


def _encoding(values: Sample, may_be_shifted: bool) -> tuple[float, float]:
    """Black, and the span to white. It is one of a few known ones wherever that fits, so that
    other ground in the scene, or another cut of it, changes nothing."""
    if may_be_shifted and (shifted := _shifted(values)):
        return shifted
    top, quartile = values.max(), _quartile(values)
    for full in BIT_DEPTHS:
        if 0.95 * full <= top <= full and quartile >= 2 * DARKEST * full:
            return 0, full
    for full in (1, 10_000):
        if 0.95 * full <= top <= full and _is_stretched(values / full):
            return 0, full
    bright = np.quantile(values, 0.999)
    for white in sorted([*REFLECTANCES, *FULL_SCALES]):
        within = bright <= 1.02 * white and quartile >= DARKEST * white
        if _is_reflectance(values / white) if white in REFLECTANCES else within:
            return 0, white
    return 0, 6 * quartile or 1  # so that plain forest is not stretched into scars


def _shifted(values: Sample) -> tuple[float, float] | None:
    """Black and the span, if the darkest ground shows that black is not zero."""
    floors, low = np.quantile(values, 0.001, axis=1), np.quantile(values.min(axis=0), 0.05)
    darkest, quartile = floors.min(), _quartile(values)
    shadowy = floors[0] <= 1.25 * floors[-1]  # the darkest of dry ground is red, and is no shadow
    for black, span, least in OFFSETS:
        near = least <= (darkest - black) / span <= 0.3 and low >= black - 0.035 * span
        if shadowy and near and _is_reflectance((values - black) / span):
            return black, span
    if darkest < -(2**14):
        return -(2**15), 2**16 - 1
    span = min(np.quantile(values, 0.998) - darkest, 8 * (quartile - darkest))
    if quartile < 0 or 0.75 * quartile < darkest < 2 * span:
        return darkest - 0.03 * span, 1.1 * span or 1
    return None


def _is_stretched(shares: Sample) -> bool:
    """Whether the brightest part is warm, as the cloud or snow in reflectance would not be."""
    brightest = shares[:, shares.max(axis=0) > 0.6]
    if len(shares) < 3 or brightest.size < 0.001 * shares.size:
        return False
    return bool(np.mean(brightest[:2].mean(axis=0) > 1.02 * brightest[2]) > 0.6)


def _is_reflectance(shares: Sample) -> bool:
    """Whether values, as shares of white, look like ground under any amount of cloud or snow."""
    brightness = shares.mean(axis=0)
    lit = brightness > 1.15
    ground, cloud = shares[:, ~lit], shares[:, lit]
    if lit.mean() > 0.99 or (middle := np.median(brightness[~lit])) < DARKEST:
        return False
    if lit.mean() > 0.5:  # then it must be grey, and no brighter than snow
        grey = np.median(cloud.min(axis=0) / cloud.max(axis=0)) > 0.6
        if not grey or np.median(cloud) > 1.6 / WHITE:
            return False
    if middle <= BRIGHTEST:
        return True
    # Brighter ground must end about white: sharply if it is green, and else as dry ground does.
    beyond = np.sum(lit & (brightness < 1.7)) / np.sum(~lit)
    green = np.mean(ground[min(1, len(ground) - 1)] > 1.05 * ground[0]) > 0.25
    return bool(beyond < 0.03 and middle <= 0.62 if green else beyond < 1)


def _quartile(values: Sample) -> float:
    return float(np.quantile(values.mean(axis=0), 0.25))
