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
from landslip.imagery.sensors import Sensor

WHITE = 0.3
"""The reflectance that becomes 255, as zero becomes 0. The bundled model is trained for this."""

ENCODINGS = (
    *((7273, 10_909), (5000, 15_000), (1000, 3000), (0.1, WHITE), (-32_768, 65_535)),
    *((0, white) for white in (WHITE, 1, 100, 255, 3000, 10_000, 65_535)),
)
"""Black, and the span from there to white: Landsat's two levels, Sentinel-2's as integers and as
floats, signed 16 bits, and then those with no offset."""

BIT_DEPTHS = 1023, 2047, 4095, 16_383, 65_535

QUARTILE = 0.08, 0.33
"""The least and the most that the ground's lower quartile of brightness may be, of white. The
most keeps plain forest from being stretched into scars."""

NEUTRAL, CLOUD = 0.7, 6
"""Cloud and snow have each band above the first share of the brightest, and are the second times
as bright as that quartile."""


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
        if 0 < bits < 15 and _ground(values)[0] >= QUARTILE[0] * 2**bits:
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


def _ground(values: NDArray[np.float64]) -> tuple[float, float]:
    """Its lower quartile of brightness, and the least white that it allows, whatever the cloud.

    The bright end is taken from coloured pixels alone, since a grey scar and a cloud look alike.
    """
    brightness, highest = values.mean(axis=0), values.max(axis=0)
    neutral = values.min(axis=0) >= NEUTRAL * highest
    quartile = np.quantile(brightness, 0.05)
    for _ in range(3):
        quartile = np.quantile(
            brightness[~neutral | (brightness <= CLOUD * max(quartile, 0))], 0.25
        )
    coloured = np.quantile(np.where(neutral, 0, highest), 0.998)
    return float(quartile), float(max(quartile / QUARTILE[1], coloured))


def _encoding(values: NDArray[np.float64], may_be_shifted: bool) -> tuple[float, float]:
    """Black and the span. A known encoding is taken if any fits, so that other ground in the
    scene, or another cut of it, changes nothing."""
    darkest = float(np.quantile(values.min(axis=0), 0.001))
    for black, span in ENCODINGS if may_be_shifted else ():
        near = black and -0.035 <= (darkest - black) / span <= 0.3
        if near and span / 12 <= _ground(values - black)[1] <= 1.25 * span:
            return black, span
    quartile, white = _ground(values)
    above = _ground(values - darkest)[1]
    if may_be_shifted and (darkest < -0.1 * above or 0.75 * quartile < darkest < 2 * above):
        return darkest - 0.03 * above, 1.1 * above or 1
    top = values.max()
    for full in BIT_DEPTHS:
        if 0.85 * full <= top <= full and quartile >= QUARTILE[0] * full:
            return 0, full
    spans = [span for black, span in ENCODINGS if not black and span >= 0.8 * white]
    usual = spans and (spans[0] in (WHITE, 3000) or spans[0] <= 2 * white)
    return 0, spans[0] if usual else white or 1
