"""A model on ground that it never saw: landslides, false alarms, cloud, and how it bears a cut.

python benchmarks/new_events.py DATA CLOUDS [--model FILE]

DATA holds landslides/unseen, landslides/val and scenes/dolomites. CLOUDS is the held-out data set
that cloud_chips.py makes. A landslide that is hidden as cloud counts as missed.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

import landslip
from landslip.datasets.folders import find_examples
from landslip.detection.detector import Detector
from landslip.detection.hardware import open_engine
from landslip.imagery.products import find_sources
from landslip.imagery.raster import gdal_settings
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.runs import pitch_of
from landslip.model.file import load_model
from landslip.options import Hardware
from landslip.scoring.evaluation import Case, over_cases

CUTS = (96, 96), (37, 101), (5, 3)


def tally(case: Case, criteria: Criteria) -> np.ndarray:
    """Pixels by label (0, 1) and by answer (neither, landslide, cloud)."""
    found, counts = Landslides.find(case.probability, criteria).components, np.zeros(6, int)
    for tile, box in enumerate(found.tiles):
        marked, clear = (
            runs.mask(box, pitch_of(case.scene.grid.shape[1])) for runs in found.patch(tile)
        )
        truth, known = case.labels.read(box)
        counts += np.bincount(
            (3 * truth + marked + 2 * ~clear)[known & case.scene.valid(box)], minlength=6
        )
    return counts.reshape(2, 3)


def by_group(detector: Detector, dataset: Path) -> dict[str, np.ndarray]:
    card, examples = detector.card, find_examples(dataset)
    criteria = Criteria(threshold=card.threshold, min_area=card.min_area_m2)
    groups = defaultdict(lambda: np.zeros((2, 3), int))
    for example, counts in zip(
        examples, over_cases(detector, examples, lambda case: tally(case, criteria)), strict=True
    ):
        groups[example.group] += counts
    return groups


def agreement(scene: Path, model: Path | None, placed: bool) -> list[float]:
    """The IoU of each cut's map with the whole scene's. Unless `placed`, a cut moves on the map."""
    (source,) = find_sources([scene])
    with source.open() as dataset, tempfile.TemporaryDirectory() as folder:
        masks = []
        for top, left in ((0, 0), *CUTS):
            values = dataset.read()[:, top:, left:]
            place = dataset.transform @ Affine.translation(left * placed, top * placed)
            path, size = Path(folder, f"{top}.tif"), values.shape[::-1]
            with rasterio.open(
                path, "w", "GTiff", *size, dataset.crs, place, values.dtype, dataset.nodata
            ) as file:
                file.write(values)
                file.descriptions, file.colorinterp = dataset.descriptions, dataset.colorinterp
            landslip.detect(path, folder, model=model, outputs="mask")
            with rasterio.open(path.with_suffix("") / "mask.tif") as file:
                masks.append(file.read(1) == 1)
    pairs = ((masks[0][top:, left:], cut) for (top, left), cut in zip(CUTS, masks[1:], strict=True))
    return [np.sum(whole & cut) / np.sum(whole | cut) for whole, cut in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("clouds", type=Path)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    model, hardware = load_model(options.model), Hardware(device="cpu")
    engine = open_engine(model, model.card.windowing, hardware)
    detector = Detector(model.card, engine, hardware.threads, clouds=True)

    print("| Group | IoU | Precision | Recall | Landslide hidden | Rest marked | Rest hidden |")
    for part in ("unseen", "val"):
        ious = []
        for name, (rest, slides) in by_group(detector, options.data / "landslides" / part).items():
            figures = ["", "", "", ""]
            if slides.any():
                ious.append(slides[1] / (slides.sum() + rest[1]))
                shares = ious[-1], slides[1] / (slides[1] + rest[1]), slides[1] / slides.sum()
                figures = [*(f"{share:.3f}" for share in shares), f"{slides[2] / slides.sum():.2%}"]
            figures += [f"{count / rest.sum():.2%}" for count in rest[1:]]
            print(f"| {part}/{name} | {' | '.join(figures)} |")
        print(f"| {part}, mean | {np.mean(ious):.3f} |")

    print("\n| Cloud | Found | Taken for landslide | Clear ground hidden |")
    for name, (clear, cloud) in by_group(detector, options.clouds).items():
        shares = cloud[2] / cloud.sum(), cloud[1] / cloud.sum(), clear[2] / clear.sum()
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |")

    print(f"\n| Cut by {CUTS} px | In its place | Moved on the map |")
    jinsha = options.data / "landslides/unseen/jinsha/images/area_A.tif"
    for scene in (options.data / "scenes/dolomites", jinsha):
        rows = (agreement(scene, options.model, placed) for placed in (True, False))
        print(f"| {scene.name} |", *(f"{min(row):.2f} to {max(row):.2f} |" for row in rows))


if __name__ == "__main__":
    with gdal_settings():
        main()
