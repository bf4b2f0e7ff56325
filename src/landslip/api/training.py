"""`train`: fine-tune a model, or train one by a recipe."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from landslip.api.options import given, settings
from landslip.datasets.folders import DatasetSettings, find_examples
from landslip.detection.hardware import Device, Hardware
from landslip.errors import OptionError
from landslip.files import StrPath
from landslip.imagery.raster import gdal_settings
from landslip.progress import Progress, silent
from landslip.training.finish import REPORT
from landslip.training.recipe import load_recipe, parse_changes
from landslip.training.run import Run

log = logging.getLogger(__name__)


class Trained(TypedDict):
    model: str
    """The file that `detect` takes."""
    report: str
    steps: int
    best_step: int
    threshold: float
    validation_iou: float


def train(
    dataset: StrPath,
    output: StrPath,
    *,
    recipe: StrPath = "finetune",
    network: str | None = None,
    from_model: StrPath | None = None,
    val: StrPath | None = None,
    labels: StrPath | None = None,
    aoi: StrPath | None = None,
    exclude: StrPath | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch: int | None = None,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    landslide_value: float | None = None,
    ignore_value: float | None = None,
    pretrained: bool | StrPath | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | Sequence[str] | None = None,
    resume: bool = False,
    device: Device = "auto",
    devices: int = 1,
    progress: Progress = silent,
) -> Trained:
    """Train on a data set, and write `output/model.landslip`. See docs/training.md.

    `set` changes any field of the recipe, as a mapping or as KEY=VALUE texts. `pretrained` is
    False for a random start, or the file that holds the encoder's weights.
    """
    if network is not None and from_model is not None:
        raise OptionError("--from goes on with that model's network, so it excludes --network.")
    if not 1 <= devices <= 64:
        raise OptionError(f"--devices {devices}: give a number from 1 to 64.")
    changes = given(
        network=network,
        start=from_model and str(from_model),
        steps=steps,
        minutes=minutes,
        batch=batch,
        pretrained=pretrained if isinstance(pretrained, bool | None) else str(pretrained),
        seed=seed,
    )
    chosen = load_recipe(recipe, changes | parse_changes(set))
    stated = settings(
        DatasetSettings,
        bands=bands,
        range=range,
        pixel_size=pixel_size,
        nodata=nodata,
        landslide_value=landslide_value,
        ignore_value=ignore_value,
    )
    hardware = settings(Hardware, device=device)
    with gdal_settings():
        within = stated.model_copy(
            update={"aoi": aoi and Path(aoi), "exclude": exclude and Path(exclude)}
        )
        examples = find_examples(Path(dataset), Path(labels) if labels else None, within)
        validation = find_examples(Path(val), None, stated) if val else None
        if resume and not Path(output).exists():
            log.info("There is no run in %s to resume, so a new one begins.", output)
        run = Run(chosen, examples, validation, Path(output), hardware, resume, devices)
        model = run(progress=progress)
    record = model.card.training
    return Trained(
        model=str(model.path),
        report=str(model.path.with_name(REPORT)),
        steps=record["steps"],
        best_step=record["best_step"],
        threshold=model.card.threshold,
        validation_iou=record["validation_iou"],
    )
