"""What two minutes of fine-tuning gain on a source that a model has never seen.

python benchmarks/new_region.py DATASET SOURCE [--model UNSEEN.landslip]

Without --model, it first trains one on the other sources of DATASET.
"""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from timing import run_landslip

import landslip
from landslip.datasets.folders import Example, find_examples
from landslip.imagery.bands import RGB
from landslip.imagery.raster import gdal_settings
from landslip.training.recipe import load_recipe

LABELLED_PIXELS = 1.5e6


def train_without(dataset: Path, source: str, folder: Path, steps: int) -> str:
    weights = load_recipe("bundled").group_weights
    others = {name: weight for name, weight in weights.items() if name != source}
    for name in others:
        shutil.copytree(dataset / name, folder / "others" / name)
    changes = {"group_weights": others, "averaging": 1 - 20 / steps}
    run = landslip.train(
        folder / "others", folder / "unseen", recipe="bundled", steps=steps, set=changes
    )
    return run["model"]


def copy_examples(examples: Sequence[Example], source: Path, folder: Path) -> Path:
    for example in examples:
        for kind, file in {"images": example.image, "masks": example.labels}.items():
            (folder / kind).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / kind)
    shutil.copy(source / "dataset.toml", folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("source", help="a subfolder of the data set")
    parser.add_argument("--model", type=Path, help="one that was trained without that source")
    parser.add_argument("--steps", type=int, default=2000, help="of the model that it trains")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
    options = parser.parse_args()
    source = options.dataset / options.source

    with tempfile.TemporaryDirectory() as scratch, gdal_settings():
        folder = options.keep or Path(scratch)
        unseen = options.model or train_without(
            options.dataset, options.source, folder, options.steps
        )
        examples = find_examples(source)
        examples = [examples[at] for at in np.random.default_rng(0).permutation(len(examples))]
        with closing(examples[0].open(RGB)) as scene:
            count = round(LABELLED_PIXELS / np.prod(scene.grid.shape))
        given = copy_examples(examples[:count], source, folder / "given")
        rest = copy_examples(examples[count:], source, folder / "rest")
        run = run_landslip("train", given, "-o", folder / "tuned", "--from", unseen, "--minutes", 2)
        before, after = (
            landslip.evaluate(rest, model=model)["landslide"]["iou"]
            for model in (unseen, run.result["model"])
        )
    print(
        f"{options.source}: {count} images, {run.result['steps']} steps, {run.seconds:.0f} s in "
        f"all. IoU on the other {len(examples) - count}: {before:.3f} before, {after:.3f} after."
    )


if __name__ == "__main__":
    main()
