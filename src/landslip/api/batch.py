"""Many scenes: small ones side by side, and large ones in turn with all the workers."""

import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from math import prod
from typing import TypedDict, cast

from landslip.api.job import Job
from landslip.api.summary import Summary
from landslip.detection.detector import working_shape
from landslip.errors import DatasetError, LandslipError, OutputError, SceneError
from landslip.imagery.limits import check_grid
from landslip.imagery.raster import gdal_options, grid_of
from landslip.imagery.source import Source
from landslip.parallel import ordered_map
from landslip.progress import Progress

SMALL = 1536**2
"""Pixels, stored or working, up to which a scene has too few blocks to keep many workers busy."""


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


def run_batch(job: Job, sources: Sequence[Source], progress: Progress) -> Detections:
    if len(sources) == 1:
        return _totals([job.run(sources[0], progress)], {})
    alone = replace(job, hardware=job.hardware.model_copy(update={"workers": 1}))
    outcomes: dict[Source, Summary | str] = {}

    stopping = threading.Event()

    def heed(stage: str, done: float, total: float) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt

    def attempt(source: Source, beside_others: bool) -> Summary | str | None:
        """The summary or the error; or None for a scene that must wait for its turn."""
        try:
            if not beside_others:
                return job.run(source, progress)
            with gdal_options():
                return alone.run(source, heed) if _is_small(source, job) else None
        except (SceneError, DatasetError, OutputError) as error:
            return str(error)

    def note(source: Source, outcome: Summary | str | None) -> None:
        if outcome is not None:
            outcomes[source] = outcome
            progress("Scenes", len(outcomes), len(sources))

    progress("Scenes", 0, len(sources))
    tried = ordered_map(
        lambda source: attempt(source, True), sources, job.hardware.threads, stopping
    )
    with closing(tried):
        for outcome, source in zip(tried, sources, strict=True):
            note(source, outcome)
    for source in sources:
        if source not in outcomes:
            note(source, attempt(source, False))

    ordered = [(str(source.path), outcomes[source]) for source in sources]
    failed = {path: outcome for path, outcome in ordered if isinstance(outcome, str)}
    result = _totals([outcome for _, outcome in ordered if not isinstance(outcome, str)], failed)
    if failed:
        raise BatchError(result)
    return result


def _is_small(source: Source, job: Job) -> bool:
    with source.open() as dataset:
        grid = grid_of(dataset, job.reading.pixel_size)
    check_grid(grid, source.path)
    return max(prod(grid.shape), prod(working_shape(grid, job.card))) <= SMALL


def _totals(done: list[Summary], failed: dict[str, str]) -> Detections:
    def total(areas: list[float | None]) -> float | None:
        return None if None in areas else sum(cast(list[float], areas))

    return Detections(
        count=sum(summary["count"] for summary in done),
        area_m2=total([summary["area_m2"] for summary in done]),
        mapped_area_m2=total([summary["mapped_area_m2"] for summary in done]),
        scenes=done,
        failed=failed,
    )
