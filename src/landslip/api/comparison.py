"""`compare`: several recipes on one split, as one table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from landslip.api.options import given, settings
from landslip.detection.hardware import Device, Hardware
from landslip.errors import OptionError
from landslip.experiments.outputs import write_outputs
from landslip.experiments.plan import load_plan
from landslip.experiments.regions import make_split
from landslip.experiments.table import Row, rows_of
from landslip.experiments.trials import run_trial
from landslip.files import StrPath, writing_to
from landslip.imagery.raster import gdal_settings
from landslip.progress import Progress, silent, tracked
from landslip.training.recipe import parse_changes


class Compared(TypedDict):
    rows: list[Row]
    """One for each run, region and seed, as in the CSV."""
    files: list[str]


def compare(
    experiment: StrPath,
    output: StrPath,
    *,
    data: StrPath | None = None,
    val: StrPath | None = None,
    steps: int | None = None,
    pretrained: bool | None = None,
    set: Mapping[str, Any] | Sequence[str] | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> Compared:
    """Train and score every run of an experiment that is not yet in `output`.

    `steps`, `pretrained` and `set` change every run's recipe. See docs/experiments.md.
    """
    plan = load_plan(experiment, given(steps=steps, pretrained=pretrained) | parse_changes(set))
    hardware, folder = settings(Hardware, device=device), Path(output)
    dataset = Path(data) if data else plan.experiment.data
    if dataset is None:
        raise OptionError(f"The experiment {plan.name} names no data. Give it with --data.")
    with gdal_settings():
        validation = Path(val) if val else plan.experiment.val
        split = make_split(
            dataset, validation, plan.experiment.test, plan.trials[0].recipe, progress
        )
        with writing_to(folder):
            trials = tracked(plan.trials, len(plan.trials), "Runs", progress)
            outcomes = [run_trial(trial, split, folder, hardware, progress) for trial in trials]
            files = write_outputs(folder, plan, split, outcomes)
    return Compared(rows=rows_of(outcomes), files=list(map(str, files)))
