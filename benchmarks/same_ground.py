"""How far the same ground, stored in other ways, gives the landslides of its 8-bit scene.

    python benchmarks/same_ground.py DATASET...

Each data set becomes a 1,024 px mosaic. The figures are IoUs with its own 8-bit result.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from mosaic import cells, write_mosaic
from numpy.typing import NDArray

import landslip

SIDE = 1024

ENCODINGS = {
    "12 bits in 16": (0, 4095, "uint16"),
    "16 bits": (0, 65_535, "uint16"),
    "Signed, about zero": (-32_768, 32_767, "int16"),
    "Float, white at 1": (0, 1, "float32"),
    "Reflectance, white at 10,000": (0, 10_000, "uint16"),
    "Reflectance, white at 3,000": (0, 3000, "uint16"),
    "The same, with an unstated offset of 1,000": (1000, 4000, "uint16"),
}


def variants(pixels: NDArray[np.uint8]) -> dict[str, NDArray[np.generic]]:
    """Noise in the low bits keeps the 8-bit origin from showing."""
    rng = np.random.default_rng(0)
    fine = (pixels + rng.uniform(-0.45, 0.45, pixels.shape)).clip(0, 255) / 255
    result = {
        name: (black + fine * (white - black)).astype(dtype)
        for name, (black, white, dtype) in ENCODINGS.items()
    }
    stray = rng.random((SIDE, SIDE)) < 0.001
    result["One pixel in 1,000 NaN"] = np.where(stray, np.nan, fine).astype("float32")
    ground = np.abs(np.indices((SIDE, SIDE)) - SIDE / 2).sum(axis=0) < 0.6 * SIDE
    result["A white collar over a third"] = np.where(ground, pixels, np.uint8(255))
    return result


def mask_of(scene: Path) -> NDArray[np.uint8]:
    landslip.detect(scene, scene.parent, outputs="mask")
    with rasterio.open(scene.with_suffix("") / "mask.tif") as file:
        return file.read(1)


def agreement(dataset: Path, folder: Path) -> dict[str, float]:
    write_mosaic(folder / "8-bit.tif", cells(dataset), SIDE)
    expected = mask_of(folder / "8-bit.tif") == 1
    with rasterio.open(folder / "8-bit.tif") as file:
        pixels, profile = file.read(), file.profile
    figures = {}
    for number, (name, values) in enumerate(variants(pixels).items()):
        scene = folder / f"{number}.tif"
        with rasterio.open(scene, "w", **profile | {"dtype": values.dtype}) as file:
            file.write(values)
        mask = mask_of(scene)
        found, wanted = mask[mask != 255] == 1, expected[mask != 255]
        figures[name] = np.sum(found & wanted) / np.sum(found | wanted)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    columns = {}
    for dataset in parser.parse_args().datasets:
        with tempfile.TemporaryDirectory() as folder:
            columns[dataset.name] = agreement(dataset, Path(folder))
    print("| Stored as |", " | ".join(columns), "|")
    print("|---|" + "--:|" * len(columns))
    for name in next(iter(columns.values())):
        print(f"| {name} |", " | ".join(f"{column[name]:.2f}" for column in columns.values()), "|")


if __name__ == "__main__":
    main()
