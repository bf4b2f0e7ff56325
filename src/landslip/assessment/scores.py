"""Scoring stored results, and scoring a model, against references."""

import logging
import os
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from landslip.assessment.folder import Assessment, Measured, Subject
from landslip.datasets.folders import DatasetSettings, find_examples
from landslip.datasets.ground import Ground
from landslip.detection.detector import Detector
from landslip.detection.hardware import open_engine
from landslip.imagery.overlay import PolygonOverlay
from landslip.imagery.raster import gdal_settings
from landslip.inventory.contents import FILES
from landslip.inventory.landslides import Criteria, require_metres
from landslip.model.file import load_model
from landslip.options import (
    CriteriaOptions,
    DataOptions,
    Hardware,
    ModelOptions,
    OutputOptions,
    ScoreOptions,
    WindowOptions,
)
from landslip.parallel import ordered_map
from landslip.pipeline.provenance import describe
from landslip.progress import Progress, tracked
from landslip.report.error_maps import picture_in_result, picture_in_scene
from landslip.scoring.comparison import Comparison
from landslip.scoring.evaluation import Case, over_cases
from landslip.scoring.metrics import Scores
from landslip.scoring.results import find_comparisons

log = logging.getLogger(__name__)


def score_results(
    prediction: Path, truth: Path, keywords: Mapping[str, Any], progress: Progress
) -> Scores:
    threshold, threads = CriteriaOptions.of(keywords).threshold, Hardware.of(keywords).threads
    with gdal_settings():
        pairs = find_comparisons(
            prediction, truth, DatasetSettings.of(keywords), threshold is not None
        )
        assessment = _assessment(list(map(_subject, pairs)), keywords)

        def measure(image: int) -> Measured:
            with pairs[image].agreement(threshold, threads if len(pairs) == 1 else 1) as agreement:
                return assessment.measure(image, agreement)

        with assessment.writing():
            counts = ordered_map(measure, range(len(pairs)), threads)
            title = " against ".join(side.resolve().name for side in (prediction, truth))
            return assessment.finish(list(tracked(counts, len(pairs), "Scoring", progress)), title)


def evaluate_model(dataset: Path, keywords: Mapping[str, Any], progress: Progress) -> Scores:
    detecting, hardware = ModelOptions.of(keywords), Hardware.of(keywords)
    model = load_model(detecting.model)
    card, asked = (
        model.card.with_windowing(WindowOptions.of(keywords)),
        CriteriaOptions.of(keywords),
    )
    criteria = Criteria.of(asked, card.threshold, card.min_area_m2)
    ground = Ground.of(card.training)
    warned: dict[str, list[Path]] = defaultdict(list)

    def measure(case: Case) -> Measured:
        require_metres(case.scene.grid, asked.min_area, case.scene.path)
        for warning in describe(case.scene.spec, card)["warnings"]:
            warned[warning].append(case.scene.path)
        image, grid = case.example.image, case.scene.grid
        trained = PolygonOverlay.of(ground.within(image, grid), grid.crs, grid, image)
        return assessment.measure(
            numbers[image], replace(case.agreement(criteria), trained=trained)
        )

    with gdal_settings():
        labels = DataOptions.of(keywords).labels
        examples = find_examples(dataset, labels, DatasetSettings.of(keywords))
        numbers = {example.image: number for number, example in enumerate(examples)}
        chosen = ("--model", detecting.model) if detecting.model else ()
        command = _command("detect", "SCENE", "-o", "DIR", *chosen)
        pictures = (partial(picture_in_scene, partial(e.open, card.band_spec)) for e in examples)
        subjects = [
            Subject(example.group, example.image.stem, picture, command)
            for example, picture in zip(examples, pictures, strict=True)
        ]
        assessment = _assessment(subjects, keywords)
        engine = open_engine(model, card.windowing, hardware)
        detector = Detector(card, engine, hardware.threads, clouds=detecting.clouds == "auto")
        with assessment.writing():
            counts = over_cases(detector, examples, measure, progress)
            scores = assessment.finish(counts, f"{card.name} on {dataset.resolve().name}")
    for warning, images in warned.items():
        others = f" and {len(images) - 1:,} more" if len(images) > 1 else ""
        log.warning("%s%s: %s", min(images), others, warning)
    return scores


def _subject(pair: Comparison) -> Subject:
    result, command = pair.result, _command("vectorize", pair.prediction, "-o", "DIR")
    if result:
        revisable = (result / FILES["polygons"]).exists()
        command = _command(
            *(("update", result) if revisable else ("vectorize", result, "-o", "DIR"))
        )
    picture = partial(picture_in_result, result) if result else None
    return Subject(pair.group, pair.name, picture, command)


def _command(*words: object) -> str:
    """As this system's shell wants it, and lacking only the threshold."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["landslip", *map(str, words), "--threshold"])


def _assessment(images: Sequence[Subject], keywords: Mapping[str, Any]) -> Assessment:
    match, overwrite = ScoreOptions.of(keywords).match_iou, OutputOptions.of(keywords).overwrite
    return Assessment(images, match, keywords["output"], overwrite)
