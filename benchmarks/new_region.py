"""What two minutes of fine-tuning gain on a source that a model has never seen.

python benchmarks/new_region.py SOURCE ELSEWHERE MODEL

SOURCE is a data set of images of one size, of which a few are given. ELSEWHERE is one of other
places in the same event, on which the gain is scored. MODEL was trained on neither.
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
from landslip.imagery.bands import COLOUR
from landslip.imagery.raster import gdal_settings

LABELLED_PIXELS = 1.5e6


def copy_examples(examples: Sequence[Example], source: Path, folder: Path) -> Path:
    for example in examples:
        for kind, file in {"images": example.image, "masks": example.labels}.items():
            (folder / kind).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / kind)
    shutil.copy(source / "dataset.toml", folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("elsewhere", type=Path)
    parser.add_argument("model", type=Path)
    options = parser.parse_args()
    source, unseen = options.source, options.model

    with tempfile.TemporaryDirectory() as scratch, gdal_settings():
        folder = Path(scratch)
        examples = find_examples(source)
        examples = [examples[at] for at in np.random.default_rng(0).permutation(len(examples))]
        with closing(examples[0].open(COLOUR)) as scene:
            count = round(LABELLED_PIXELS / np.prod(scene.grid.shape))
        given = copy_examples(examples[:count], source, folder / "given")
        run = run_landslip("train", given, "-o", folder / "tuned", "--from", unseen, "--minutes", 2)
        before, after = (
            landslip.evaluate(options.elsewhere, model=model)["landslide"]["iou"]
            for model in (unseen, run.result["model"])
        )
    print(
        f"{source.name}: {count} images, {run.result['steps']} steps, {run.seconds:.0f} s in "
        f"all. IoU elsewhere: {before:.3f} before, {after:.3f} after."
    )


if __name__ == "__main__":
    main()
