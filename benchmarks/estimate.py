"""How often the sample's interval holds the true area, and how wide it is.

python benchmarks/estimate.py LANDSLIDES [--trials 1000]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from mosaic import write_labelled

import landslip
from landslip.accuracy.estimating import estimate
from landslip.accuracy.sampling import allocate, draw_sample
from landslip.imagery.raster import gdal_settings
from landslip.inventory.change import SLACK, slack_of
from landslip.inventory.rasterized import ground_of
from landslip.inventory.result import open_result

SCENES = {
    "hokkaido": ["unseen/hokkaido"],
    "planet": ["unseen/planet"],
    "gvlm": ["unseen/gvlm"],
    "jinsha": ["unseen/jinsha"],
    "jiuzhaigou": ["val/jiuzhaigou"],
    "bijie": ["val/bijie"],
    "sentinel2": ["val/sentinel2"],
    "hokkaido, among slide-free land": [
        "unseen/hokkaido",
        "unseen/slide-free-alps",
        "val/slide-free",
    ],
}
POOL = 40_000
"""Points that are drawn once. Each trial takes its own few at random from each stratum's."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("landslides", type=Path)
    parser.add_argument("--points", type=int, default=500)
    parser.add_argument("--trials", type=int, default=1000)
    options = parser.parse_args()
    print("Scene | Landslide | The map's error | Held | Half-width")
    for name, groups in SCENES.items():
        with tempfile.TemporaryDirectory() as folder, gdal_settings():
            scene = Path(folder, "scene.tif")
            truth = write_labelled(scene, [options.landslides / group for group in groups])
            landslip.detect(scene, folder, outputs="probability,polygons")
            print(
                name, "|", simulated(Path(folder, "scene"), truth, options.points, options.trials)
            )


def simulated(folder: Path, truth: np.ndarray, points: int, trials: int) -> str:
    with open_result(folder) as result:
        summary, grid = result.summary, result.grid
        seen = result.probability.read(grid.box) != 255
        runs, scale = ground_of(result.outlines(), grid), slack_of(grid, summary) / SLACK
        pool = draw_sample(
            result.probability, runs, round(100 * summary["threshold"]), scale, POOL, 0, 1
        )
    real = truth[pool.rows.astype(int), pool.columns.astype(int)]
    area = truth[seen].mean() * sum(pool.sizes.values())
    members = [np.flatnonzero(pool.strata == name) for name in pool.sizes]
    counts = allocate(
        np.array(list(pool.sizes.values())), np.array(list(map(len, members))), points
    )
    rng, rows = np.random.default_rng(0), []
    for _ in range(trials):
        some = np.concatenate([rng.choice(own, n) for own, n in zip(members, counts, strict=True)])
        found = estimate(
            pool.sizes, pool.strata[some], real[some], pool.strata[some] == "landslide"
        )
        rows.append([found.low <= area <= found.high, (found.high - found.low) / 2 / area])
    held, width = np.mean(rows, axis=0)
    error = summary["area_m2"] / area - 1
    return f"{truth[seen].mean():.1%} | {error:+.0%} | {held:.1%} | ±{width:.0%}"


if __name__ == "__main__":
    main()
