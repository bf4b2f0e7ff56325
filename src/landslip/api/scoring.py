"""`score`: a result against a reference."""

from pathlib import Path

from landslip.api.assessment import Assessment
from landslip.api.options import criteria, settings
from landslip.datasets.folders import DatasetSettings
from landslip.detection.hardware import Hardware
from landslip.files import StrPath
from landslip.imagery.raster import gdal_settings
from landslip.parallel import ordered_map
from landslip.progress import Progress, silent, tracked
from landslip.scoring.counts import MATCH_IOU, Counts
from landslip.scoring.metrics import Scores
from landslip.scoring.results import find_comparisons


def score(
    prediction: StrPath,
    truth: StrPath,
    *,
    output: StrPath | None = None,
    overwrite: bool = False,
    threshold: float | None = None,
    match_iou: float = MATCH_IOU,
    pixel_size: float | None = None,
    aoi: StrPath | None = None,
    exclude: StrPath | None = None,
    landslide_value: float | None = None,
    ignore_value: float | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Scores:
    """Compare masks or polygons, file with file or folder with folder, where both have data.

    With `threshold`, the prediction is a probability. `landslide_value` is the reference's.
    `output` is a folder for a report and for maps of hits, misses and false alarms.
    """
    criteria((0.5, 0), threshold, None)  # only to check it
    threads = settings(Hardware, workers=workers).threads
    stated = settings(
        DatasetSettings,
        pixel_size=pixel_size,
        aoi=aoi,
        exclude=exclude,
        landslide_value=landslide_value,
        ignore_value=ignore_value,
    )
    with gdal_settings():
        pairs = find_comparisons(Path(prediction), Path(truth), stated, threshold is not None)
        each = threads if len(pairs) == 1 else 1
        assessment = Assessment([(p.group, p.name) for p in pairs], match_iou, output, overwrite)

        def measure(image: int) -> Counts:
            with pairs[image].agreement(threshold, each) as agreement:
                return assessment.measure(image, agreement)

        with assessment.writing():
            counts = ordered_map(measure, range(len(pairs)), threads)
            title = " against ".join(Path(side).resolve().name for side in (prediction, truth))
            return assessment.finish(list(tracked(counts, len(pairs), "Scoring", progress)), title)
