"""What `detect` fetches of a COG on a slow server, for an area of a sixteenth of it.

Run it from the source folder: python -m benchmarks.remote [SECONDS OF LATENCY]
"""

import sys
import tempfile
from itertools import product
from pathlib import Path
from time import perf_counter

import numpy as np
import rasterio.shutil

import landslip
from landslip.imagery.synthetic import draw_hillside
from tests.helpers import pixel_box, write_polygons, write_raster
from tests.server import Server

SIDE = 4096
CORNERS = {"corner": (0, 0), "off the tiles": (1450, 1950)}


def timed(*arguments: object, **options: object) -> tuple[str, float]:
    """The hash of the probability, and the seconds that `detect` took."""
    began = perf_counter()
    (summary,) = landslip.detect(*arguments, **options)["scenes"]
    return summary["files"]["probability.tif"], perf_counter() - began


def main(latency: float) -> None:
    drawn = np.tile(draw_hillside((1024, 1024), seed=3)[0], (1, SIDE // 1024, SIDE // 1024))
    noise = np.random.default_rng(0).integers(11, size=drawn.shape, dtype=np.uint16)
    kinds = {
        "8-bit": drawn,
        "8-bit with alpha": np.concatenate([drawn, np.full_like(drawn[:1], 255)]),
        "16-bit": drawn * np.uint16(11) + noise,
    }
    print("| Values | Overviews | Area | Share of bytes | Requests | Time | From disk | Same map |")
    with tempfile.TemporaryDirectory() as name, Server(folder := Path(name), latency) as server:
        for (kind, pixels), overviews in product(kinds.items(), ("auto", "none")):
            plain, file = write_raster(folder / "plain.tif", pixels), folder / "scene.tif"
            rasterio.shutil.copy(plain, file, driver="COG", overviews=overviews)
            for place, (top, left) in CORNERS.items():
                area = pixel_box(top, left, top + SIDE // 4, left + SIDE // 4)
                options = {"aoi": write_polygons(folder / "aoi.gpkg", [area]), "overwrite": True}
                server.sent, server.requests = 0, []
                (remote, slow), (local, quick) = (
                    timed(scene, folder / output, **options)
                    for scene, output in ((server.url(file.name), "remote"), (file, "local"))
                )
                cost = f"{server.sent / file.stat().st_size:.0%} | {len(server.requests)}"
                times = f"{slow:.1f} s | {quick:.1f} s"
                print(f"| {kind} | {overviews} | {place} | {cost} | {times} | {remote == local} |")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 0.02)
