"""The figures of a model's card: by source, by landslide, without pixel sizes, and its confidence.

python benchmarks/model_card.py VAL [--model FILE]
"""

import argparse
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from landslip.datasets.folders import find_examples
from landslip.detection.detector import Detector
from landslip.detection.hardware import open_engine
from landslip.imagery.raster import gdal_settings
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.runs import pitch_of
from landslip.model.file import load_model
from landslip.options import Hardware, ReadOptions
from landslip.scoring.evaluation import Case, over_cases
from landslip.scoring.metrics import summarise

CONFIDENCES = 0, 0.3, 0.45, 0.6, 0.75, 1.01


def confidence_and_truth(case: Case, criteria: Criteria) -> np.ndarray:
    """For each landslide that is found: its confidence, and the share of it that is true."""
    found = Landslides.find(case.probability, criteria).components
    true, pitch = np.zeros(len(found.regions)), pitch_of(case.scene.grid.shape[1])
    for tile, box in enumerate(found.tiles):
        runs = found.patch(tile).marked
        truth = case.labels.read(box).landslide[runs.mask(box, pitch)]
        true += np.bincount(runs.ids.repeat(runs.lengths) - 1, truth, len(true))
    return np.array([found.regions.value_sum / 100, true]) / found.regions.pixels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    model, hardware = load_model(options.model), Hardware(device="cpu", precision="fp32")
    card = model.card
    detector = Detector(card, open_engine(model, card.windowing, hardware), hardware.threads)
    criteria = Criteria(threshold=card.threshold, min_area=card.min_area_m2)

    with gdal_settings():
        examples = find_examples(options.val)
        sizeless = [replace(example, read_options=ReadOptions()) for example in examples]
        counts = [
            over_cases(detector, own, lambda c: c.counts(criteria)) for own in (examples, sizeless)
        ]
        pairs = over_cases(detector, examples, lambda case: confidence_and_truth(case, criteria))
    names = [example.group for example in examples]
    stated, unstated = (summarise(list(zip(names, own, strict=True)))["groups"] for own in counts)

    print("| Source | IoU | Precision | Recall | Found, missed, false | IoU, no size | Marked |")
    for name, scores in stated.items():
        pixels, own = scores["pixels"], scores["landslide"]
        figures = [f"{own[key] or 0:.3f}" for key in ("iou", "precision", "recall")]
        figures.append(
            ", ".join(str(scores["objects"][key]) for key in ("found", "missed", "false"))
        )
        figures.append(f"{unstated[name]['landslide']['iou'] or 0:.3f}")
        figures.append(f"{(pixels['tp'] + pixels['fp']) / sum(pixels.values()):.2%}")
        print(f"| {name} | {' | '.join(figures)} |")

    print("\n| Confidence | Landslides | Mean confidence | Mean true share | Mostly true |")
    confidence, true = np.concatenate(pairs, axis=1)
    for low, high in pairwise(CONFIDENCES):
        if (own := (low <= confidence) & (confidence < high)).any():
            means = (f"{values[own].mean():.2f}" for values in (confidence, true, true >= 0.5))
            print(f"| {low} to {min(high, 1)} | {own.sum()} | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
