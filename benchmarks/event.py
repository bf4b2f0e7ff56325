"""Merging and updating, each beside the plain `detect` that it is held to.

python benchmarks/event.py DATASET... [--only merging,updating]
"""

import argparse
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import rasterio.warp
from affine import Affine
from detect import Bench, shown
from mosaic import cells, write_mosaic
from timing import run_landslip


def merging(bench: Bench) -> None:
    """200 scenes of 1,024 px that overlap by a quarter. Every other one is in the next zone."""
    (folder := bench.folder / "scenes").mkdir()
    for number in range(200):
        path = write_mosaic(folder / f"{number:03}.tif", bench.images, 1024, seed=number)
        with rasterio.open(path, "r+") as file:
            place = file.transform @ Affine.translation(number % 20 * 768, number // 20 * 768)
            if number % 2:
                (x,), (y,) = rasterio.warp.transform(file.crs, "EPSG:32649", [place.c], [place.f])
                file.crs, place = "EPSG:32649", Affine(1, 0, x, 0, -1, y)
            file.transform = place
    for outputs in ("probability", "probability,mask,polygons,report"):
        options = "--outputs", outputs, "--device", "cpu"
        apart = run_landslip("detect", folder, "-o", bench.output(), *options)
        merged = run_landslip("detect", folder, "-o", bench.output(), "--merge", *options)
        shown(f"One by one, {outputs}", apart)
        shown("Merged", merged, f"{merged.seconds / apart.seconds:.2f} times as long")


def updating(bench: Bench) -> None:
    result = Path(bench.largest.result["scenes"][0]["folder"])
    steps = {
        "The first update, with a tenth deleted": (),
        "Another such update": (),
        "--threshold": ("--threshold", 0.4),
        "--undo": ("--undo",),
    }
    for number, (title, options) in enumerate(steps.items()):
        with closing(sqlite3.connect(result / "landslides.gpkg")) as file, file:
            file.execute("DELETE FROM landslides WHERE id % 10 = ? AND ?", (number, not options))
        run = run_landslip("update", result, *options)
        shown(title, run, f"{run.seconds / bench.largest.seconds:.2f} of detect")
    shown("sample", run_landslip("sample", result))
    shown("Newer imagery", run_landslip("update", result, bench.scene(bench.side, "newer", seed=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+", help="whose images make the scenes")
    parser.add_argument("--only", default="merging,updating")
    parser.add_argument("--side", type=int, default=16_384, help="of the large scene")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        images = [cell for dataset in options.datasets for cell in cells(dataset)]
        bench = Bench(Path(folder), images, options.side, None, "auto")
        for name in options.only.split(","):
            {"merging": merging, "updating": updating}[name](bench)


if __name__ == "__main__":
    main()
