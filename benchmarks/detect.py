"""`landslip detect` and its companions, whole process, beside U-Net's network time alone.

python benchmarks/detect.py DATASET... --stable DATASET [--only large,tiles]
"""

import argparse
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, pairwise
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np
import rasterio.shutil
from affine import Affine
from mosaic import CRS, cells, transform, write_hills, write_mosaic, write_sparse
from timing import Timed, run_landslip, run_python

EVERY = "large,same,event,coarse,cluster,stages,small,tiles,memory,formats,terrain,change,inventory"

# The API's progress marks the stages.
STAGES = """
import json, sys, time
marks = {"Importing": time.perf_counter()}
import landslip, landslip.pipeline.batch
detect = landslip.detect
marks["Opening the scene and the model"] = time.perf_counter()
after = {"Detecting": "Saving", "Saving": "Joining", "Outlining": "The rest"}
def progress(stage, done, total):
    marks.setdefault(stage, time.perf_counter())
    if done == total:
        marks.setdefault(after[stage], time.perf_counter())
detect(sys.argv[1], sys.argv[2], model=sys.argv[3] or None, device="cpu", progress=progress)
print(json.dumps(marks | {"": time.perf_counter()}))
"""


@dataclass
class Bench:
    folder: Path
    images: list[np.ndarray]
    side: int
    model: Path | None
    precision: str
    stable: list[np.ndarray] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._outputs = (self.folder / f"out{number}" for number in count())

    def output(self) -> Path:
        return next(self._outputs)

    def scene(self, side: int, name: str = "", **layout: object) -> Path:
        path = self.folder / f"{name}{side}.tif"
        return path if path.exists() else write_mosaic(path, self.images, side, **layout)

    def detect(self, title: str, scene: Path, *options: object) -> Timed:
        model = ("--model", self.model) if self.model else ()
        where = "-o", self.output(), "--device", "cpu", "--precision", self.precision
        run = run_landslip("detect", scene, *where, *model, *options)
        scenes = run.result["scenes"]
        worked = sum(
            s["mapped_pixels"]
            * min(1, s["working_width"] * s["working_height"] / (s["width"] * s["height"]))
            for s in scenes
        )
        run.result["rate"] = worked / 1e6 / run.seconds
        found, precision = run.result["count"], scenes[0]["precision"]
        more = f"{run.result['rate']:.2f} Mpx/s, {found:,} landslides, {precision}"
        return shown(title, run, more)

    @cached_property
    def largest(self) -> Timed:
        return self.detect(f"{self.side:,} px", self.scene(self.side))

    @cached_property
    def peer(self) -> float:
        import segmentation_models_pytorch as smp
        from peer import peer_rate

        rate = peer_rate(smp.Unet("resnet34", encoder_weights=None, classes=2), 2048, 512, 0.5)
        print(f"U-Net ResNet-34 with MONAI, 2,048 px: {rate:.3f} Mpx/s")
        return rate

    def against_peer(self, run: Timed) -> None:
        print(f"Times U-Net: {run.result['rate'] / self.peer:.1f}")

    def large(self) -> None:
        self.against_peer(self.largest)
        report = Path(self.largest.result["scenes"][0]["folder"], "report.html")
        print(f"Its report: {report.stat().st_size / 1e6:.1f} MB")

    def same(self) -> None:
        """The bundled network itself under the peer's windows."""
        from peer import peer_rate

        from landslip.model.convert import load_network
        from landslip.model.file import load_model

        rate = peer_rate(load_network(load_model(self.model)), 4096, 512, 0.5)
        times = self.largest.result["rate"] / rate
        print(f"The same network with MONAI, 4,096 px: {rate:.2f} Mpx/s. Times that: {times:.1f}")

    def event(self) -> None:
        """One cell in twenty is from the data sets, and the rest has no landslide."""
        images = self.images + self.stable * (19 * len(self.images) // len(self.stable))
        scene = write_mosaic(self.folder / "event.tif", images, self.side)
        self.against_peer(self.detect("Mostly stable ground", scene))

    def coarse(self) -> None:
        for metres in (3, 10):
            scene = self.scene(self.side // 2, f"{metres}m", metres=metres)
            self.against_peer(self.detect(f"{self.side // 2:,} px at {metres} m", scene))

    def cluster(self) -> None:
        """Two workers in processes of their own. The share is of all processor time."""
        from distributed import Client

        with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
            before = sum(client.run(process_time).values())
            address = client.scheduler.address
            run = self.detect("On a cluster", self.scene(self.side), "--cluster", address)
            theirs = sum(client.run(process_time).values()) - before
        print(f"The command's share: {run.processor / (run.processor + theirs):.0%}")

    def stages(self) -> None:
        run = run_python("-c", STAGES, self.scene(self.side // 2), self.output(), self.model or "")
        shown(f"The Python API, {self.side // 2:,} px", run)
        for (name, start), (_, end) in pairwise(run.result.items()):
            print(f"  {name}: {(end - start) / run.seconds:.0%}")

    def small(self) -> None:
        ours = median(self.detect("1,024 px", self.scene(1024)).seconds for _ in range(3))
        peer = median(
            run_python("-c", "import segmentation_models_pytorch").seconds for _ in range(3)
        )
        print(f"import segmentation_models_pytorch: {peer:.2f} s. Share: {ours / peer:.2f}")

    def tiles(self) -> None:
        (self.folder / "tiles").mkdir()
        for number in range(500):
            path = self.folder / "tiles" / f"{number}.tif"
            with rasterio.open(write_mosaic(path, self.images, 256, seed=number), "r+") as file:
                file.transform @= Affine.translation(number % 25 * 256, number // 25 * 256)
        run = self.detect("500 tiles", self.folder / "tiles", "--outputs", "mask")
        share = run.result["rate"] / self.largest.result["rate"]
        print(f"Share of the large scene's rate: {share:.2f}")

    def memory(self) -> None:
        alone = self.detect("4,096 px", self.scene(4096))
        sparse = write_sparse(self.folder / "sparse.vrt", self.scene(2048), 2048, 100_000, 4)
        run = self.detect("100,000 px, of which four tiles of 2,048 px are data", sparse)
        print(f"Times its data alone: {run.seconds / alone.seconds:.1f}")

    def formats(self) -> None:
        self.detect("4,096 px, striped", self.scene(4096, "striped", tiled=False))
        rasterio.shutil.copy(self.scene(4096), self.folder / "plain.jpg", driver="JPEG")
        self.detect("4,096 px, a JPEG file", self.folder / "plain.jpg")
        self.detect("8,192 px at 0.5 m", self.scene(8192, "fine", metres=0.5))

    def terrain(self) -> None:
        dems = {"1″, in degrees": True, "1 m": False}
        for name, coarse in dems.items():
            dem = write_hills(self.folder / "dem.tif", self.scene(self.side), coarse)
            self.against_plain(f"--dem, {name}", "--dem", dem)

    def change(self) -> None:
        self.against_plain("--before", "--before", self.scene(self.side, "before", seed=1))

    def against_plain(self, title: str, *options: object) -> None:
        run = self.detect(title, self.scene(self.side), *options)
        print(f"It adds {run.seconds / self.largest.seconds - 1:.0%}")

    def inventory(self) -> None:
        result = Path(self.largest.result["scenes"][0]["folder"])
        again = self.output()
        shown("vectorize", run_landslip("vectorize", result, "-o", again, "--threshold", 0.4))
        shown("score against a mask", run_landslip("score", result, again))
        shown("score against polygons", run_landslip("score", result, again / "landslides.gpkg"))
        rng = np.random.default_rng(0)
        self.vectorize("one landslide", self.side, lambda shape: 90 * (rng.random(shape) > 1e-4))
        self.vectorize("speckle", 4096, lambda shape: 90 * (rng.random(shape) < 0.5))

    def vectorize(self, title: str, side: int, percents) -> None:
        path = self.folder / f"{title}.tif"
        layout = {"dtype": "uint8", "tiled": True, "compress": "deflate"}
        with rasterio.open(path, "w", "GTiff", side, side, 1, CRS, transform(), **layout) as file:
            for top in range(0, side, 256):
                file.write(np.uint8(percents((1, 256, side))), window=((top, top + 256), (0, side)))
        run = run_landslip("vectorize", path, "-o", self.output(), "--min-area", 25)
        shown(f"vectorize, {title}, {side:,} px", run, f"{run.result['count']:,} landslides")


def shown(title: str, run: Timed, more: str = "") -> Timed:
    print(f"{title}: {run.seconds:.2f} s, peak {run.mebibytes:.0f} MiB. {more}", flush=True)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+", help="whose images make the scenes")
    parser.add_argument("--only", default=EVERY)
    parser.add_argument("--stable", type=Path, required=True, help="a data set with no landslide")
    parser.add_argument("--side", type=int, default=16_384, help="of the large scene")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        images = [cell for dataset in options.datasets for cell in cells(dataset)]
        bench = Bench(Path(folder), images, options.side, options.model, options.precision)
        bench.stable = cells(options.stable)
        for name in options.only.split(","):
            getattr(bench, name)()


if __name__ == "__main__":
    main()
