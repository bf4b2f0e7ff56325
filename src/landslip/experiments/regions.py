"""The one split that all of an experiment's runs share."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from landslip.datasets.folders import Example, find_examples
from landslip.errors import DatasetError
from landslip.progress import Progress
from landslip.training.recipe import Recipe
from landslip.training.samples import load_samples
from landslip.training.split import split_by_share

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
    if not training:
        raise DatasetError(f"All of {data} is test regions, which leaves nothing to train on.")

    def by_landslide(members: Sequence[Example]) -> list[Example]:
        samples = load_samples(members, recipe.bands, lambda grid: grid.shape, progress)
        return [sample.example for sample in sorted(samples, key=lambda s: -s.landslide)]

    if val is None:
        samples = load_samples(training, recipe.bands, lambda grid: grid.shape, progress)
        sides = split_by_share(samples, recipe.validation_share, seed=0)
        training, validation = ([sample.example for sample in side] for side in sides)
        del samples, sides
    else:
        validation = find_examples(val)
    scored = {VALIDATION: validation, **regions}
    each = max(1, 6 // len(scored))
    shown = {e: name for name, members in scored.items() for e in by_landslide(members)[:each]}
    return Split(training, scored, shown)


def _lies_in(example: Example, region: str) -> bool:
    return f"/{region.casefold().strip('/')}/" in f"/{example.group.casefold()}/"
