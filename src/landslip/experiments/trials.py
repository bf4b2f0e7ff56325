"""Training and scoring one row. Both are kept under a hash of all that they depend on.

So an experiment resumes, changed settings never meet old results, and experiments that are
written to one folder share the models that they have in common.
"""

import logging
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from landslip import networks
from landslip.datasets.folders import digest
from landslip.detection.detector import Detector
from landslip.detection.engine import Engine
from landslip.detection.hardware import open_engine
from landslip.experiments.plan import Trial
from landslip.experiments.regions import VALIDATION, Split
from landslip.files import hash_of, read_json, replacing, write_json
from landslip.inventory.landslides import Criteria
from landslip.model.convert import load_network
from landslip.model.file import Model, load_model
from landslip.options import Hardware, WindowOptions
from landslip.progress import Progress
from landslip.scoring.evaluation import Preview, over_cases
from landslip.scoring.metrics import Scores, summarise
from landslip.training.record import MODEL
from landslip.training.run import Run

PREVIEW_SIDE = 384

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    trial: Trial
    model: Model
    scores: dict[str, Scores]
    cost: dict[str, float | str]
    previews: list[Preview]


def run_trial(
    trial: Trial, split: Split, folder: Path, hardware: Hardware, progress: Progress
) -> Outcome:
    run, recipe = trial
    validation = split.scored[VALIDATION]
    key = hash_of(recipe.identity(), digest(split.training), digest(validation))
    home = folder / "runs" / f"{recipe.network or 'continued'}-{key}"
    if not (home / MODEL).exists():
        log.info("Training %s, seed %d, in %s", run.name, recipe.seed, home)
        Run(recipe, split.training, validation, home, hardware, resume=True)(progress=progress)
    model = load_model(home / MODEL)

    card = model.card.with_windowing(WindowOptions.of(dict(run)))
    regions = {name: digest(examples) for name, examples in split.scored.items()}
    key = hash_of(model.sha256, card.windowing.model_dump(), regions, hardware.device)
    record, pictures = home / f"scores-{key}.json", home / f"previews-{key}.npz"
    stored = read_json(record)
    if stored is None or not pictures.exists():
        engine = open_engine(model, card.windowing, hardware)
        detector = Detector(card, engine, hardware.threads)
        previews = over_cases(detector, list(split.shown), lambda case: case.preview(PREVIEW_SIDE))
        with replacing(pictures) as partial:
            np.savez_compressed(partial, *(array for preview in previews for array in preview))
        stored = {
            "scores": _score(detector, split, progress),
            "cost": _cost(model, engine, card.windowing.size),
        }
        write_json(record, stored)
    with np.load(pictures) as file:
        arrays = list(file.values())
    previews = [Preview(*arrays[first : first + 3]) for first in range(0, len(arrays), 3)]
    return Outcome(trial, model, stored["scores"], stored["cost"], previews)


def _score(detector: Detector, split: Split, progress: Progress) -> dict[str, Scores]:
    criteria = Criteria(threshold=detector.card.threshold, min_area=detector.card.min_area_m2)
    scores = {}
    for region, examples in split.scored.items():
        counts = over_cases(detector, examples, lambda case: case.counts(criteria), progress)
        scores[region] = summarise([("", image) for image in counts])
    return scores


def _cost(model: Model, engine: Engine, side: int) -> dict[str, float | str]:
    """For one window. Where that is the whole image, for one of the size that `window` gives."""
    network, bands = load_network(model), len(model.card.bands)
    window = np.zeros((1, bands, side, side), np.uint8)
    seconds = []
    for _ in range(4):
        began = time.perf_counter()
        engine(window)
        seconds.append(time.perf_counter() - began)
    return {
        "parameters": networks.parameter_count(network),
        "window": side,
        "multiply_adds": networks.multiply_adds(network, bands, side),
        "window_ms": round(1000 * median(seconds[1:]), 1),
        "engine": f"{engine.name} {engine.precision}",
        "training_minutes": model.card.training["minutes"],
    }
