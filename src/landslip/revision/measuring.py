"""The fields of any outline, whoever drew it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.errors import SceneError
from landslip.imagery.elevation import Dem
from landslip.inventory.change import change_fields, slack_of
from landslip.inventory.contents import EARLIER
from landslip.inventory.coverage import Coverage
from landslip.inventory.geopackage import Table
from landslip.inventory.landslides import Criteria, Fields
from landslip.inventory.layers import TERRAIN_FIELDS, fields_of
from landslip.inventory.measures import lengths
from landslip.inventory.rasterized import Rasterized, runs_of
from landslip.inventory.rasters import MaskFile, ProbabilityFile
from landslip.inventory.result import Result
from landslip.inventory.runs import pitch_of
from landslip.inventory.summary import Summary, dates_of
from landslip.inventory.terrain import terrain_fields
from landslip.inventory.values import numbers_in
from landslip.parallel import ordered_map
from landslip.progress import silent

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Measurer:
    """What has gone, such as the DEM, leaves its fields null."""

    summary: Summary
    probability: ProbabilityFile
    coverage: Coverage
    dem: Dem | None
    earlier: Path | None
    workers: int

    @property
    def criteria(self) -> Criteria:
        return Criteria(threshold=self.summary["threshold"], min_area=self.summary["min_area_m2"])

    def fields(self, polygons: NDArray[Any], traced: Any = False) -> Fields:
        """The area of those that were `traced` from pixels is that of their pixels."""
        grid = self.probability.grid
        pixels = Rasterized.of(polygons, grid)
        columns, rows = shapely.get_coordinates(shapely.centroid(polygons)).T
        sizes = np.where(traced, pixels.runs.counts(len(polygons)), shapely.area(polygons))
        fields = {
            "area_m2": sizes * grid.pixel_area(rows, columns),
            **lengths(polygons, grid, rows, columns),
            "truncated": self._truncated(pixels),
            **self.from_model(pixels),
        }
        if self.dem:
            fields |= terrain_fields(pixels, self.dem, self.workers, silent)
        elif "dem" in self.summary:
            fields |= dict.fromkeys(TERRAIN_FIELDS, np.full(len(polygons), np.nan))
        return fields

    def from_model(self, pixels: Rasterized) -> Fields:
        """The fields that change with the probability."""
        fields = {"confidence": self._confidence(pixels)}
        if "new_count" in self.summary:
            fields["new_fraction"] = np.full(len(pixels), np.nan)
        if self.earlier:
            slack = slack_of(pixels.grid, self.summary, self.summary["before"])
            compared = self.probability, self.earlier, self.criteria.percent
            fields |= change_fields(pixels, *compared, slack, self.workers)
        return fields

    def belied(self, rows: Table) -> NDArray[np.bool_]:
        """Rows whose measures are missing, or cannot be those of their outlines."""
        grid, lacking = self.probability.grid, np.isnan(numbers_in(rows["truncated"]))
        if fields_of(self.summary).keys() - {"change"} - rows.columns.keys():
            return np.ones(len(rows), bool)
        if not grid.measurable:
            return lacking
        left, top = shapely.bounds(rows.shapes).T[:2]
        pixels = numbers_in(rows["area_m2"]) / grid.pixel_area(top, left)
        return lacking | ~np.isclose(pixels, shapely.area(rows.shapes), rtol=0.05, atol=1)

    def origins(self, polygons: NDArray[Any], drafted: bool = False) -> Fields:
        """A draft is of the scene that its probability is from. A person saw the latest."""
        ground = (drafted and self.probability.sources) or self.coverage
        scenes = ground.scenes_of(runs_of(polygons, ground.grid), len(polygons))
        dates = dates_of(self.summary)
        return {"scene": scenes, "first_seen": np.array([dates.get(s) for s in scenes], object)}

    def _truncated(self, pixels: Rasterized) -> NDArray[np.bool_]:
        around = pixels.runs.grown(pitch_of(pixels.grid.shape[1]))
        return around.common(self.coverage.mapped, len(pixels)) < around.counts(len(pixels))

    def _confidence(self, pixels: Rasterized) -> NDArray[np.float64]:
        def tally(tile: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
            box, runs = pixels.marked(tile)
            if box.empty or isinstance(self.probability, MaskFile):
                return runs.ids[:0], np.empty((0, 2), np.int64)
            values = self.probability.read(box).take(
                runs.pixels(box, pitch_of(pixels.grid.shape[1]))
            )
            seen = values != NO_DATA
            return runs.ids, np.column_stack([runs.sums(values * seen), runs.sums(seen)])

        totals = np.zeros((len(pixels), 2), np.int64)
        for ids, sums in ordered_map(tally, pixels.tiles, self.workers):
            np.add.at(totals, ids - 1, sums)
        with np.errstate(invalid="ignore"):
            return totals[:, 0] / totals[:, 1] / 100


@contextmanager
def measurer_of(result: Result, workers: int) -> Iterator[Measurer]:
    summary, dem = result.summary, None
    homes = result.folder, result.home or result.folder, result.probability.path.parent
    kept = (home / EARLIER for home in homes if "new_count" in summary)
    with ExitStack() as stack:
        if "dem" in summary:
            try:
                path = result.find(Path(summary["dem"]))
                dem = stack.enter_context(
                    closing(Dem(path, result.grid, summary["settings"].get("dem_unit")))
                )
            except SceneError:
                log.warning(
                    "The DEM %s cannot be read, so new outlines get no slope.", summary["dem"]
                )
        earlier = next(filter(Path.exists, kept), None)
        yield Measurer(summary, result.probability, result.coverage, dem, earlier, workers)
