"""How the bundled recipe does on a source that it never saw, in short runs.

python benchmarks/left_out.py TRAIN VAL -o FOLDER
"""

import argparse
import tempfile
from pathlib import Path

import landslip
from landslip.training.recipe import load_recipe


def train_without(dataset: Path, source: str, folder: Path, steps: int) -> None:
    weights = {k: v for k, v in load_recipe("bundled").group_weights.items() if k != source}
    changes = {"group_weights": weights, "averaging": 1 - 20 / steps, "threshold": 0.5}
    with tempfile.TemporaryDirectory() as others:
        for name in weights:
            Path(others, name).symlink_to(dataset.resolve() / name)
        landslip.train(others, folder, recipe="bundled", steps=steps, set=changes, resume=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("val", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="keeps the models")
    parser.add_argument("--sources", default="jiuzhaigou,bijie,sentinel2,sichuan,nothing")
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args()
    for source in options.sources.split(","):
        model = options.output / source / "model.landslip"
        if not model.exists():
            train_without(options.train, source, model.parent, options.steps)
        groups = landslip.evaluate(options.val, model=model)["groups"]
        ious = (f"{name} {group['landslide']['iou'] or 0:.3f}" for name, group in groups.items())
        print(f"Without {source}: {', '.join(ious)}", flush=True)


if __name__ == "__main__":
    main()
