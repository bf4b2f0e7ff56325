"""What `summary.json` holds. docs/outputs.md describes each key. Areas are in square metres.

A figure in metres is None where the pixel size is unknown.
"""

from collections.abc import Sequence
from typing import Any, NotRequired, Required, TypedDict

FORMAT_VERSION = 1

NO_PIXEL_SIZE = (
    "The pixel size is unknown, so the work is in pixels: measures in metres are empty, and no "
    "minimum area applies. Give --pixel-size in metres."
)


class Stretch(TypedDict):
    black: Sequence[float]
    white: Sequence[float]
    basis: str


class SceneFacts(TypedDict, total=False):
    """How a scene was read. Another tool's probability tells only what is required here."""

    name: Required[str]
    scene: list[str]
    sensor: str | None
    date: str | None
    cloud_mask: str | None
    width: int
    height: int
    crs: str | None
    pixel_size_m: float | None
    working_pixel_size_m: Required[float | None]
    working_width: int
    working_height: int
    bands: Sequence[int]
    band_names: Sequence[str]
    scaling: Stretch
    nodata: list[str]
    warnings: Required[list[str]]


class ModelFacts(TypedDict):
    file: str
    sha256: str
    name: str
    network: str
    terms: str
    trained_on: NotRequired[str | None]
    """The part of the scene that it was trained on, as WKT in the scene's coordinates."""


class Origin(SceneFacts, total=False):
    """How a probability was made. It carries this with it, in its tag."""

    model: ModelFacts
    engine: str
    precision: str
    windowing: dict[str, Any]
    cloud_pixels: int
    cloud_area_m2: float | None
    before: SceneFacts


class TerrainTotals(TypedDict, total=False):
    dem: str
    min_slope_deg: float | None
    flat_count: int
    uncovered_count: int


class ChangeTotals(TypedDict, total=False):
    new_count: int
    new_area_m2: float | None
    old_count: int
    old_area_m2: float | None
    unknown_count: int
    unknown_area_m2: float | None


class Totals(TerrainTotals, ChangeTotals):
    count: int
    area_m2: float | None
    mapped_area_m2: float | None
    landslide_pixels: int
    mapped_pixels: int
    threshold: float
    min_area_m2: float


class Summary(Origin, Totals):
    """One result. `folder` and `skipped` are returned to the caller, and not stored."""

    format_version: int
    version: str
    resumed_blocks: int
    seconds: float
    settings: dict[str, Any]
    files: dict[str, str]
    folder: NotRequired[str]
    skipped: NotRequired[bool]


class Detections(TypedDict):
    """Totals over the scenes, each scene's summary, and the message of each scene that failed."""

    count: int
    area_m2: float | None
    mapped_area_m2: float | None
    scenes: list[Summary]
    failed: dict[str, str]
