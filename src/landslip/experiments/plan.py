"""The experiment file, and the recipes that it asks for."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator

from landslip.errors import LandslipError, OptionError
from landslip.files import Settings, StrPath, hash_of, parse_settings, read_toml
from landslip.model.card import Windowing
from landslip.options import Window
from landslip.training.recipe import RECIPES, Recipe, find_file, load_recipe

PAPERS = Path(__file__).with_name("papers")


class Run(Settings):
    """A row of the table. Rows that differ only in windowing share a trained model."""

    name: str
    recipe: str | None = None
    network: str | None = None
    set: dict[str, Any] = {}
    window: Window | None = None
    stride: int | None = None
    blur: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _recipe_fields_go_in_set(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key in Recipe.model_fields and key not in cls.model_fields:
                raise ValueError(f"write {key} as set.{key}")
        return values


class Experiment(Settings):
    title: str = ""
    data: Path | None = None
    val: Path | None = None
    test: tuple[str, ...] = ()
    """Subfolders of the data that no run trains or validates on."""
    recipe: str = "finetune"
    seeds: tuple[int, ...] = Field(default=(0,), min_length=1)
    set: dict[str, Any] = {}
    runs: tuple[Run, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({run.name for run in self.runs}) < len(self.runs):
            raise ValueError("two runs have the same name")
        return self


class Trial(NamedTuple):
    run: Run
    recipe: Recipe


class Plan(NamedTuple):
    name: str
    experiment: Experiment
    trials: list[Trial]


def load_plan(name: StrPath, changes: Mapping[str, Any]) -> Plan:
    """Read an experiment and check every recipe, so that a typo does not surface after hours."""
    path = find_file(name, PAPERS, "experiment")
    experiment = parse_settings(Experiment, read_toml(path), path)
    places = {key: getattr(experiment, key) for key in ("data", "val")}
    beside = {key: path.parent / place.expanduser() for key, place in places.items() if place}
    trials: dict[str, Trial] = {}
    for run, seed in product(experiment.runs, experiment.seeds):
        try:
            trial = Trial(run, _recipe(run, seed, experiment, changes, path.parent))
        except LandslipError as error:
            raise OptionError(f"{path}, run {run.name!r}: {error}") from error
        key = hash_of(trial.recipe.model_dump(mode="json"), run.window, run.stride, run.blur)
        if key in trials:
            raise OptionError(
                f"{path}: with these settings, {trials[key].run.name!r} and {run.name!r} are the "
                "same run, so there is nothing to compare."
            )
        trials[key] = trial
    return Plan(path.stem, experiment.model_copy(update=beside), list(trials.values()))


def _recipe(
    run: Run, seed: int, experiment: Experiment, changes: Mapping[str, Any], folder: Path
) -> Recipe:
    """What a run says of itself is what its row is about, so nothing overrules that."""
    source = run.recipe or experiment.recipe
    file = source if (RECIPES / f"{source}.toml").is_file() else folder / source
    own = ({"network": run.network} if run.network else {}) | dict(_dotted(run.set))
    layers = [dict(_dotted(experiment.set)), changes, own]
    if any("seed" in layer for layer in layers):
        raise OptionError("give seeds as the experiment's `seeds`, not as a setting.")
    recipe = load_recipe(file, *layers, {"seed": seed})
    (recipe.windowing or Windowing()).changed(run.window, run.stride, run.blur)
    return recipe


def _dotted(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """So that `network_settings.cbam = false` changes one setting, and not the whole table."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield key, value
