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


class Reopening(TypedDict):
    """What is needed to open a scene again, and to know that it is unchanged."""

    source: dict[str, Any]
    fingerprint: list[Any]
    options: dict[str, Any]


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
    reopening: Reopening
    shift: tuple[float, float]
    """What it was moved by to fit the other imagery: east and north, in the unit of the CRS."""
    epoch: int
    """How many times newer imagery had come when this did."""
    scenes: list["SceneFacts"]
    """Where there are several, the best first. The other keys are then of all together."""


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


class CoverageTotals(TypedDict):
    mapped_area_m2: float | None
    mapped_pixels: int
    cloud_area_m2: float | None
    cloud_pixels: int
    aoi_area_m2: float | None
    coverage: dict[str, float]
    """Each state's share of the area of interest."""


class Totals(CoverageTotals, TerrainTotals, ChangeTotals):
    count: int
    area_m2: float | None
    landslide_pixels: int
    statuses: dict[str, int]
    checked_area_m2: float | None
    checked_pixels: int
    threshold: float
    min_area_m2: float


class Estimate(TypedDict):
    """From the judged points. Where the pixel size is unknown, the areas are None."""

    area_m2: float | None
    low_m2: float | None
    high_m2: float | None
    share: tuple[float, float, float]
    """Those three, as shares of the sampled ground."""
    precision: float | None
    recall: float | None
    points: int


class SampleFacts(TypedDict):
    points: int
    judged: int
    seed: int
    strata: dict[str, float]
    """Each one's size, in square metres or else in pixels."""
    edited: float
    """How many of the points one would expect the edits since then to have turned."""
    turned: list[int]
    """The judged points that they did turn."""
    stale: bool
    """Whether newer imagery has come since."""
    withheld: str | None
    """Why there is no estimate."""


class Revised(TypedDict, total=False):
    """What only later steps add."""

    highest_id: int
    rejected_count: int
    changes: dict[str, int]
    sample: SampleFacts
    estimate: Estimate
    learning: dict[str, Any]
    """How the draft's model was learnt, and from which."""
    learnt: dict[str, Any]
    """Returned by `update --learn`, whether it helped or not, and not stored."""
    impact: dict[str, Any]
    impact_options: dict[str, Any]
    done: dict[str, int]
    """What the last update did."""


class Summary(Origin, Totals, Revised):
    """One result. `folder` and `skipped` are returned to the caller, and not stored."""

    format_version: int
    version: str
    title: str | None
    author: str | None
    revision: str | None
    """A hash of the GeoPackage's rows, as the figures have them."""
    updates: int
    resumed_blocks: int
    seconds: float
    settings: dict[str, Any]
    files: dict[str, str]
    folder: NotRequired[str]
    skipped: NotRequired[bool]


def scenes_of(facts: SceneFacts) -> list[SceneFacts]:
    return facts.get("scenes", [facts])


def dates_of(facts: SceneFacts) -> dict[str, str | None]:
    return {own["name"]: own.get("date") for own in scenes_of(facts)}


class Detections(TypedDict):
    """Totals over the scenes, each scene's summary, and the message of each scene that failed."""

    count: int | None
    area_m2: float | None
    mapped_area_m2: float | None
    scenes: list[Summary]
    failed: dict[str, str]
