"""`detect`, `vectorize` and `demo`: from imagery to an inventory."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from landslip.api.docstrings import documented
from landslip.api.inputs import Areas, Raster, Rasters, as_paths, local
from landslip.files import StrPath
from landslip.options import BLOCK, OUTPUTS, Clouds, Device, Precision, Unit, Window
from landslip.progress import Progress, silent

if TYPE_CHECKING:
    from landslip.inventory.summary import Detections, Summary


@documented
def detect(
    scenes: Rasters,
    output: StrPath,
    *,
    merge: bool = False,
    name: str | None = None,
    dates: str | tuple[str, str] | None = None,
    date: str | None = None,
    title: str | None = None,
    author: str | None = None,
    model: StrPath | None = None,
    threshold: float | None = None,
    min_area: float | None = None,
    clouds: Clouds = "auto",
    outputs: str | Collection[str] = OUTPUTS,
    format: str | Collection[str] | None = None,
    dem: Raster | None = None,
    dem_unit: Unit | None = None,
    min_slope: float | None = None,
    before: Rasters | None = None,
    before_dates: str | tuple[str, str] | None = None,
    before_bands: Sequence[int] | None = None,
    before_range: tuple[float, float] | None = None,
    before_nodata: float | None = None,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    aoi: Areas | None = None,
    exclude: Areas | None = None,
    window: Window | None = None,
    stride: int | None = None,
    blur: float | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: int | None = None,
    cluster: str | None = None,
    block: int = BLOCK,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Detections:
    """Map the landslides in imagery.

    A scene that is already finished with the same settings is skipped, and an interrupted one
    resumes.

    Args:
        scenes: Rasters, products, folders of them, URLs, or STAC items and catalogues.
        output: The folder to write into. Each scene gets a folder of its own name there, or
            with `merge` all get one.

    Returns:
        The count and the areas in square metres over all scenes, and each scene's summary.

    Raises:
        LandslipError: For anything that the caller can mend. In a batch it is raised once the
            other scenes are done, and has their summaries as its `result`.
    """
    keywords = dict(locals())
    from landslip.pipeline.batch import run_batch
    from landslip.pipeline.plan import Request

    with as_paths(keywords) as given:
        return run_batch(Request.of(given), given["scenes"], Path(output), progress)


@documented
def vectorize(
    probability: StrPath,
    output: StrPath,
    *,
    threshold: float | None = None,
    min_area: float | None = None,
    format: str | Collection[str] | None = None,
    dem: Raster | None = None,
    dem_unit: Unit | None = None,
    min_slope: float | None = None,
    pixel_size: float | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Make mask, polygons and report again, at another threshold, without the network.

    What is not given is as `detect` had it.

    Args:
        probability: A probability.tif, or the folder that holds it.
        output: The folder to write into.
        threshold: The least probability of a landslide, from 0 to 1.
        min_area: Smaller landslides are dropped. Square metres.

    Returns:
        The new result's summary.
    """
    keywords = dict(locals())
    from landslip.pipeline.vectorizing import vectorize_stored

    with as_paths(keywords) as given:
        return vectorize_stored(Path(probability), Path(output), given, progress)


@documented
def demo(
    output: StrPath = "landslip-demo", *, overwrite: bool = False, progress: Progress = silent
) -> Detections:
    """Draw a synthetic valley, with its DEM, roads, buildings and districts, and map it.

    Args:
        output: The folder to write into. The scene is its synthetic.tif.

    Returns:
        What `detect` does.
    """
    from landslip.imagery.demo.files import write_demo

    local(output=output)
    files, title = write_demo(Path(output)), "Landslides in a drawn valley"
    return detect(
        files.scene, output, dem=files.dem, title=title, overwrite=overwrite, progress=progress
    )
