"""A contact sheet: some of a data set's images as they will be read, with their labels outlined."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from landslip.files import replacing

SIDE, COLUMNS, CAPTION, GAP = 224, 8, 16, 4
OUTLINE = (255, 45, 85)


def write_sheet(
    path: Path, images: Sequence[tuple[str, NDArray[np.uint8], NDArray[np.bool_]]]
) -> None:
    """Each image is its caption, its picture, and where it has landslide."""
    columns = min(COLUMNS, len(images))
    across, down = SIDE + GAP, SIDE + CAPTION + GAP
    sheet = Image.new("RGB", (columns * across, ceil(len(images) / columns) * down), "white")
    for number, (caption, picture, landslide) in enumerate(images):
        shown = np.array(ImageOps.contain(Image.fromarray(picture), (SIDE, SIDE)))
        inside = np.array(Image.fromarray(landslide).resize(shown.shape[1::-1]))
        shown[inside & ~ndimage.binary_erosion(inside, iterations=2)] = OUTLINE
        cell = Image.new("RGB", (SIDE, SIDE + CAPTION), "white")
        cell.paste(Image.fromarray(shown), (0, CAPTION))
        ImageDraw.Draw(cell).text((0, 2), caption[-40:], "black")
        sheet.paste(cell, (number % columns * across, number // columns * down))
    with replacing(path) as partial:
        sheet.save(partial)
