"""Many scenes: small ones side by side, and large ones in turn with all the workers."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from landslip.errors import DatasetError, LandslipError, OptionError, OutputError, SceneError
from landslip.imagery.limits import check_grid
from landslip.imagery.products import find_sources
from landslip.imagery.raster import gdal_options, gdal_settings, grid_of
from landslip.imagery.source import Source
from landslip.inventory.summary import Detections, Summary
from landslip.parallel import ordered_map
from landslip.pipeline.engines import Engines
from landslip.pipeline.mosaicking import is_small
from landslip.pipeline.overlaps import distinct_totals
from landslip.pipeline.plan import Request, planned
from landslip.pipeline.stages import Stages
from landslip.progress import Progress


class BatchError(LandslipError):
    """Some scenes of a batch failed. The others are finished, and are in `result`."""

    def __init__(self, result: Detections) -> None:
        total = len(result["failed"]) + len(result["scenes"])
        lines = [f"{len(result['failed'])} of {total} scenes failed:", *result["failed"].values()]
        super().__init__("\n".join(lines))
        self.result = result


def run_batch(
    request: Request, paths: Sequence[Path], output: Path, progress: Progress
) -> Detections:
    if not paths:
        raise OptionError("Give at least one scene.")

    def run(own: Sequence[Source], workers: int, progress: Progress) -> Summary:
        with planned(request, own) as (plan, scene):
            return Stages(plan, scene, engines, workers, progress).run(output)

    with gdal_settings(), ExitStack() as stack:
        engines = Engines(request.model, request.card, request.hardware, stack)
        # A folder of scenes may hold the DEM and the earlier image too.
        aids = {p.resolve() for p in (request.terrain.dem, *request.before.before) if p}
        aids -= {path.resolve() for path in paths}
        found = find_sources(paths, request.scenes.dates, request.read_options.aoi)
        sources = [s for s in found if aids.isdisjoint(_homes(s, paths))] or found
        if len(sources) == 1 or request.scenes.merge:
            return _totals([run(sources, request.hardware.threads, progress)], {})
        if request.scenes.name:
            raise OptionError(
                f"--name is for one result, and there are {len(sources)} scenes. Add --merge."
            )
        return _run_all(request, sources, run, progress)


def _run_all(
    request: Request,
    sources: Sequence[Source],
    run: Callable[[Sequence[Source], int, Progress], Summary],
    progress: Progress,
) -> Detections:
    threads = request.hardware.threads
    outcomes: dict[Source, Summary | str] = {}

    stopping = threading.Event()

    def heed(stage: str, done: float, total: float) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt

    def attempt(source: Source, beside_others: bool) -> Summary | str | None:
        """The summary or the error; or None for a scene that must wait for its turn."""
        try:
            if not beside_others:
                return run([source], threads, progress)
            with gdal_options():
                return run([source], 1, heed) if _is_small(source, request) else None
        except (SceneError, DatasetError, OutputError) as error:
            return str(error)

    def note(source: Source, outcome: Summary | str | None) -> None:
        if outcome is not None:
            outcomes[source] = outcome
            progress("Scenes", len(outcomes), len(sources))

    progress("Scenes", 0, len(sources))
    tried = ordered_map(lambda source: attempt(source, True), sources, threads, stopping)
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


def _homes(source: Source, given: Sequence[Path]) -> set[Path]:
    """A scene's file and the folders that hold it, below those that the user gave."""
    file = source.path.resolve()
    return {file, *file.parents} - {at for path in given for at in path.resolve().parents}


def _is_small(source: Source, request: Request) -> bool:
    with source.open() as dataset:
        grid = grid_of(dataset, request.read_options.pixel_size)
    check_grid(grid, source.path)
    return is_small(grid, request.card)


def _totals(done: list[Summary], failed: dict[str, str]) -> Detections:
    count, area, mapped = distinct_totals(done)
    return Detections(count=count, area_m2=area, mapped_area_m2=mapped, scenes=done, failed=failed)
