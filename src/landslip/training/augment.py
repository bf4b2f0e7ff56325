"""Online augmentation. Each kind takes an image (bands, H, W) from 0 to 1 and its labels (H, W)."""

from collections.abc import Callable, Sequence
from math import cos, exp, pi, sin

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torchvision.transforms.v2 import functional as T

from landslip.training.losses import IGNORE
from landslip.training.recipe import Augmentation

Change = Callable[[Tensor, Tensor, Generator], tuple[Tensor, Tensor]]


def _photometric(chance: float, change: Callable[[Tensor, Generator], Tensor]) -> Change:
    """A change of colours that is made with some chance, and leaves the labels alone."""

    def apply(image: Tensor, labels: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        return (change(image, rng).clamp(0, 1) if rng.random() < chance else image), labels

    return apply


def _flips(image: Tensor, labels: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
    axes = [axis for axis in (-2, -1) if rng.random() < 0.5]
    return image.flip(axes), labels.flip(axes)


def _gamma(image: Tensor, rng: Generator) -> Tensor:
    return image ** exp(rng.uniform(-0.4, 0.4))


def _equalise(image: Tensor, rng: Generator) -> Tensor:
    return T.equalize(image[:, None])[:, 0]


def _solarise(image: Tensor, rng: Generator) -> Tensor:
    """Invert the values above a threshold, which half the time is zero."""
    return T.solarize(image, 0 if rng.random() < 0.5 else rng.uniform(0.5, 1))


def _hsv(image: Tensor, rng: Generator) -> Tensor:
    if len(image) == 3:
        image = T.adjust_hue(image, rng.uniform(-0.05, 0.05))
        image = T.adjust_saturation(image, rng.uniform(0.7, 1.3))
    return image * rng.uniform(0.8, 1.2)


def _posterise(image: Tensor, rng: Generator) -> Tensor:
    return T.posterize(image, int(rng.integers(3, 7)))


def _noise(image: Tensor, rng: Generator) -> Tensor:
    noise = torch.from_numpy(rng.standard_normal(image.shape, np.float32))
    return image + noise * rng.uniform(0.005, 0.035)


def _sensor(image: Tensor, rng: Generator) -> Tensor:
    """Another camera and another stretch: saturation, colour cast, gain, and more or less haze."""

    def per_band(spread: float) -> Tensor:
        return torch.tensor(rng.normal(0, spread, (len(image), 1, 1)), dtype=torch.float32)

    grey = image.mean(0, keepdim=True)
    image = grey + (image - grey) * exp(rng.uniform(-0.5, 0.4))
    # Keep dark scenes from going black, and bright ones from burning out.
    brightness = float(grey.mean())
    low, high = (-0.2 if brightness < 0.2 else -0.55), (0.25 if brightness > 0.5 else 0.65)
    image = image * (rng.uniform(low, high) + per_band(0.06)).exp()
    if rng.random() < 0.15:  # thick haze, or an offset that was never taken off
        return torch.lerp(image, rng.uniform(0.4, 0.9) + per_band(0.03), rng.uniform(0.2, 0.55))
    haze = rng.uniform(-0.4 * min(brightness, 0.3), 0.14) + per_band(0.012)
    return image * (1 - haze) + haze


def _blur(image: Tensor, rng: Generator) -> Tensor:
    """Softer, as from a coarser sensor, or sharper, as from pansharpening."""
    soft = T.gaussian_blur(image, [5, 5], [rng.uniform(0.5, 1.3)])
    return soft if rng.random() < 0.7 else 2 * image - soft


def _gaps(image: Tensor, labels: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
    """No data as the reader gives it, in black: a collar's edge, or stray pixels."""
    draw = rng.random()
    height, width = labels.shape
    if draw < 0.08:
        angle = rng.uniform(0, 2 * pi) if rng.random() < 0.5 else rng.integers(4) * pi / 2
        rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        missing = rows * sin(angle) + columns * cos(angle) > rng.uniform(0.1, 0.9)
    elif draw < 0.14:
        missing = rng.random((height, width), np.float32) < 10 ** rng.uniform(-3.5, -1.7)
    else:
        return image, labels
    gap = torch.from_numpy(missing)
    return image.masked_fill(gap, 0), labels.masked_fill(gap, IGNORE)


CHANGES: dict[Augmentation, Change] = {
    "flips": _flips,
    "gamma": _photometric(0.5, _gamma),
    "equalise": _photometric(0.1, _equalise),
    "solarise": _photometric(0.05, _solarise),
    "hsv": _photometric(0.5, _hsv),
    "posterise": _photometric(0.1, _posterise),
    "noise": _photometric(0.2, _noise),
    "sensor": _photometric(0.8, _sensor),
    "blur": _photometric(0.2, _blur),
    "gaps": _gaps,
}


def augment(
    image: Tensor, labels: Tensor, kinds: Sequence[Augmentation], rng: Generator
) -> tuple[Tensor, Tensor]:
    for kind in kinds:
        image, labels = CHANGES[kind](image, labels, rng)
    return image, labels
