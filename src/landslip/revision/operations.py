"""The work of `update`, `sample` and `impact`."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from landslip.errors import ModelError, OptionError
from landslip.imagery.raster import gdal_settings
from landslip.imagery.vector_paths import is_folder
from landslip.inventory.contents import FILES, LEARNT, summary_beside
from landslip.inventory.landslides import Criteria, require_metres
from landslip.inventory.pending import tell_of_edits
from landslip.inventory.rasters import MaskFile
from landslip.inventory.result import result_folder
from landslip.inventory.summary import Summary
from landslip.model.file import Model, load_model
from landslip.options import (
    CriteriaOptions,
    Hardware,
    ImpactOptions,
    ModelOptions,
    OutputOptions,
    ReadOptions,
    ReportOptions,
    SampleOptions,
    SceneOptions,
    UpdateOptions,
    flag,
)
from landslip.pipeline.plan import files_for, format_files
from landslip.progress import Progress
from landslip.revision.impacts import with_remembered
from landslip.revision.redrafting import Redraft
from landslip.revision.remapping import Remapper, lost_scenes
from landslip.revision.sampled import add_sample
from landslip.revision.update import Update, undo, updating

log = logging.getLogger(__name__)


def update_result(path: Path, keywords: Mapping[str, Any], progress: Progress) -> Summary:
    options, hardware, scenes = (
        UpdateOptions.of(keywords),
        Hardware.of(keywords),
        keywords["scenes"],
    )
    several, reading = SceneOptions.of(keywords), ReadOptions.of(keywords)
    asked, stated = CriteriaOptions.of(keywords), ModelOptions.of(keywords).model
    report, formats = ReportOptions.of(keywords), format_files(OutputOptions.of(keywords))
    if options.undo:
        others = options, several, reading, asked, report
        if (
            scenes
            or stated
            or formats
            or any(g.model_dump(exclude_defaults=True).keys() - {"undo"} for g in others)
        ):
            raise OptionError("--undo goes back, and takes no scene and no other change.")
        return undo(path)
    if not scenes and (idle := several.model_fields_set | reading.model_fields_set):
        raise OptionError(f"{flag(min(idle))} is for newer imagery, and none was given.")
    if options.learn and asked.threshold:
        raise OptionError("--learn finds its own threshold. Give --threshold in a later update.")
    model = load_model(stated) if stated else None

    with updating(path, hardware.threads, progress) as update, ExitStack() as stack:
        summary, result = update.summary, update.result
        require_metres(result.grid, asked.min_area, path)
        summary["files"] |= dict.fromkeys(
            set(files_for(formats, result.grid, path)) - set(summary["files"]), ""
        )
        summary.update(report.model_dump(exclude_none=True))  # type: ignore[typeddict-item]
        update.take_in(options.edits, options.checked)
        redraft = bool(model or asked.model_fields_set)
        if (redraft or scenes or options.learn) and isinstance(result.probability, MaskFile):
            raise OptionError(
                f"{path} has lost its probability.tif, which a new draft needs. Put it back."
            )
        own = result.model() if scenes and not model else None
        if scenes and not (model or own):
            raise ModelError(
                f"The model that mapped {path} is gone or has changed. Give one as --model."
            )
        _set_criteria(update, asked, model)
        if model and not (scenes and lost_scenes(result)):
            Remapper(update, model, hardware, stack).again()
        if redraft:
            Redraft(update.editor).replace()
        if options.learn:
            from landslip.revision.learning import learn_and_adopt

            learnt = learn_and_adopt(update, hardware)
            model = load_model(update.stage / LEARNT) if learnt["helped"] else model
        if scenes and (model := model or own):
            Remapper(update, model, hardware, stack).newer(scenes, several, reading)
        summary = update.commit()
    if options.learn:
        summary["learnt"] = dict(learnt)
    return summary


def sample_result(path: Path, keywords: Mapping[str, Any], progress: Progress) -> Summary:
    options, overwrite = SampleOptions.of(keywords), OutputOptions.of(keywords).overwrite
    with updating(path, Hardware.of(keywords).threads, progress) as update:
        take_in_and_tell(update)
        drawn = add_sample(update.file, update.measurer, update.landslides(), options, overwrite)
        update.summary["sample"] = drawn
        return update.commit()


def assess_result(path: Path, keywords: Mapping[str, Any], progress: Progress) -> dict[str, Any]:
    """`impact`: into the result, unless `output` is given or the path is any other file."""
    options, aoi, output = (
        ImpactOptions.of(keywords),
        ReadOptions.of(keywords).aoi,
        keywords["output"],
    )
    ours = is_folder(path) or (path.name == FILES["polygons"] and summary_beside(path))
    if (
        ours
        and not aoi
        and (output is None or Path(output).resolve() == result_folder(path).resolve())
    ):
        with updating(path, Hardware.of(keywords).threads, progress) as update:
            if update.result.grid.stated_pixel_size:
                raise OptionError(
                    f"{path} was mapped with --pixel-size, so its place on the Earth is not known. "
                    "Give the scene its right CRS, and map it again."
                )
            take_in_and_tell(update)
            summary = update.commit(with_remembered(options, update.result))
        return summary["impact"] | {"folder": summary["folder"]}
    if output is None:
        cause = (
            "--aoi is for an inventory with no coverage"
            if ours
            else f"{path} is no result of Landslip's"
        )
        raise OptionError(f"{cause}. Give a folder to write into as -o.")
    if ours:
        tell_of_edits(folder := result_folder(path))
        path = folder / FILES["polygons"]
    from landslip.exposure.standalone import assess_into

    with gdal_settings():
        return {**assess_into(path, Path(output), options, aoi, progress), "folder": str(output)}


def take_in_and_tell(update: Update) -> None:
    update.take_in()
    if +update.done:
        log.warning("%s had edits, which are now taken in.", update.stored.geopackage)


def _set_criteria(update: Update, asked: CriteriaOptions, model: Model | None) -> None:
    """Another model brings its own threshold."""
    summary = update.summary
    threshold = model.card.threshold if model else summary["threshold"]
    criteria = Criteria.of(asked, threshold, summary["min_area_m2"])
    if model:
        summary.pop("learning", None)
    summary["threshold"], summary["min_area_m2"] = criteria.threshold, criteria.min_area
