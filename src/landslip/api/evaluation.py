"""`evaluate`: a model on labelled images."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from landslip.api.assessment import Assessment
from landslip.api.options import criteria, settings
from landslip.api.summary import describe, require_metres
from landslip.datasets.folders import DatasetSettings, find_examples
from landslip.detection.detector import Detector
from landslip.detection.hardware import Device, Hardware, Precision, open_engine
from landslip.files import StrPath
from landslip.imagery.raster import gdal_settings
from landslip.model.card import Window
from landslip.model.file import load_model
from landslip.progress import Progress, silent
from landslip.scoring.counts import MATCH_IOU, Counts
from landslip.scoring.evaluation import Case, over_cases
from landslip.scoring.metrics import Scores

log = logging.getLogger(__name__)


def evaluate(
    dataset: StrPath,
    *,
    model: StrPath | None = None,
    labels: StrPath | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    aoi: StrPath | None = None,
    exclude: StrPath | None = None,
    threshold: float | None = None,
    min_area: float | None = None,
    match_iou: float = MATCH_IOU,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    landslide_value: float | None = None,
    ignore_value: float | None = None,
    window: Window | None = None,
    stride: int | None = None,
    blur: float | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: int | None = None,
    progress: Progress = silent,
) -> Scores:
    """Score the masks that `detect` would write for a data set, or for one scene with `labels`."""
    loaded = load_model(model)
    card = loaded.card.with_windowing(window, stride, blur)
    chosen = criteria((card.threshold, card.min_area_m2), threshold, min_area)
    hardware = settings(Hardware, device=device, precision=precision, workers=workers)
    stated = settings(
        DatasetSettings,
        bands=bands,
        range=range,
        pixel_size=pixel_size,
        nodata=nodata,
        aoi=aoi,
        exclude=exclude,
        landslide_value=landslide_value,
        ignore_value=ignore_value,
    )

    warned: dict[str, list[Path]] = defaultdict(list)

    def measure(case: Case) -> Counts:
        require_metres(case.scene.grid, min_area, case.scene.path)
        for warning in describe(case.scene, card)["warnings"]:
            warned[warning].append(case.scene.path)
        return assessment.measure(numbers[case.example.image], case.agreement(chosen))

    with gdal_settings():
        examples = find_examples(Path(dataset), Path(labels) if labels else None, stated)
        numbers = {example.image: number for number, example in enumerate(examples)}
        names = [(example.group, example.image.stem) for example in examples]
        assessment = Assessment(names, match_iou, output, overwrite)
        detector = Detector(card, open_engine(loaded, card.windowing, hardware), hardware.threads)
        with assessment.writing():
            counts = over_cases(detector, examples, measure, progress)
            scores = assessment.finish(counts, f"{card.name} on {Path(dataset).resolve().name}")
    for warning, images in warned.items():
        others = f" and {len(images) - 1:,} more" if len(images) > 1 else ""
        log.warning("%s%s: %s", min(images), others, warning)
    return scores
