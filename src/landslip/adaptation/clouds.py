"""Drawn cloud, on which a decoder rehearses its old answer so that learning does not spoil it."""

import numpy as np
from numpy.typing import NDArray

from landslip.adaptation.decoder import Floats, enlarged

SIDE = 96


def clouded(ground: NDArray[np.uint8], seed: int) -> NDArray[np.uint8]:
    """A square of pixels (bands, rows, columns) in another light, under cloud, haze or neither."""
    rng = np.random.default_rng(seed)
    short = [(0, 0), *((0, max(SIDE - length, 0)) for length in ground.shape[1:])]
    ground = np.pad(ground, short, "symmetric")
    top, left = (rng.integers(length - SIDE + 1) for length in ground.shape[1:])
    pixels = ground[:, top : top + SIDE, left : left + SIDE].astype(np.float32)
    bands = len(ground), 1, 1
    contrast, mean = rng.uniform(0.15, 1.2), pixels.mean((1, 2), keepdims=True)
    pixels = contrast * (pixels - mean) + mean * rng.uniform(0.4, 1.6) * rng.normal(1, 0.12, bands)
    cover = np.clip(rng.uniform(0.3, 2) * (_billows(rng) + rng.uniform(-0.7, 1.3)), 0, 1)
    cloud = rng.uniform(90, 290) * rng.normal(1, 0.03, bands)
    cloud = cloud * (1 + rng.uniform(0, 0.2) * _billows(rng))
    pixels = pixels + rng.uniform(0.5, 1.3) ** 0.5 * cover * (cloud - pixels)
    return pixels.clip(0, 255).astype(np.uint8)


def _billows(rng: np.random.Generator) -> Floats:
    """Noise of every size from a few pixels up, with a spread of 1."""
    field = rng.standard_normal((3, 3), np.float32)
    roughness, amplitude = rng.uniform(0.35, 0.65), 1.0
    while len(field) < SIDE:
        field, amplitude = enlarged(field, 2), amplitude * roughness
        field += amplitude * rng.standard_normal(field.shape, np.float32)
    return (field - field.mean()) / field.std()
