"""The end of a run: the threshold, picked on the graph that ships, and the files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from landslip import __version__
from landslip.datasets.folders import Example
from landslip.detection.detector import Detector
from landslip.detection.hardware import Hardware, open_engine
from landslip.model.card import Card
from landslip.model.convert import write_model
from landslip.model.file import save_model
from landslip.networks import Network
from landslip.progress import Progress
from landslip.report.training import write_training_report
from landslip.scoring.evaluation import Case, over_cases
from landslip.scoring.mistakes import Mistake, worst_patches
from landslip.training.loop import State
from landslip.training.recipe import Recipe
from landslip.training.record import MODEL
from landslip.training.split import Sides
from landslip.training.validation import Histograms, judge

REPORT = "report.html"
WORST_CASES = 8


def finish(
    folder: Path,
    network: Network,
    card: Card,
    recipe: Recipe,
    state: State,
    sides: Sides,
    hardware: Hardware,
    progress: Progress,
) -> None:
    draft = write_model(folder / f".{MODEL}", network, card)
    on_cpu = hardware.model_copy(update={"device": "cpu"})
    detector = Detector(card, open_engine(draft, card.windowing, on_cpu), on_cpu.threads)
    histograms = np.array(over_cases(detector, sides.validation, Case.histogram, progress))
    verdict = judge(sides.validation, histograms, recipe.threshold)
    private = {"start", "pretrained", "teachers", "clouds", "terms"}  # its paths must not travel
    training = card.training | {
        "landslip": __version__,
        "recipe": recipe.model_dump(mode="json", exclude=private),
        "pretrained": bool(recipe.start or recipe.pretrained),
        "teachers": len(recipe.teachers),
        "steps": state.step,
        "best_step": state.best_step,
        "minutes": round(state.seconds / 60, 1),
        "images": dict(Counter(sample.example.group for sample in sides.training)),
        "validation_images": len(sides.validation),
        "validation_iou": round(verdict.iou, 4),
    }
    card = card.model_copy(update={"threshold": verdict.threshold, "training": training})
    mistakes = _worst(detector, sides.validation, histograms, round(100 * verdict.threshold))
    write_training_report(folder / REPORT, card, state.history, verdict.curve, mistakes)
    save_model(folder / MODEL, card, draft.weights(), draft.graph())
    draft.path.unlink()


def _worst(
    detector: Detector, examples: Sequence[Example], histograms: Histograms, percent: int
) -> list[Mistake]:
    wrong = histograms[:, 0, percent:].sum(axis=1) + histograms[:, 1, :percent].sum(axis=1)
    worst = [examples[index] for index in np.argsort(-wrong, kind="stable")[:WORST_CASES]]
    each = -(-WORST_CASES // len(worst))
    found = over_cases(detector, worst, lambda case: worst_patches(case, percent, each))
    return sorted((m for own in found for m in own), key=lambda m: -m.wrong)[:WORST_CASES]
