"""Brightening dark imagery, with one curve for every picture of a scene."""

from math import log
from typing import NamedTuple

import numpy as np
import PIL.Image

from landslip.imagery.scene import GREY

DARK, WELL_LIT = 60, 95
"""The median brightness under which a scene is brightened, and the one that it is given."""

STEEPEST = 0.4
"""The least exponent. A steeper curve shows only noise."""

_NOTE = b"Landslip light "


class Light(NamedTuple):
    """`black` becomes 0, and what is over it is raised to the power `gamma`."""

    black: int = 0
    gamma: float = 1

    @classmethod
    def suiting(cls, image: PIL.Image.Image) -> "Light":
        colours = np.asarray(image.resize((128, 128), PIL.Image.Resampling.NEAREST)).reshape(-1, 3)
        colours = colours[np.abs(colours.astype(int) - GREY).max(axis=1) > 2]
        if not len(colours):
            return cls()
        median = np.sort(colours @ [0.3, 0.59, 0.11])[len(colours) // 2]
        if median >= DARK:
            return cls()
        black = int(min(np.sort(colours.min(axis=1))[len(colours) // 200], median / 2))
        gamma = log(WELL_LIT / 255) / log(max(median - black, 1) / (255 - black))
        return cls(black, round(max(gamma, STEEPEST), 2))

    @classmethod
    def noted_in(cls, image: PIL.Image.Image) -> "Light | None":
        """That which a JPEG has already been given."""
        note = image.info.get("comment", b"")
        if not note.startswith(_NOTE):
            return None
        black, gamma = note.removeprefix(_NOTE).split()
        return cls(int(black), float(gamma))

    @property
    def note(self) -> bytes:
        return _NOTE + f"{self.black} {self.gamma}".encode()

    def on(self, image: PIL.Image.Image) -> PIL.Image.Image:
        if self == Light():
            return image
        shares = (np.arange(256) - self.black).clip(0) / (255 - self.black)
        return image.point(np.rint(255 * shares**self.gamma).astype(int).tolist() * 3)
