"""`update --learn`: fitting the model to a result's decisions, and drafting the rest with it."""

import logging
import shutil
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from landslip.adaptation import Learnt, Lesson, learn
from landslip.detection.detector import Detector
from landslip.detection.hardware import open_engine
from landslip.errors import ModelError
from landslip.imagery.box import Box
from landslip.imagery.raster import gdal_options
from landslip.inventory.contents import LEARNT
from landslip.inventory.geopackage import GeoPackage
from landslip.inventory.reopening import as_mapped
from landslip.inventory.result import Result
from landslip.inventory.teaching import decisions_of
from landslip.model.file import Model, load_model
from landslip.options import Hardware
from landslip.progress import Progress, silent
from landslip.revision.redrafting import Redraft
from landslip.revision.redrawing import Redrawn
from landslip.revision.remapping import Remapper
from landslip.revision.update import Update

log = logging.getLogger(__name__)


def fit(
    result: Result, file: GeoPackage, path: Path, workers: int, progress: Progress = silent
) -> Learnt:
    """The model is written to `path` only if it helped.

    Each fit starts from the model that first mapped the result. One that had seen the held-out
    ground before could not be judged on it.
    """
    earlier = result.summary.get("learning", {})
    model = result.model(earlier.get("base"))
    if model is None:
        raise ModelError(
            f"The model that mapped {result.summary['name']} is gone or has changed. "
            "Map the unchecked ground with another first, by update --model."
        )
    with ExitStack() as stack:
        lessons = [
            Lesson(
                stack.enter_context(
                    closing(as_mapped(own.facts, own.source, model.card.band_spec))
                ),
                own.checked,
                own.landslides,
                own.rejected,
            )
            for own in decisions_of(result, file)
        ]
        threshold = earlier.get("base_threshold", result.summary["threshold"])
        return learn(model, lessons, path, threshold, workers, progress)


def preview(result: Result, model: Model, box: Box, workers: int) -> NDArray[np.uint8]:
    """The percents that a model would give a box of the result."""
    hardware = Hardware(workers=workers)
    clouds = result.summary["settings"].get("clouds") != "off"
    engine = open_engine(model, model.card.windowing, hardware)
    with gdal_options(), TemporaryDirectory() as scratch:
        detector = Detector(model.card, engine, workers, clouds=clouds)
        return Redrawn(result, detector, Path(scratch), silent, box).read(box)


def adopt(update: Update, learnt: Learnt, path: Path, hardware: Hardware) -> None:
    """Keep the model at `path` in the result, and map the unchecked ground again with it."""
    summary, kept = update.summary, update.stage / LEARNT
    earlier = summary.get("learning", {})
    base = {
        "base": earlier.get("base", summary["model"]),
        "base_threshold": earlier.get("base_threshold", summary["threshold"]),
    }
    shutil.copyfile(path, kept)
    summary["threshold"] = learnt["threshold"]
    with ExitStack() as stack:
        Remapper(update, load_model(kept), hardware, stack).again()
    summary["learning"] = {**learnt, **base}
    Redraft(update.editor).replace()


def learn_and_adopt(update: Update, hardware: Hardware) -> Learnt:
    path = update.claim.stage / LEARNT
    learnt = fit(update.result, update.file, path, hardware.threads, update.progress)
    if learnt["helped"]:
        adopt(update, learnt, path, hardware)
    else:
        log.warning("The earlier draft is kept. %s", learnt["reason"])
    return learnt
