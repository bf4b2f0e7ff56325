"""`detect`: imagery in, landslide inventory out."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TypedDict, cast

from landslip.api.job import Job
from landslip.api.options import criteria, settings
from landslip.api.summary import Summary
from landslip.detection.detector import BLOCK
from landslip.detection.engine import Device, Hardware, Precision
from landslip.errors import DatasetError, LandslipError, OptionError, OutputError, SceneError
from landslip.files import StrPath
from landslip.imagery.raster import gdal_settings
from landslip.imagery.scene import Reading
from landslip.imagery.source import Source, find_sources
from landslip.inventory.folder import FILES
from landslip.model.card import Window
from landslip.model.file import load_model
from landslip.progress import Progress, silent, tracked


class Detections(TypedDict):
    """Totals over the scenes, each scene's summary, and the message of each scene that failed."""

    count: int
    area_m2: float | None
    mapped_area_m2: float | None
    scenes: list[Summary]
    failed: dict[str, str]


class BatchError(LandslipError):
    """Some scenes of a batch failed. The others are finished, and are in `result`."""

    def __init__(self, result: Detections) -> None:
        total = len(result["failed"]) + len(result["scenes"])
        lines = [f"{len(result['failed'])} of {total} scenes failed:", *result["failed"].values()]
        super().__init__("\n".join(lines))
        self.result = result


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
    job = Job(
        model=loaded,
        card=loaded.card.with_windowing(window, stride, blur),
        criteria=criteria((loaded.card.threshold, loaded.card.min_area_m2), threshold, min_area),
        stated_min_area=min_area,
        reading=settings(
            Reading,
            bands=bands,
            range=range,
            pixel_size=pixel_size,
            nodata=nodata,
            aoi=aoi,
            exclude=exclude,
        ),
        hardware=settings(Hardware, device=device, precision=precision, workers=workers),
        block=block,
        files=_files(outputs),
        output=Path(output),
        overwrite=overwrite,
    )
    paths = [Path(scenes)] if isinstance(scenes, str | os.PathLike) else list(map(Path, scenes))
    if not paths:
        raise OptionError("Give at least one scene.")
    with gdal_settings():
        return _run_batch(job, find_sources(paths), progress)


def _files(outputs: str | Collection[str]) -> tuple[str, ...]:
    asked = {name.strip() for name in (outputs.split(",") if isinstance(outputs, str) else outputs)}
    if unknown := asked - {*FILES, "summary"}:
        raise OptionError(
            f"--outputs: there is no {min(unknown)!r}. Choose from: {', '.join(FILES)}."
        )
    return tuple(file for name, file in FILES.items() if name in asked)


def _run_batch(job: Job, sources: Sequence[Source], progress: Progress) -> Detections:
    done: list[Summary] = []
    failed: dict[str, str] = {}
    batch = len(sources) > 1
    for source in tracked(sources, len(sources), "Scenes", progress if batch else silent):
        try:
            done.append(job.run(source, progress))
        except (SceneError, DatasetError, OutputError) as error:
            if not batch:
                raise
            failed[str(source.path)] = str(error)

    def total(areas: list[float | None]) -> float | None:
        return None if None in areas else sum(cast(list[float], areas))

    result = Detections(
        count=sum(summary["count"] for summary in done),
        area_m2=total([summary["area_m2"] for summary in done]),
        mapped_area_m2=total([summary["mapped_area_m2"] for summary in done]),
        scenes=done,
        failed=failed,
    )
    if failed:
        raise BatchError(result)
    return result
