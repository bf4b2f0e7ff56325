"""Scoring stored results, and scoring a model, against references."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from landslip.assessment.folder import Assessment, Measured
from landslip.datasets.folders import DatasetSettings, find_examples
from landslip.datasets.ground import Ground
from landslip.detection.detector import Detector
from landslip.detection.hardware import open_engine
from landslip.imagery.overlay import PolygonOverlay
from landslip.imagery.raster import gdal_settings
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
        assessment = _assessment([(pair.group, pair.name) for pair in pairs], keywords)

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
        assessment = _assessment([(e.group, e.image.stem) for e in examples], keywords)
        engine = open_engine(model, card.windowing, hardware)
        detector = Detector(card, engine, hardware.threads, clouds=detecting.clouds == "auto")
        with assessment.writing():
            counts = over_cases(detector, examples, measure, progress)
            scores = assessment.finish(counts, f"{card.name} on {dataset.resolve().name}")
    for warning, images in warned.items():
        others = f" and {len(images) - 1:,} more" if len(images) > 1 else ""
        log.warning("%s%s: %s", min(images), others, warning)
    return scores


def _assessment(images: Sequence[tuple[str, str]], keywords: Mapping[str, Any]) -> Assessment:
    match, overwrite = ScoreOptions.of(keywords).match_iou, OutputOptions.of(keywords).overwrite
    return Assessment(images, match, keywords["output"], overwrite)
