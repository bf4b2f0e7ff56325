"""`compare`: several recipes on one split, as one table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from landslip.errors import OptionError
from landslip.experiments.outputs import write_outputs
from landslip.experiments.plan import load_plan
from landslip.experiments.regions import make_split
from landslip.experiments.table import Row, rows_of
from landslip.experiments.trials import run_trial
from landslip.files import StrPath, writing_to
from landslip.imagery.raster import gdal_settings
from landslip.options import DataOptions, Hardware, TrainOptions
from landslip.progress import Progress, tracked
from landslip.training.recipe import changes_of


class Compared(TypedDict):
    rows: list[Row]
    """One for each run, region and seed, as in the CSV."""
    files: list[str]


def run_experiment(
    experiment: StrPath, folder: Path, keywords: Mapping[str, Any], progress: Progress
) -> Compared:
    plan = load_plan(experiment, changes_of(TrainOptions.of(keywords)))
    hardware, given = Hardware.of(keywords), DataOptions.of(keywords)
    dataset = given.data or plan.experiment.data
    if dataset is None:
        raise OptionError(f"The experiment {plan.name} names no data. Give it with --data.")
    with gdal_settings():
        validation = given.val or plan.experiment.val
        split = make_split(
            dataset, validation, plan.experiment.test, plan.trials[0].recipe, progress
        )
        with writing_to(folder):
            trials = tracked(plan.trials, len(plan.trials), "Runs", progress)
            outcomes = [run_trial(trial, split, folder, hardware, progress) for trial in trials]
            files = write_outputs(folder, plan, split, outcomes)
    return Compared(rows=rows_of(outcomes), files=list(map(str, files)))
