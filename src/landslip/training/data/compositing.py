"""Putting one thing over another in a tile: scars on strange ground, shadow, haze and cloud.

A network that only ever sees a source's scars on that source's ground learns to tell the sources
apart. These changes take that short cut away.
"""

from math import exp

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from landslip.training.data.samples import Planes
from landslip.training.optim.losses import CLOUD, IGNORE

Field = NDArray[np.float32]
"""A value for each pixel of a tile."""

RIM = 2
OPAQUE = 0.4
"""The opacity from which cloud is labelled as such. Under less, a scar can still be seen."""


def fractal(side: int, largest: float, roughness: float, rng: Generator) -> Field:
    """Noise of mean 0 and about unit spread, with features of `largest` pixels and smaller."""
    total, power, weight = np.zeros((side, side), np.float32), 0.0, 1.0
    while largest >= 3 and weight > 0.04:
        cells = int(side / largest) + 2
        noise = rng.standard_normal((cells, cells), np.float32)
        total += weight * cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)
        power, weight, largest = power + weight**2, weight * roughness, largest / 2
    return total / np.float32(0.85 * power**0.5)


def _blurred(mask: NDArray[np.generic], sigma: float) -> Field:
    return np.asarray(cv2.GaussianBlur(mask.astype(np.float32), (0, 0), sigma), np.float32)


def _blend(bands: NDArray[np.uint8], over: NDArray[np.number], opacity: Field) -> None:
    bands[:] = (bands + opacity * (over.astype(np.float32) - bands) + 0.5).clip(0, 255)


def paste(tile: Planes, donor: Planes, rng: Generator) -> None:
    """Lay a donor's landslides on a tile, with a rim of their ground, and stable ground too.

    Without the stable ground, the network would learn that a seam means a landslide.
    """
    side = tile.shape[1]
    scars = (donor[-1] == 1).astype(np.uint8)
    rim = 2 * int(rng.integers(1, 6)) + 1
    taken = cv2.dilate(scars, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (rim, rim))) > 0
    taken |= fractal(side, rng.uniform(24, 96), 0.5, rng) > rng.uniform(0.7, 1.8)
    taken &= donor[-1] != IGNORE
    opacity = _blurred(taken, rng.uniform(0.5, rim / 4 + 0.5))
    _blend(tile[:-1], donor[:-1], opacity)
    np.copyto(tile[-1], donor[-1], where=opacity > 0.5)


def shade(bands: NDArray[np.uint8], rng: Generator) -> None:
    """The shadow of a ridge or of a cloud, which is a little bluer than sunlit ground."""
    field = fractal(bands.shape[1], rng.uniform(30, 160), rng.uniform(0.25, 0.55), rng)
    depth = ((field - rng.uniform(-0.3, 0.8)) * exp(rng.uniform(0, 2.5))).clip(0, 1)
    left = rng.uniform(0.3, 0.75) * np.linspace(1, rng.uniform(1, 1.3), len(bands))
    _blend(bands, bands * left.astype(np.float32)[:, None, None], depth)


def burn_out(tile: Planes, rng: Generator) -> None:
    """Scars that saturate the sensor. Only their sharp edge tells them from cloud."""
    _blend(tile[:-1], np.full(1, 255), _blurred(tile[-1] == 1, rng.uniform(0.2, 1)))


def draw_cloud(tile: Planes, rng: Generator) -> None:
    """Patches of haze, or cloud with a soft edge."""
    side = tile.shape[1]
    field = fractal(side, exp(rng.uniform(3.2, 5.6)), rng.uniform(0.4, 0.65), rng)
    density = (field - rng.uniform(-0.6, 1.2)).clip(0, None) * exp(rng.uniform(-0.5, 1.2))
    if rng.random() < 0.4:
        density = np.tanh(density) * rng.uniform(0.1, 0.9 * OPAQUE)
    _cloud_over(tile, density.astype(np.float32), rng)


def paste_cloud(tile: Planes, donor: Planes, rng: Generator) -> None:
    """Lay a donor's real cloud on a tile. The brighter it is, the thicker."""
    cloud = donor[-1] == CLOUD
    if cloud.any():
        brightness = donor[:-1].mean(axis=0, dtype=np.float32)
        bright = np.quantile(brightness[cloud], 0.8)
        clear = brightness[donor[-1] == 0]
        dark = min(np.median(clear), 0.7 * bright) if clear.size else 0.3 * bright
        thickness = ((brightness - dark) / max(bright - dark, 1)).clip(0, None)
        _cloud_over(tile, _blurred(cloud, 2) * thickness * np.float32(rng.uniform(1.2, 2.5)), rng)


def widen_cloud(tile: Planes) -> Planes:
    """Label a rim as cloud too. Its wisps look like scars, and hide what is under them."""
    cloud = tile[-1] == CLOUD
    if cloud.any():
        near = cv2.dilate(cloud.view(np.uint8), np.ones((2 * RIM + 1,) * 2, np.uint8)) > 0
        tile[-1, near & (tile[-1] != 1) & (tile[-1] != IGNORE)] = CLOUD
    return tile


def _cloud_over(tile: Planes, density: Field, rng: Generator) -> None:
    opacity = np.tanh(density)
    billows = fractal(tile.shape[1], rng.uniform(24, 96), 0.45, rng) * rng.uniform(0.01, 0.08)
    white = rng.uniform(180, 280) * (0.9 + 0.1 * density.clip(0, 2) + billows)
    cast = np.linspace(1, rng.uniform(0.98, 1.08), len(tile) - 1)
    _blend(tile[:-1], white * cast[:, None, None], opacity)
    tile[-1, (opacity > OPAQUE) & (tile[-1] != IGNORE)] = CLOUD
