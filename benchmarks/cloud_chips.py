"""Make the two cloud data sets: one for the bundled recipes, and one that they never see.

usage: cloud_chips.py SOURCE FOLDER

SOURCE holds `sentinel2/`, a folder of band files and `label.tif` for each chip, and `landsat/`,
with images/ and masks/. This writes FOLDER/train and FOLDER/held-out.
"""

import sys
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

SENTINEL2_WHITE = 3000
LANDSAT_BLACK, LANDSAT_WHITE = 20, 80
"""The tiles are Level 1 numbers over 256, so these are reflectances of 0 and 0.3."""


def save(folder: Path, name: str, pixels: np.ndarray, cloud: np.ndarray, metres: int) -> None:
    for kind, array in (("images", pixels.clip(0, 255)), ("masks", 255 * (cloud > 0))):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(array.round().astype(np.uint8)).save(folder / kind / f"{name}.png")
    (folder / "dataset.toml").write_text(f"pixel_size = {metres}\n")


def band(file: Path) -> np.ndarray:
    with rasterio.open(file) as dataset:
        return dataset.read(1).astype(float)


def main(source: Path, folder: Path) -> None:
    chips = sorted((source / "sentinel2").iterdir())
    for chip in chips:
        side = folder / ("held-out" if chip == chips[-1] else "train")
        pixels = np.dstack([band(chip / f"{name}.tif") for name in ("B04", "B03", "B02")])
        pixels *= 255 / SENTINEL2_WHITE
        save(side / "sentinel2", chip.name, pixels, band(chip / "label.tif"), 10)
    for index, file in enumerate(sorted((source / "landsat/images").iterdir())):
        side = folder / ("train" if index % 4 else "held-out")
        pixels = np.asarray(Image.open(file), float)
        cloud = np.asarray(Image.open(source / "landsat/masks" / f"{file.stem}.png").convert("L"))
        save(side / "landsat-dark", file.stem, pixels, cloud, 30)
        stretched = (pixels - LANDSAT_BLACK) * 255 / (LANDSAT_WHITE - LANDSAT_BLACK)
        save(side / "landsat", file.stem, stretched, cloud, 30)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
