"""A training run from start to model file, in a folder of its own."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from landslip import __version__
from landslip.datasets.folders import Example, digest
from landslip.detection.detector import Detector, working_shape
from landslip.detection.engine import Hardware, open_engine, use_cuda
from landslip.errors import OutputError
from landslip.files import LOCK, locked, read_json, write_json, writing_to
from landslip.model.convert import write_model
from landslip.model.file import Model, save_model
from landslip.progress import Progress
from landslip.training.batches import Batches
from landslip.training.loop import CHECKPOINT, Trainer
from landslip.training.recipe import Recipe
from landslip.training.samples import load_samples
from landslip.training.split import split_by_share
from landslip.training.start import begin
from landslip.training.validation import validate

MODEL, RECORD = "model.landslip", "run.json"


def run_training(
    recipe: Recipe,
    examples: Sequence[Example],
    validation: Sequence[Example] | None,
    folder: Path,
    hardware: Hardware,
    resume: bool,
    progress: Progress,
) -> Model:
    """Train, pick the threshold on the graph that ships, and write `folder/model.landslip`."""
    record = {
        "format_version": 1,
        "recipe": recipe.identity(),
        "data": digest([*examples, *(validation or ())]),
    }
    cuda = use_cuda(hardware.device)
    with writing_to(folder), locked(folder):
        resuming = _claim(folder, record, resume)
        torch.manual_seed(recipe.seed)
        start = begin(recipe, examples, resuming)
        shape = partial(working_shape, card=start.card)
        samples = load_samples(examples, start.card.bands, shape, progress)
        if validation is None:
            samples, aside = split_by_share(samples, recipe.validation_share, recipe.seed)
            validation = [sample.example for sample in aside]
        else:
            load_samples(validation, start.card.bands, shape, progress)  # fail now, not at the end
        write_json(folder / RECORD, record | {"validation": [str(e.image) for e in validation]})

        trainer = Trainer(start, recipe, Batches(samples, recipe), validation, folder, cuda)
        if resuming:
            trainer.resume()
        network = trainer.run(progress)

        draft = write_model(folder / f".{MODEL}", network, start.card)
        on_cpu = hardware.model_copy(update={"device": "cpu"})
        engine = open_engine(draft, draft.card.windowing, on_cpu)
        detector = Detector(draft.card, engine, on_cpu.threads)
        verdict = validate(detector, validation, recipe.threshold, progress)
        training = start.card.training | {
            "landslip": __version__,
            "recipe": recipe.model_dump(mode="json", exclude={"start", "pretrained", "terms"}),
            "pretrained": bool(recipe.start or recipe.pretrained),
            "steps": trainer.state.step,
            "best_step": trainer.state.best_step,
            "minutes": round(trainer.state.seconds / 60, 1),
            "images": dict(Counter(sample.example.group for sample in samples)),
            "validation_images": len(validation),
            "validation_iou": round(verdict.iou, 4),
        }
        card = draft.card.model_copy(update={"threshold": verdict.threshold, "training": training})
        model = save_model(folder / MODEL, card, draft.weights(), draft.graph())
        draft.path.unlink()
        (folder / CHECKPOINT).unlink()
    (folder / LOCK).unlink(missing_ok=True)
    return model


def _claim(folder: Path, record: dict[str, Any], resume: bool) -> bool:
    """Make sure that the folder is this run's, and say whether to go on from a checkpoint."""
    if (folder / MODEL).exists():
        raise OutputError(f"{folder} already holds a finished model. Choose another folder.")
    if not (folder / CHECKPOINT).exists():
        return False
    if not resume:
        raise OutputError(
            f"{folder} holds an unfinished run. Go on with --resume, or choose another folder."
        )
    earlier = read_json(folder / RECORD) or {"recipe": {}, "data": None}
    changed = [
        key for key, value in record["recipe"].items() if earlier["recipe"].get(key) != value
    ]
    if earlier["data"] != record["data"]:
        changed.append("the data")
    if changed:
        raise OutputError(
            f"{folder} cannot be resumed, because these have changed: {', '.join(changed)}. "
            "Give the first command again with --resume, or choose another folder."
        )
    return True
