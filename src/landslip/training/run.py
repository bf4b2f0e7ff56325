"""A training run from start to model file, in a folder of its own."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from landslip.datasets.folders import Example, digest, find_examples
from landslip.detection.detector import working_shape
from landslip.detection.hardware import Hardware, use_cuda
from landslip.errors import OptionError
from landslip.files import LOCK, locked, writing_to
from landslip.model.file import Model, load_model
from landslip.progress import Progress, silent
from landslip.training.batches import Batches
from landslip.training.finish import finish
from landslip.training.loop import CHECKPOINT, Trainer
from landslip.training.recipe import Recipe
from landslip.training.record import MODEL, claim, write_record
from landslip.training.samples import Sample, load_samples, require_both_classes
from landslip.training.sides import choose_sides
from landslip.training.spool import Spool
from landslip.training.start import begin
from landslip.training.team import Seat, team


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    examples: Sequence[Example]
    validation: Sequence[Example] | None
    folder: Path
    hardware: Hardware
    resume: bool
    devices: int = 1

    def __call__(self, seat: Seat | None = None, progress: Progress = silent) -> Model:
        """Train, and write `folder/model.landslip`. Every process of a run does this."""
        folder, workers = self.folder, self.hardware.threads
        with ExitStack() as stack:
            fabric = stack.enter_context(
                team(use_cuda(self.hardware.device), self.devices, seat, self)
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
            spool = stack.enter_context(closing(Spool(folder, fabric.world_size)))

            def load(examples: Sequence[Example], keep: bool) -> list[Sample]:
                shape = partial(working_shape, card=start.card)
                samples = load_samples(
                    examples, start.card.wanted, shape, spool if keep else None, workers, progress
                )
                require_both_classes(samples, examples)
                return samples

            sides = choose_sides(self.examples, self.validation, claimed, load)
            if any(sample.landslide and not sample.grid.measurable for sample in sides.training):
                # It learns such landslides as they are stored, and so must be shown them that way.
                start = start._replace(card=start.card.model_copy(update={"seek_scale": False}))
            clouds = load(cloudy, True) if cloudy else []
            batches = Batches(sides.training, recipe, fabric.global_rank, fabric.world_size, clouds)
            trainer = Trainer(start, recipe, sides.validation, folder, fabric)
            if claimed.resuming:
                trainer.resume()
            elif fabric.is_global_zero:
                write_record(folder, recipe, data, sides.validation)
            network = trainer.run(batches, progress)
            if fabric.is_global_zero:
                finish(
                    folder,
                    network,
                    start.card,
                    recipe,
                    trainer.state,
                    sides,
                    self.hardware,
                    progress,
                )
                (folder / CHECKPOINT).unlink()
            fabric.barrier()
        (folder / LOCK).unlink(missing_ok=True)
        return load_model(folder / MODEL)
