"""Online augmentation of 8-bit tiles. Most changes are one table look-up for each band."""

from collections.abc import Callable, Sequence
from math import cos, exp, pi, sin

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from landslip.training.data.compositing import burn_out, draw_cloud, shade
from landslip.training.data.samples import Planes
from landslip.training.optim.losses import IGNORE
from landslip.training.recipe import Augmentation

Bands = NDArray[np.uint8]
Change = Callable[[Planes, Generator], None]
"""Changes a tile, or its bands, in place."""

SOFTER_COLOUR = 0.35
"""The share of changes to chroma that blur it. The rest sharpen it."""

LEVELS = np.linspace(0, 1, 256, dtype=np.float32)


def _look_up(bands: Bands, curves: NDArray[np.floating]) -> None:
    """`curves` gives what each of `LEVELS` becomes, for all bands or in a row for each."""
    tables = (curves.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    for band, table in zip(bands, np.broadcast_to(tables, (len(bands), 256)), strict=True):
        cv2.LUT(band, table, band)


def _flips(tile: Planes, rng: Generator) -> None:
    axes = int(rng.integers(-1, 3))  # OpenCV's code for both, rows or columns; or 2 for none
    if axes < 2:
        for plane in tile:
            cv2.flip(plane, axes, plane)


def _gamma(bands: Bands, rng: Generator) -> None:
    _look_up(bands, LEVELS ** exp(rng.uniform(-0.4, 0.4)))


def _equalise(bands: Bands, rng: Generator) -> None:
    for band in bands:
        cv2.equalizeHist(band, band)


def _solarise(bands: Bands, rng: Generator) -> None:
    """Invert the values above a threshold, which half the time is zero."""
    threshold = 0 if rng.random() < 0.5 else rng.uniform(0.5, 1)
    _look_up(bands, np.where(threshold <= LEVELS, 1 - LEVELS, LEVELS))


def _hsv(bands: Bands, rng: Generator) -> None:
    if len(bands) == 3:
        hsv = cv2.cvtColor(cv2.merge(list(bands)), cv2.COLOR_RGB2HSV_FULL)
        hue, saturation, value = cv2.split(hsv)
        turned = hue + np.uint8(round(256 * rng.uniform(-0.05, 0.05)) % 256)
        hsv = cv2.merge(
            [turned, cv2.convertScaleAbs(saturation, alpha=rng.uniform(0.7, 1.3)), value]
        )
        bands[:] = cv2.split(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL))
    _look_up(bands, LEVELS * rng.uniform(0.8, 1.2))


def _posterise(bands: Bands, rng: Generator) -> None:
    bands &= 256 - (256 >> int(rng.integers(3, 7)))


def _noise(bands: Bands, rng: Generator) -> None:
    mean, spread = np.array([[0], [255 * rng.uniform(0.005, 0.035)]])
    cv2.setRNGSeed(int(rng.integers(1, 2**31)))  # each thread has its own generator
    noise = np.empty(bands.shape[1:], np.int16)
    for band in bands:
        cv2.add(band, cv2.randn(noise, mean, spread), band, dtype=cv2.CV_8U)


def _sensor(bands: Bands, rng: Generator) -> None:
    """Another camera and another stretch: saturation, colour cast, gain, and more or less haze."""

    def per_band(spread: float) -> NDArray[np.float64]:
        return rng.normal(0, spread, (len(bands), 1))

    grey = (bands.sum(axis=0, dtype=np.uint16) // len(bands)).astype(np.uint8)
    saturation = exp(rng.uniform(-0.5, 0.4))
    for band in bands:
        cv2.addWeighted(band, saturation, grey, 1 - saturation, 0, band)
    # Keep dark scenes from going black, and bright ones from burning out.
    brightness = cv2.mean(grey)[0] / 255
    low, high = (-0.2 if brightness < 0.2 else -0.55), (0.25 if brightness > 0.5 else 0.65)
    curves = LEVELS * np.exp(rng.uniform(low, high) + per_band(0.06))
    if rng.random() < 0.15:  # thick haze, or an offset that was never taken off
        curves += (rng.uniform(0.4, 0.9) + per_band(0.03) - curves) * rng.uniform(0.2, 0.55)
    else:
        curves += (1 - curves) * (rng.uniform(-0.4 * min(brightness, 0.3), 0.14) + per_band(0.012))
    _look_up(bands, curves)


def _stretch(bands: Bands, rng: Generator) -> None:
    """As a GIS shows an image: clipped at both ends, with the bands together or each alone."""
    sample = bands[:, ::4, ::4].reshape(len(bands) if rng.random() < 0.5 else 1, -1)
    ends = np.multiply([rng.uniform(0, 0.05), rng.uniform(0.9, 1)], sample.shape[1]).astype(int)
    low, high = np.sort(sample, kind="stable")[:, ends].T[..., None] / 255
    _look_up(bands, (LEVELS - low) / np.maximum(high - low, 0.3))


def _blur(bands: Bands, rng: Generator) -> None:
    """Softer, as from a coarser sensor, or sharper, as from pansharpening."""
    sigma, softness = rng.uniform(0.5, 1.3), 1 if rng.random() < 0.7 else -1
    for band in bands:
        cv2.addWeighted(
            cv2.GaussianBlur(band, (5, 5), sigma), softness, band, 1 - softness, 0, band
        )


def _coarsen(bands: Bands, rng: Generator) -> None:
    """As a coarser sensor's image is, once enlarged: so sharpness says nothing of the source."""
    height, width = bands.shape[1:]
    factor = rng.uniform(1.5, 3)
    coarse = round(width / factor), round(height / factor)
    for band in bands:
        cv2.resize(cv2.resize(band, coarse, interpolation=cv2.INTER_AREA), (width, height), band)


def _soil(bands: Bands, rng: Generator) -> None:
    """Other rock and other soil: what is bright and not green turns browner, redder or darker.

    It goes by colour alone. Were it to follow the labels, it would give them away.
    """
    if len(bands) != 3:
        return
    red, green, blue = colours = bands.astype(np.float32)
    brightness = (red + green + blue) / 3
    greenness = (green - np.maximum(red, 0.8 * blue)) / (brightness + 10)
    dark = np.quantile(brightness[::4, ::4], 0.3)
    bare = (1 - 9 * greenness).clip(0, 1) * ((brightness - dark) / (0.6 * dark + 10)).clip(0, 1)
    warmth = rng.uniform(-0.15, 0.55)
    tint = np.exp(warmth * np.array([0.35, rng.uniform(-0.3, 0.1), -0.8]), dtype=np.float32)
    above = colours - (colours - dark).clip(0, None) * np.float32(rng.uniform(0, 0.65))
    bands[:] = (colours + bare * (above * tint[:, None, None] - colours) + 0.5).clip(0, 255)


def _chroma(bands: Bands, rng: Generator) -> None:
    """Colour with less detail than brightness, as JPEG and pansharpening leave it, or with more.

    Most slide-free images are JPEG files. Without this, a network takes sharp colour for a scar.
    """
    if len(bands) != 3:
        return
    colours = cv2.merge(list(bands)).astype(np.float32)
    grey, sigma = colours.mean(axis=2, keepdims=True), rng.uniform(1.5, 5)
    soft = cv2.GaussianBlur(colours, (0, 0), sigma)
    soft_grey = soft.mean(axis=2, keepdims=True)
    if rng.random() < SOFTER_COLOUR:
        colours = soft + (grey - soft_grey)
    else:  # the tint follows brightness in its detail as it does at large
        brighter, tint = (
            part[::4, ::4] for part in (soft_grey - soft_grey.mean(), soft - soft_grey)
        )
        slope = (tint * brighter).sum((0, 1)) / ((brighter**2).sum() + 1)
        slope = slope * rng.uniform(0.3, 1.5) + rng.normal(0, 0.06, 3)
        coarse = rng.standard_normal((int(len(grey) / rng.uniform(1, 3)),) * 2 + (3,), np.float32)
        noise = cv2.resize(coarse, colours.shape[1::-1]) * np.float32(rng.uniform(0, 3))
        colours += (grey - soft_grey) * slope.astype(np.float32) + noise
        colours += np.float32(rng.uniform(0, 1)) * (colours - grey - soft + soft_grey)
    bands[:] = cv2.split((colours + 0.5).clip(0, 255).astype(np.uint8))


def _jpeg(bands: Bands, rng: Generator) -> None:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))]
    for part in [bands[::-1]] if len(bands) == 3 else bands[:, None]:  # OpenCV's order is BGR
        stored = cv2.imencode(".jpg", cv2.merge(list(part)), quality)[1]
        decoded = cv2.imdecode(stored, cv2.IMREAD_UNCHANGED)
        assert decoded is not None
        part[:] = cv2.split(decoded)


def _gaps(tile: Planes, rng: Generator) -> None:
    """No data as the reader gives it, in black: a collar's edge, or stray pixels."""
    draw = rng.random()
    height, width = tile.shape[1:]
    if draw < 0.08:
        angle = rng.uniform(0, 2 * pi) if rng.random() < 0.5 else rng.integers(4) * pi / 2
        rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        missing = rows * sin(angle) > rng.uniform(0.1, 0.9) - columns * cos(angle)
    elif draw < 0.14:
        missing = rng.random((height, width), np.float32) < 10 ** rng.uniform(-3.5, -1.7)
    else:
        return
    tile[:-1] *= ~missing
    tile[-1, missing] = IGNORE


OF_THE_TILE: dict[Augmentation, Change] = {"flips": _flips, "gaps": _gaps}

OF_OPTICAL_TILES: dict[Augmentation, tuple[float, Change]] = {
    "clouds": (0.12, draw_cloud),
    "glare": (0.04, burn_out),
}
"""These see the labels, and are made only where all bands are optical."""

OF_COLOURS: dict[Augmentation, tuple[float, Change]] = {
    "gamma": (0.5, _gamma),
    "equalise": (0.1, _equalise),
    "solarise": (0.05, _solarise),
    "hsv": (0.5, _hsv),
    "posterise": (0.1, _posterise),
    "noise": (0.2, _noise),
    "sensor": (0.8, _sensor),
    "stretch": (0.3, _stretch),
    "blur": (0.2, _blur),
    "jpeg": (0.1, _jpeg),
    "coarsen": (0.25, _coarsen),
    "chroma": (0.7, _chroma),
    "soil": (0.5, _soil),
    "shade": (0.3, shade),
}
"""Each with the chance that it is made."""


def augment(
    tile: Planes, optical: list[int], kinds: Sequence[Augmentation], rng: Generator
) -> Planes:
    """A changed copy. Colours change only in the `optical` bands: a slope has no haze."""
    tile = tile.copy()
    for kind in kinds:
        if kind in OF_THE_TILE:
            OF_THE_TILE[kind](tile, rng)
        elif kind in OF_OPTICAL_TILES:
            if len(optical) == len(tile) - 1 and rng.random() < OF_OPTICAL_TILES[kind][0]:
                OF_OPTICAL_TILES[kind][1](tile, rng)
        elif optical and rng.random() < OF_COLOURS[kind][0]:
            bands = tile[optical]
            OF_COLOURS[kind][1](bands, rng)
            tile[optical] = bands
    return tile
