"""`detect`: imagery in, landslide inventory out."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from landslip.api.batch import BatchError, Detections, run_batch
from landslip.api.engines import Engines
from landslip.api.job import Job
from landslip.api.options import criteria, settings
from landslip.detection.detector import BLOCK
from landslip.detection.hardware import Device, Hardware, Precision
from landslip.errors import OptionError
from landslip.files import StrPath
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import Reading
from landslip.imagery.source import find_sources
from landslip.inventory.folder import FILES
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
    files = _files(outputs)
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
            hardware=hardware,
            engines=Engines(loaded, card, hardware, cluster, stack),
            block=block,
            files=files,
            output=Path(output),
            overwrite=overwrite,
        )
        return run_batch(job, find_sources(paths), progress)


def _files(outputs: str | Collection[str]) -> tuple[str, ...]:
    asked = {name.strip() for name in (outputs.split(",") if isinstance(outputs, str) else outputs)}
    if unknown := asked - {*FILES, "summary"}:
        raise OptionError(
            f"--outputs: there is no {min(unknown)!r}. Choose from: {', '.join(FILES)}."
        )
    return tuple(file for name, file in FILES.items() if name in asked)
