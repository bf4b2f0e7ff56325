"""Whether a scar is called new only where the ground has changed.

python benchmarks/change.py GROUP...
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from mosaic import write_labelled
from scipy import ndimage

import landslip
from landslip.imagery.raster import gdal_settings


def changed(scene: Path, name: str, change) -> Path:
    with (
        rasterio.open(scene) as file,
        rasterio.open(scene.with_stem(name), "w", **file.profile) as copy,
    ):
        copy.write(change(file.read()))
    return scene.with_stem(name)


def moved(pixels: np.ndarray) -> np.ndarray:
    """By a pixel each way, and 5 % darker."""
    return np.uint8(np.pad(pixels, [(0, 0), (1, 0), (1, 0)], "edge")[:, :-1, :-1] * 0.95)


def healed(pixels: np.ndarray, scars: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """With some scars under the nearest ground that is well clear of any."""
    nearest = ndimage.distance_transform_edt(
        ndimage.binary_dilation(scars, iterations=8), return_indices=True
    )[1]
    across = np.clip(
        2 * nearest - np.indices(scars.shape), 0, np.subtract(scars.shape, 1)[:, None, None]
    )
    across = np.where(scars[*across], nearest, across)
    return np.where(ndimage.binary_dilation(hidden, iterations=4), pixels[:, *across], pixels)


def measure(group: Path, folder: Path) -> str:
    scene, scars = folder / "now.tif", write_labelled(folder / "now.tif", [group])
    again = changed(scene, "again", moved)
    (first,) = landslip.detect(scene, folder / "a", before=again)["scenes"]
    ids = set(landslip.open(first).landslides["id"])
    later = landslip.update(first["folder"], again)
    kept = len(ids & set(landslip.open(later).landslides["id"])) / len(ids)

    labels = ndimage.label(scars)[0]
    hidden = scars & (labels % 3 == 0)
    earlier = changed(scene, "earlier", lambda pixels: moved(healed(pixels, scars, hidden)))
    (base,) = landslip.detect(earlier, folder / "b")["scenes"]
    masks = [Path(first["folder"], "mask.tif"), Path(base["folder"], "mask.tif")]
    now, then = (rasterio.open(mask).read(1) == 1 for mask in masks)
    landslip.update(base["folder"], scene)
    fresh = hidden & now & ~ndimage.binary_dilation(then, iterations=3)
    found = np.mean(ndimage.binary_dilation(rasterio.open(masks[1]).read(1) == 1)[fresh])
    count, changes = first["count"], later["changes"]
    return (
        f"{count} | {first['new_count'] / count:.1%} | {changes['new'] / count:.1%} | "
        f"{changes['grown'] / count:.1%} | {kept:.1%} | {found:.0%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", type=Path, nargs="+")
    print(
        "Group | Landslides | New by --before | New by update | Grown | Ids kept | New area found"
    )
    for group in parser.parse_args().groups:
        with tempfile.TemporaryDirectory() as folder, gdal_settings():
            print(group.name, "|", measure(group, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
