"""The experiment file, and the recipes that it asks for."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator

from landslip.files import Settings, StrPath, parse_settings, read_toml
from landslip.model.card import Window, Windowing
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
    beside = {key: path.parent / at for key in ("data", "val") if (at := getattr(experiment, key))}
    trials = []
    for run in experiment.runs:
        source = run.recipe or experiment.recipe
        file = source if (RECIPES / f"{source}.toml").is_file() else path.parent / source
        network = {"network": run.network} if run.network else {}
        for seed in experiment.seeds:
            layers = [network, dict(_dotted(experiment.set)), dict(_dotted(run.set)), changes]
            recipe = load_recipe(file, *layers, {"seed": seed})
            (recipe.windowing or Windowing()).changed(run.window, run.stride, run.blur)
            trials.append(Trial(run, recipe))
    return Plan(path.stem, experiment.model_copy(update=beside), trials)


def _dotted(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """So that `network_settings.cbam = false` changes one setting, and not the whole table."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from ((f"{key}.{inner}", item) for inner, item in value.items())
        else:
            yield key, value
