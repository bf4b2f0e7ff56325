"""The one split that all of an experiment's runs share."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from landslip.datasets.folders import Example, find_examples
from landslip.datasets.layout import part_of
from landslip.errors import DatasetError
from landslip.imagery.bands import RGB, BandSpec
from landslip.parallel import usable_cores
from landslip.progress import Progress
from landslip.training.data.samples import Sample, load_samples, require_both_classes
from landslip.training.data.split import split
from landslip.training.recipe import Recipe
from landslip.training.start import band_names

VALIDATION = "validation"


class Split(NamedTuple):
    training: list[Example]
    scored: dict[str, list[Example]]
    """Validation, and then each test region."""
    shown: dict[Example, str]
    """The examples for the figures, and the region of each."""


def make_split(
    data: Path, val: Path | None, test: Sequence[str], recipe: Recipe, progress: Progress
) -> Split:
    """The split is made at the images' own size and with one seed, so no run can change it."""
    examples = find_examples(data)
    regions = {name: [e for e in examples if _lies_in(e, name)] for name in test}
    for name, members in regions.items():
        if not members or name == VALIDATION:
            folders = ", ".join(sorted({example.group for example in examples})) or "none"
            raise DatasetError(
                f"The test region {name!r} must be a subfolder of {data} with images and masks, "
                f"and not be called {VALIDATION!r}. Its subfolders are: {folders}."
            )
    training = [e for e in examples if not any(_lies_in(e, name) for name in test)]

    wanted = BandSpec(band_names(recipe, RGB, examples[0]))

    def counted(members: Sequence[Example]) -> list[Sample]:
        return load_samples(
            members, wanted, lambda grid: grid.shape, None, usable_cores(), progress
        )

    def by_landslide(members: Sequence[Example]) -> list[Example]:
        return [sample.example for sample in sorted(counted(members), key=lambda s: -s.landslide)]

    validation = find_examples(val) if val else [e for e in training if part_of(e.group) == "val"]
    training = [e for e in training if part_of(e.group) in ("train", None)]
    if not training:
        raise DatasetError(f"All of {data} is for testing, which leaves nothing to train on.")
    if not validation:
        samples = counted(training)
        require_both_classes(samples, training)
        kept, validation = split(samples, recipe.validation_share, 0, None, by_place=False)
        training = [sample.example for sample in kept]
    scored = {VALIDATION: validation, **regions}
    each = max(1, 6 // len(scored))
    shown = {e: name for name, members in scored.items() for e in by_landslide(members)[:each]}
    return Split(training, scored, shown)


def _lies_in(example: Example, region: str) -> bool:
    return f"/{region.casefold().strip('/')}/" in f"/{example.group.casefold()}/"
