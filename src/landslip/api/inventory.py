"""From a probability to landslides with all their fields, as both `detect` and `vectorize` go."""

from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from landslip.api.options import listed
from landslip.api.summary import totals
from landslip.detection.probability import Probability
from landslip.errors import SceneError
from landslip.files import Settings
from landslip.imagery.elevation import Dem, Unit
from landslip.imagery.grid import Grid
from landslip.imagery.placing import to_degrees
from landslip.imagery.source import Source
from landslip.inventory.change import change_fields, change_totals
from landslip.inventory.folder import FORMATS
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.terrain import terrain_fields
from landslip.progress import Progress


class Terrain(Settings):
    dem: Path | None = None
    dem_unit: Unit | None = None
    min_slope: float | None = Field(default=None, ge=0, lt=90)

    @model_validator(mode="after")
    def _has_dem(self) -> Self:
        if (self.min_slope or self.dem_unit) and self.dem is None:
            raise ValueError("--min-slope and --dem-unit need --dem")
        return self

    def checked(self, grid: Grid) -> dict[str, Any]:
        """What a rerun compares. A DEM that cannot serve is refused now, before the long work."""
        if self.dem:
            Dem(self.dem, grid, self.dem_unit).close()
        files = Source.of(self.dem).fingerprint() if self.dem else None
        return {"dem": files, "dem_unit": self.dem_unit, "min_slope": self.min_slope or None}


@dataclass(frozen=True)
class Inventory:
    landslides: Landslides
    totals: dict[str, Any]
    warnings: list[str]


def take_inventory(
    probability: Probability,
    criteria: Criteria,
    terrain: Terrain,
    earlier: Path | None,
    workers: int,
    progress: Progress,
) -> Inventory:
    """`earlier` is the stored probability of an earlier image."""
    landslides = Landslides.find(probability, criteria, workers)
    more: dict[str, Any] = {}
    warnings = []
    if terrain.dem:
        with closing(Dem(terrain.dem, landslides.grid, terrain.dem_unit)) as dem:
            fields = terrain_fields(landslides, dem, workers, progress)
        flat = fields["slope_deg"] < (terrain.min_slope or 0)
        landslides = landslides.with_fields(fields).keep(np.flatnonzero(~flat))
        uncovered = int(np.isnan(fields["slope_deg"]).sum())
        more = {
            "dem": str(terrain.dem.resolve()),
            "min_slope_deg": terrain.min_slope,
            "flat_count": int(flat.sum()),
            "uncovered_count": uncovered,
        }
        if 0 < uncovered == len(flat):
            warnings.append(_covers_nothing(f"The DEM {terrain.dem.name}"))
    if earlier:
        fields = change_fields(landslides, earlier, criteria.percent, workers)
        landslides = landslides.with_fields(fields)
        more |= change_totals(landslides)
        if 0 < more["unknown_count"] == len(landslides):
            warnings.append(_covers_nothing("The earlier image"))
    return Inventory(landslides, totals(landslides, criteria) | more, warnings)


def format_files(formats: str | Collection[str] | None) -> tuple[str, ...]:
    """The files that `--format` adds."""
    choices = {"gpkg": "", "shp": FORMATS["shapefile"]} | FORMATS
    return tuple(filter(None, listed("--format", formats or (), choices)))


def files_for(files: Collection[str], grid: Grid, scene: Path) -> tuple[str, ...]:
    """`files`, checked against what the scene allows, and with a Shapefile's companions."""
    if FORMATS["geojson"] in files and to_degrees(grid) is None:
        raise SceneError(
            f"{scene} has no place on the Earth, which GeoJSON needs. "
            "Give it the right CRS, or choose another --format."
        )
    shapefile = Path(FORMATS["shapefile"])
    ends = [".shx", ".dbf", ".cpg", *[".prj"] * bool(grid.crs)] if shapefile.name in files else []
    return (*files, *(shapefile.with_suffix(end).name for end in ends))


def _covers_nothing(what: str) -> str:
    return f"{what} covers none of the landslides. Check that it is the right file, with its CRS."
