"""`detect`: imagery in, landslide inventory out."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from landslip.api.batch import BatchError, Detections, run_batch
from landslip.api.earlier import Earlier
from landslip.api.engines import Engines
from landslip.api.inventory import Terrain, format_files
from landslip.api.job import Job
from landslip.api.options import criteria, given, listed, settings
from landslip.detection.detector import BLOCK
from landslip.detection.hardware import Device, Hardware, Precision
from landslip.errors import OptionError
from landslip.files import StrPath, parse_settings
from landslip.imagery.elevation import Unit
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import Reading
from landslip.imagery.source import find_sources
from landslip.inventory.folder import EARLIER, FILES
from landslip.model.card import Window
from landslip.model.file import load_model
from landslip.progress import Progress, silent

__all__ = ["BatchError", "Detections", "detect"]


def detect(
    scenes: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    model: StrPath | None = None,
    threshold: float | None = None,
    min_area: float | None = None,
    outputs: str | Collection[str] = tuple(FILES),
    format: str | Collection[str] | None = None,
    dem: StrPath | None = None,
    dem_unit: Unit | None = None,
    min_slope: float | None = None,
    before: StrPath | None = None,
    before_bands: Sequence[int] | None = None,
    before_range: tuple[float, float] | None = None,
    before_nodata: float | None = None,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    pixel_size: float | None = None,
    nodata: float | None = None,
    aoi: StrPath | None = None,
    exclude: StrPath | None = None,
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
    """Map the landslides in scenes, or folders of scenes, into `output/<scene's name>/`.

    The keywords are the command's options, which docs/detect.md describes. A scene that is
    already finished with the same settings is skipped, and an interrupted one resumes.

    Raises:
        LandslipError: For anything that the caller can mend. In a batch it is a `BatchError`,
            raised once the other scenes are done.
    """
    loaded = load_model(model)
    if block < 1:
        raise OptionError(f"--block must be a positive number of pixels, not {block}.")
    card = loaded.card.with_windowing(window, stride, blur)
    chosen = criteria((card.threshold, card.min_area_m2), threshold, min_area)
    reading = settings(
        Reading,
        bands=bands,
        range=range,
        pixel_size=pixel_size,
        nodata=nodata,
        aoi=aoi,
        exclude=exclude,
    )
    hardware = settings(Hardware, device=device, precision=precision, workers=workers)
    terrain = settings(Terrain, dem=dem, dem_unit=dem_unit, min_slope=min_slope)
    of_earlier = given(bands=before_bands, range=before_range, nodata=before_nodata)
    earlier_reading = parse_settings(Reading, of_earlier, "Options of the earlier image")
    if before is None and of_earlier:
        raise OptionError("--before-bands, --before-range and --before-nodata need --before.")
    files = [
        *filter(None, listed("--outputs", outputs, FILES | {"summary": ""})),
        *format_files(format),
    ]
    if before is not None and FILES["probability"] in files:
        files.append(EARLIER)
    paths = [Path(scenes)] if isinstance(scenes, str | os.PathLike) else list(map(Path, scenes))
    if not paths:
        raise OptionError("Give at least one scene.")
    with gdal_settings(), ExitStack() as stack:
        job = Job(
            model=loaded,
            card=card,
            criteria=chosen,
            stated_min_area=min_area,
            reading=reading,
            terrain=terrain,
            earlier=None if before is None else Earlier.at(Path(before), earlier_reading),
            hardware=hardware,
            engines=Engines(loaded, card, hardware, cluster, stack),
            block=block,
            files=tuple(files),
            output=Path(output),
            overwrite=overwrite,
        )
        # A folder of scenes may hold the DEM and the earlier image too.
        aids = {Path(p).resolve() for p in (dem, before) if p} - {p.resolve() for p in paths}
        sources = find_sources(paths)
        return run_batch(
            job, [s for s in sources if s.path.resolve() not in aids] or sources, progress
        )
