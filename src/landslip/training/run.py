"""A training run from start to model file, in a folder of its own."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict

import numpy as np
import torch

from landslip.datasets.folders import (
    DatasetSettings,
    Example,
    digest,
    find_examples,
    find_validation,
)
from landslip.datasets.ground import KEY, Ground
from landslip.datasets.scenes import scene_examples
from landslip.detection.detector import Detector, working_shape
from landslip.detection.hardware import open_engine, use_cuda
from landslip.errors import OptionError
from landslip.files import locked, writing_to
from landslip.imagery.raster import gdal_settings
from landslip.imagery.vector_paths import is_vector
from landslip.inventory.result import is_result, open_result
from landslip.model.card import Card
from landslip.model.convert import write_model
from landslip.model.file import BUNDLED, Model, load_model, save_model
from landslip.networks import Network
from landslip.options import DataOptions, Hardware, TrainOptions, flag
from landslip.progress import Progress, silent
from landslip.report.training import write_training_report
from landslip.scoring.evaluation import Case, over_cases
from landslip.scoring.mistakes import Mistake, worst_patches
from landslip.training.data.batches import Batches
from landslip.training.data.cache import PageCache
from landslip.training.data.checked import checked_examples
from landslip.training.data.footprints import ground_of
from landslip.training.data.samples import Sample, load_samples, require_both_classes
from landslip.training.data.split import Split, choose_split
from landslip.training.distributed import Rank, process_group
from landslip.training.recipe import Recipe, changes_of, load_recipe
from landslip.training.record import MODEL, claim, write_record
from landslip.training.start import begin
from landslip.training.trainer import CHECKPOINT, Histograms, State, Trainer, judge
from landslip.version import __version__

REPORT = "report.html"
WORST_CASES = 8


log = logging.getLogger(__name__)


class Trained(TypedDict):
    model: str
    """The file that `detect` takes."""
    report: str
    steps: int
    best_step: int
    threshold: float
    validation_iou: float


def train_model(
    paths: Sequence[Path], folder: Path, keywords: Mapping[str, Any], progress: Progress
) -> Trained:
    options, data = TrainOptions.of(keywords), DataOptions.of(keywords)
    stated, hardware = DatasetSettings.of(keywords), Hardware.of(keywords)
    with gdal_settings(), TemporaryDirectory() as scratch:
        if data.labels:
            begun = options.resume and (folder / CHECKPOINT).exists()
            if is_vector(data.labels) and not (stated.aoi or data.all_checked or begun):
                raise OptionError(
                    f"{data.labels} does not say which ground was checked, and all that it leaves "
                    "unmarked would be learnt as stable. Give the checked ground as --aoi, or "
                    f"--all-checked if every landslide of {paths[0]} is in it."
                )
            examples = scene_examples(paths, data.labels, stated)
        elif is_result(paths[0]):
            examples, options = _of_results(paths, options, stated, Path(scratch))
        else:
            examples = [own for path in paths for own in find_examples(path, None, stated)]
        recipe = load_recipe(options.recipe, changes_of(options))
        validation = find_validation(data.val, stated) if data.val else None
        if options.resume and not folder.exists():
            log.info("There is no run in %s to resume, so a new one begins.", folder)
        model = Run(recipe, examples, validation, folder, hardware, options.resume)(
            progress=progress
        )
    record = model.card.training
    return Trained(
        model=str(model.path),
        report=str(model.path.with_name(REPORT)),
        steps=record["steps"],
        best_step=record["best_step"],
        threshold=model.card.threshold,
        validation_iou=record["validation_iou"],
    )


def _of_results(
    paths: Sequence[Path], options: TrainOptions, stated: DatasetSettings, scratch: Path
) -> tuple[list[Example], TrainOptions]:
    """Their checked ground. Fine-tuning goes on from the model that mapped the first."""
    if stated.model_fields_set:
        raise OptionError(
            f"{flag(min(stated.model_fields_set))} is for scenes and labels. A result says itself "
            "how it is read, and which ground is checked."
        )
    examples = []
    for at, path in enumerate(paths):
        with open_result(path) as result:
            (own := scratch / str(at)).mkdir()
            examples += checked_examples(result, own)
            model = result.model(result.summary.get("learning", {}).get("base"))
        chosen = options.from_model or options.network or options.recipe != TrainOptions().recipe
        if not at and not chosen and model and model.path != BUNDLED:
            options = options.model_copy(update={"from_model": model.path})
    return examples, options


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    examples: Sequence[Example]
    validation: Sequence[Example] | None
    folder: Path
    hardware: Hardware
    resume: bool

    def __call__(self, rank: Rank | None = None, progress: Progress = silent) -> Model:
        """Train, and write `folder/model.landslip`. Every process of a run does this."""
        folder, workers = self.folder, self.hardware.threads
        with ExitStack() as stack:
            fabric = stack.enter_context(
                process_group(use_cuda(self.hardware.device), self.hardware.devices, rank, self)
            )
            stack.enter_context(writing_to(folder))
            if fabric.is_global_zero:
                stack.enter_context(locked(folder))
            else:
                progress = silent
            cloudy = find_examples(Path(self.recipe.clouds)) if self.recipe.clouds else []
            data = digest([*self.examples, *(self.validation or ()), *cloudy])
            claimed = claim(folder, self.recipe, data, self.resume)
            recipe = claimed.recipe
            if recipe.batch < fabric.world_size:
                raise OptionError(
                    f"A batch of {recipe.batch} cannot be shared among {fabric.world_size} "
                    "processes. Raise --batch."
                )
            torch.manual_seed(recipe.seed)
            start = begin(recipe, self.examples, claimed.resuming, claimed.origin)
            cache = stack.enter_context(closing(PageCache(folder, fabric.world_size)))

            def load(examples: Sequence[Example], keep: bool) -> list[Sample]:
                shape = partial(working_shape, card=start.card)
                samples = load_samples(
                    examples,
                    start.card.band_spec,
                    shape,
                    cache if keep else None,
                    workers,
                    progress,
                )
                require_both_classes(samples, examples)
                return samples

            split = choose_split(self.examples, self.validation, recipe, load, claimed.split_rules)
            if any(sample.landslide and not sample.grid.measurable for sample in split.training):
                # It learns such landslides as they are stored, and so must be shown them that way.
                start = start._replace(card=start.card.model_copy(update={"seek_scale": False}))
            start = start._replace(card=_with_ground(start.card, recipe, split.training))
            clouds = load(cloudy, True) if cloudy else []
            batches = Batches(split.training, recipe, fabric.global_rank, fabric.world_size, clouds)
            trainer = Trainer(start, recipe, split.validation, folder, fabric)
            if claimed.resuming:
                trainer.resume()
            elif fabric.is_global_zero:
                write_record(folder, recipe, data, split.validation)
            network = trainer.run(batches, progress)
            if fabric.is_global_zero:
                finish(
                    folder,
                    network,
                    start.card,
                    recipe,
                    trainer.state,
                    split,
                    self.hardware,
                    progress,
                )
                (folder / CHECKPOINT).unlink()
            fabric.barrier()
        return load_model(folder / MODEL)


def _with_ground(card: Card, recipe: Recipe, samples: Sequence[Sample]) -> Card:
    """With the ground of these samples, of the starting model, and of the teachers."""
    files = recipe.teacher_files
    if (
        recipe.start and KEY not in card.training
    ):  # else the card stands in for a model that is gone
        files = [*recipe.weight_files, *files]
    cards = [card, *(load_model(file).card for file in files)]
    ground = Ground.union([ground_of(samples), *(Ground.of(own.training) for own in cards)])
    return card.model_copy(update={"training": card.training | {KEY: ground.packed()}})


def finish(
    folder: Path,
    network: Network,
    card: Card,
    recipe: Recipe,
    state: State,
    split: Split,
    hardware: Hardware,
    progress: Progress,
) -> None:
    draft = write_model(folder / f".{MODEL}", network, card)
    on_cpu = hardware.model_copy(update={"device": "cpu"})
    detector = Detector(card, open_engine(draft, card.windowing, on_cpu), on_cpu.threads)
    histograms = np.array(over_cases(detector, split.validation, Case.histogram, progress))
    verdict = judge(split.validation, histograms, recipe.threshold)
    if not state.history:  # the run was too short to have a choice of steps
        state.note(verdict)
        state.publish(folder)
    private = {"start", "pretrained", "teachers", "clouds", "terms"}  # its paths must not travel
    training = card.training | {
        "landslip": __version__,
        "recipe": recipe.model_dump(mode="json", exclude=private),
        "pretrained": bool(recipe.start or recipe.pretrained),
        "teachers": len(recipe.teachers),
        "steps": state.step,
        "best_step": state.best_step,
        "minutes": round(state.seconds / 60, 1),
        "images": dict(Counter(sample.example.group for sample in split.training)),
        "validation_images": len(split.validation),
        "validation_iou": round(verdict.iou, 4),
    }
    card = card.model_copy(update={"threshold": verdict.threshold, "training": training})
    mistakes = _worst(detector, split.validation, histograms, round(100 * verdict.threshold))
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
