"""What is to be done for one result, as a value that is settled before any work begins."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast, get_type_hints

from landslip.errors import SceneError
from landslip.files import hash_of
from landslip.imagery.bands import BandSpec
from landslip.imagery.elevation import Dem
from landslip.imagery.extent import OutsideError
from landslip.imagery.grid import Grid
from landslip.imagery.mosaic import common_grid, dated, ranked, require_place
from landslip.imagery.placing import to_degrees
from landslip.imagery.raster import gdal_options
from landslip.imagery.scene import Scene, open_scene
from landslip.imagery.source import Source
from landslip.imagery.spec import SceneSpec
from landslip.imagery.vector_paths import file_of
from landslip.inventory.contents import EARLIER, FILES, FORMATS
from landslip.inventory.landslides import Criteria, require_metres
from landslip.model.card import Card
from landslip.model.file import Model, load_model
from landslip.options import (
    BeforeOptions,
    CriteriaOptions,
    Hardware,
    ModelOptions,
    Options,
    OutputOptions,
    ReadOptions,
    ReportOptions,
    SceneOptions,
    Terrain,
    WindowOptions,
    chosen,
)
from landslip.parallel import ordered_map
from landslip.pipeline.earlier import probe_earlier
from landslip.version import __version__

MERGED = "merged"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """The options of a `detect`, which all its scenes share."""

    scenes: SceneOptions
    report: ReportOptions
    detecting: ModelOptions
    criteria: CriteriaOptions
    windows: WindowOptions
    read_options: ReadOptions
    terrain: Terrain
    before: BeforeOptions
    outputs: OutputOptions
    hardware: Hardware

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        request = cls(*(group.of(keywords) for group in get_type_hints(cls).values()))
        _ = request.card, request.files  # what is wrong with them is no fault of one scene's
        return request

    @cached_property
    def model(self) -> Model:
        return load_model(self.detecting.model)

    @cached_property
    def card(self) -> Card:
        return self.model.card.with_windowing(self.windows)

    @cached_property
    def files(self) -> tuple[str, ...]:
        files = chosen("outputs", self.outputs.outputs, FILES | {"summary": ""})
        with_earlier = self.before.before and FILES["probability"] in files
        return (*files, *format_files(self.outputs), *([EARLIER] if with_earlier else []))


@dataclass(frozen=True)
class Stack:
    """The rasters that are laid over one grid. Scenes come the best first."""

    name: str
    grid: Grid
    scenes: tuple[SceneSpec, ...]
    earlier: tuple[SceneSpec, ...]
    dem: Path | None

    @property
    def files(self) -> list[Path]:
        """All that is read, and so must not be written over."""
        options = self.scenes[0].options
        others = self.dem, *map(file_of, (*options.aoi, *options.exclude))
        scenes = *self.scenes, *self.earlier
        return [*(file for spec in scenes for file in spec.source.files), *filter(None, others)]


@dataclass(frozen=True)
class Plan:
    stack: Stack
    request: Request
    criteria: Criteria
    files: tuple[str, ...]
    settings: dict[str, Any]
    """All that decides the result, with each input file as its fingerprint."""

    @property
    def key(self) -> str:
        """Work that was done under the same key need not be done again."""
        return hash_of(__version__, self.settings)


@contextmanager
def planned(request: Request, sources: Sequence[Source]) -> Iterator[tuple[Plan, Scene | None]]:
    """Probe the inputs, and refuse what cannot serve. A lone scene stays open for the stages."""
    card, options, several = request.card, request.read_options, request.scenes
    name = several.name or (MERGED if several.merge else sources[0].name)
    with ExitStack() as opened:
        if several.merge:
            probed = probe_all(
                sources, card.band_spec, options, several.date, request.hardware.threads
            )
            scene, specs, prints = None, [spec for spec, _ in probed], [own for _, own in probed]
            for spec in specs:
                require_place(spec)
            grid = common_grid([spec.grid for spec in specs], options.aoi)
        else:
            scene = opened.enter_context(closing(open_scene(sources[0], card.band_spec, options)))
            specs, grid, prints = (
                [dated(scene.spec, several.date, True)],
                scene.grid,
                [scene.fingerprint()],
            )
        require_metres(grid, request.criteria.min_area, specs[0].source.path)
        files = files_for(request.files, grid, specs[0].source.path)
        earlier = probe_earlier(request.before, specs, grid, card.band_spec)

        def network_settings(prints: list[dict[str, Any]]) -> dict[str, Any]:
            scenes = prints[0] if len(prints) == 1 else {"scenes": hash_of(prints)}
            return scenes | {
                "model": request.model.sha256,
                "windowing": card.windowing.model_dump(),
            }

        criteria = Criteria.of(request.criteria, card.threshold, card.min_area_m2)
        settings = inventory_settings(criteria, request.terrain, grid)
        settings |= _stated(request.detecting) | _stated(request.report) | network_settings(prints)
        settings |= {"pixel_size": grid.stated_pixel_size, "date": _stated(several)["date"]}
        settings["before"] = (
            network_settings([Scene(s).fingerprint() for s in earlier]) if earlier else None
        )
        if request.hardware.precision != "auto":
            settings["precision"] = request.hardware.precision
        stack = Stack(name, grid, tuple(specs), tuple(earlier), request.terrain.dem)
        yield Plan(stack, request, criteria, files, settings), scene


def probe_all(
    sources: Sequence[Source], band_spec: BandSpec, options: ReadOptions, date: object, workers: int
) -> list[tuple[SceneSpec, dict[str, Any]]]:
    """Those that reach the area of interest, the best first, each with its fingerprint."""

    def probe(source: Source) -> tuple[SceneSpec, dict[str, Any]] | OutsideError:
        try:
            with gdal_options(), closing(open_scene(source, band_spec, options)) as scene:
                return dated(scene.spec, date, len(sources) == 1), scene.fingerprint()
        except OutsideError as error:
            return error

    outcomes = list(ordered_map(probe, sources, workers))
    found = {own[0].source.name: own for own in outcomes if not isinstance(own, OutsideError)}
    if not found:
        raise cast(OutsideError, outcomes[0])
    if outside := [source.name for source in sources if source.name not in found]:
        log.info("Outside the area of interest, and so not mapped: %s", ", ".join(outside))
    return [found[spec.source.name] for spec in ranked([spec for spec, _ in found.values()])]


def inventory_settings(criteria: Criteria, terrain: Terrain, grid: Grid) -> dict[str, Any]:
    """All that decides the landslides of a probability. A DEM that cannot serve is refused now."""
    settings = criteria.model_dump() | _stated(terrain)
    if terrain.dem:
        Dem(terrain.dem, grid, terrain.dem_unit).close()
        settings["dem"] = Source.of(terrain.dem).fingerprint()
    return settings


def _stated(options: Options) -> dict[str, Any]:
    """With None for what is at its default, so that a new option changes no stored result's key."""
    stated = options.model_dump(mode="json", exclude_defaults=True)
    return {name: stated.get(name) or None for name in type(options).model_fields}


def format_files(options: OutputOptions) -> tuple[str, ...]:
    """The files that `--format` adds."""
    choices = {"gpkg": "", "shp": FORMATS["shapefile"]} | FORMATS
    return chosen("format", options.format or (), choices)


def files_for(files: tuple[str, ...], grid: Grid, scene: Path) -> tuple[str, ...]:
    """`files`, checked against what the scene allows, and with a Shapefile's companions."""
    if {FORMATS["geojson"], FORMATS["kmz"]} & set(files) and to_degrees(grid) is None:
        raise SceneError(
            f"{scene} has no place on the Earth, which GeoJSON and KMZ need. "
            "Give it the right CRS, or choose another --format."
        )
    shapefile = Path(FORMATS["shapefile"])
    ends = [".shx", ".dbf", ".cpg", *[".prj"] * bool(grid.crs)] if shapefile.name in files else []
    return (*files, *(shapefile.with_suffix(end).name for end in ends))
