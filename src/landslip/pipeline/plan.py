"""What is to be done with one scene, as a value that is settled before any work begins."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_type_hints

from landslip.errors import SceneError
from landslip.files import hash_of
from landslip.imagery.elevation import Dem
from landslip.imagery.grid import Grid
from landslip.imagery.placing import to_degrees
from landslip.imagery.scene import Scene, open_scene
from landslip.imagery.source import Source
from landslip.imagery.spec import SceneSpec
from landslip.imagery.vector_paths import file_of
from landslip.inventory.folder import EARLIER, FILES, FORMATS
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
from landslip.pipeline.earlier import open_earlier
from landslip.version import __version__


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
    """The rasters that are laid over one grid, which is the scene's."""

    scene: SceneSpec
    earlier: SceneSpec | None
    dem: Path | None

    @property
    def files(self) -> list[Path]:
        """All that is read, and so must not be written over."""
        others = self.dem, *map(file_of, (*self.scene.options.aoi, *self.scene.options.exclude))
        scenes = filter(None, [self.scene, self.earlier])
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
def planned(request: Request, source: Source) -> Iterator[tuple[Plan, Scene]]:
    """Probe the inputs, and refuse what cannot serve. The scene stays open for the stages."""
    card = request.card

    def network_settings(scene: Scene) -> dict[str, Any]:
        windowing = card.windowing.model_dump()
        return scene.fingerprint() | {"model": request.model.sha256, "windowing": windowing}

    with closing(open_scene(source, card.band_spec, request.read_options)) as scene:
        require_metres(scene.grid, request.criteria.min_area, scene.path)
        files = files_for(request.files, scene.grid, scene.path)
        criteria = Criteria.of(request.criteria, card.threshold, card.min_area_m2)
        settings = inventory_settings(criteria, request.terrain, scene.grid)
        settings |= _stated(request.detecting) | network_settings(scene) | {"before": None}
        earlier = None
        if request.before.before:
            with closing(open_earlier(request.before, scene.spec, card.band_spec)) as opened:
                earlier, settings["before"] = opened.spec, network_settings(opened)
        if request.hardware.precision != "auto":
            settings["precision"] = request.hardware.precision
        stack = Stack(scene.spec, earlier, request.terrain.dem)
        yield Plan(stack, request, criteria, files, settings), scene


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
    if FORMATS["geojson"] in files and to_degrees(grid) is None:
        raise SceneError(
            f"{scene} has no place on the Earth, which GeoJSON needs. "
            "Give it the right CRS, or choose another --format."
        )
    shapefile = Path(FORMATS["shapefile"])
    ends = [".shx", ".dbf", ".cpg", *[".prj"] * bool(grid.crs)] if shapefile.name in files else []
    return (*files, *(shapefile.with_suffix(end).name for end in ends))
