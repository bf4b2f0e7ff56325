"""The figures that `impact` gives, as plain JSON. Null means not known, and never none."""

from typing import TypedDict


class Hit(TypedDict):
    name: str | None
    row: int
    """Its place in the asset file, from 1."""
    distance_m: float
    length_m: float
    area_m2: float
    landslides: list[int | str]
    confirmed: bool | None


class AssetImpact(TypedDict):
    file: str
    features: int
    hit: int
    touched: int
    """Of those hit. The rest are only within the buffer."""
    confirmed: int | None
    """Of those hit, by at least one landslide that a person has checked."""
    length_m: float
    area_m2: float
    unknown: int | None
    """Not hit, and not wholly on ground that was seen."""
    unknown_layer: str | None
    unplaced: int
    """Rows with no geometry, which are among the unknown."""
    worst: list[Hit]


class Totals(TypedDict):
    count: int
    area_m2: float


class ZoneImpact(Totals):
    name: str
    mapped_share: float | None


class Density(TypedDict):
    cell_m: float
    crs: str
    highest_share: float | None


class Impact(Totals):
    inventory: str
    id_column: str | None
    """None where landslides go by their row in the file, from 1."""
    mapped_area_m2: float | None
    buffer_m: float
    assets: dict[str, AssetImpact]
    """By their layer in impact.gpkg."""
    zones: list[ZoneImpact]
    no_zone: Totals | None
    density: Density | None
    """None if there is neither a landslide nor mapped ground."""
    files: list[str]
