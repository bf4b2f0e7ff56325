"""`score`, `evaluate` and `inspect`: how good a map or a model is, and how a file will be read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from landslip.api.docstrings import documented
from landslip.api.inputs import Area, Areas, Raster, as_paths
from landslip.files import StrPath
from landslip.options import MATCH_IOU, Clouds, Device, Precision, Window
from landslip.progress import Progress, silent

if TYPE_CHECKING:
    from landslip.scoring.metrics import Scores


@documented
def score(
    prediction: Area,
    truth: Area,
    *,
    output: StrPath | None = None,
    overwrite: bool = False,
    threshold: float | None = None,
    match_iou: float = MATCH_IOU,
    pixel_size: float | None = None,
    aoi: Areas | None = None,
    exclude: Areas | None = None,
    where: str | None = None,
    landslide_value: float | None = None,
    ignore_value: float | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Scores:
    """Compare a result with a reference, where both have data.

    Args:
        prediction: A mask, polygons, a result, or a folder of them.
        truth: A mask, polygons, a folder of them, or a data set.
        threshold: Take the prediction for a probability, and this for its threshold.
        output: A folder for a report, and for maps of hits, misses and false alarms.
        overwrite: Replace the scores in that folder.

    Returns:
        Metrics by pixel and by landslide, over all images and for each group.
    """
    keywords = dict(locals())
    from landslip.assessment.scores import score_results

    with as_paths(keywords) as given:
        return score_results(given["prediction"], given["truth"], given, progress)


@documented
def evaluate(
    dataset: Raster,
    *,
    model: StrPath | None = None,
    labels: Area | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    aoi: Areas | None = None,
    exclude: Areas | None = None,
    threshold: float | None = None,
    min_area: float | None = None,
    clouds: Clouds = "auto",
    match_iou: float = MATCH_IOU,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    where: str | None = None,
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
    """Score a model on labelled images, by the same path as detect.

    Args:
        dataset: A folder with images and masks, or one scene.
        output: A folder for a report, and for maps of hits, misses and false alarms.
        overwrite: Replace the scores in that folder.

    Returns:
        Metrics by pixel and by landslide, over all images and for each group.
    """
    keywords = dict(locals())
    from landslip.assessment.scores import evaluate_model

    with as_paths(keywords) as given:
        return evaluate_model(given["dataset"], given, progress)


@documented
def inspect(
    path: Raster | None = None,
    *,
    dates: str | tuple[str, str] | None = None,
    model: StrPath | None = None,
    labels: Area | None = None,
    val: StrPath | None = None,
    sheet: StrPath | None = None,
    where: str | None = None,
    landslide_value: float | None = None,
    ignore_value: float | None = None,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    aoi: Areas | None = None,
    exclude: Areas | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Show how a scene, a data set or a model will be read.

    Args:
        path: A scene, a folder or a catalogue of them, a data set or a model. Default: the bundled
            model.
        val: Look for duplicates between this data set and the first.

    Returns:
        The facts, with `kind` as one of scene, scenes, dataset and model.
    """
    keywords = dict(locals())
    from landslip.assessment.inspection import describe_imagery, describe_model

    with as_paths(keywords) as given:
        if path is None or given["path"].suffix.lower() == ".landslip":
            return describe_model(given["path"] or model)
        return describe_imagery(given["path"], given, progress)
