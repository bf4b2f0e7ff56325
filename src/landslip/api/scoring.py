"""`score`: a result against a reference."""

from pathlib import Path

from landslip.api.options import criteria, settings
from landslip.datasets.folders import DatasetSettings
from landslip.detection.hardware import Hardware
from landslip.files import StrPath
from landslip.imagery.raster import gdal_settings
from landslip.parallel import ordered_map
from landslip.progress import Progress, silent, tracked
from landslip.scoring.metrics import Scores, summarise
from landslip.scoring.results import find_comparisons


def score(
    prediction: StrPath,
    truth: StrPath,
    *,
    threshold: float | None = None,
    aoi: StrPath | None = None,
    exclude: StrPath | None = None,
    landslide_value: float | None = None,
    ignore_value: float | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Scores:
    """Compare masks or polygons, file with file or folder with folder, where both have data.

    With `threshold`, the prediction is a probability. `landslide_value` is the reference's.
    """
    criteria((0.5, 0), threshold, None)  # only to check it
    threads = settings(Hardware, workers=workers).threads
    stated = settings(
        DatasetSettings,
        aoi=aoi,
        exclude=exclude,
        landslide_value=landslide_value,
        ignore_value=ignore_value,
    )
    with gdal_settings():
        pairs = find_comparisons(Path(prediction), Path(truth), stated, threshold is not None)
        each = threads if len(pairs) == 1 else 1
        counts = ordered_map(lambda p: (p.group, p.counts(threshold, each)), pairs, threads)
        return summarise(list(tracked(counts, len(pairs), "Scoring", progress)))
