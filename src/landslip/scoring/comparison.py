"""One stored result against its reference, on a grid that suits both."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from math import ceil, sqrt
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from landslip.datasets.encoding import LabelEncoding
from landslip.datasets.folders import DatasetSettings
from landslip.datasets.labels import open_labels
from landslip.imagery.box import Box
from landslip.imagery.extent import Extent
from landslip.imagery.grid import Grid
from landslip.imagery.polygons import Polygons, in_crs, read_polygons
from landslip.imagery.raster import grid_of, open_raster
from landslip.imagery.vector_paths import file_of, is_vector
from landslip.inventory.components import Components, Tile
from landslip.inventory.contents import FILES, summary_beside
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.rasters import TAG, ProbabilityFile
from landslip.scoring.agreement import Agreement
from landslip.scoring.trained import trained_part

PIXELS_ACROSS_A_LANDSLIDE = 40
LONGEST_SIDE = 32_768


@dataclass(frozen=True)
class Comparison:
    prediction: Path
    truth: Path | None
    """None if there is known to be no landslide."""
    group: str
    prediction_encoding: LabelEncoding | None
    """None if the prediction is a probability."""
    truth_encoding: LabelEncoding
    settings: DatasetSettings

    @property
    def name(self) -> str:
        file = file_of(self.prediction)
        return file.resolve().parent.name if file.name in FILES.values() else file.stem

    @property
    def result(self) -> Path | None:
        """The folder of the result that the prediction is a file of."""
        file = file_of(self.prediction)
        return file.parent if summary_beside(file) else None

    @contextmanager
    def agreement(self, threshold: float | None, workers: int) -> Iterator[Agreement]:
        grid = self._grid()
        extent = Extent(grid, self.settings.aoi, self.settings.exclude, self.prediction)

        with ExitStack() as stack:

            def components(path: Path | None, encoding: LabelEncoding) -> Components:
                labels = stack.enter_context(closing(open_labels(path, grid, encoding)))

                def read(box: Box) -> Tile:
                    (landslide, valid), wanted = labels.read(box), extent.read(box)
                    return Tile(landslide & wanted, valid & wanted)

                return Components.find(read, grid.shape, workers)

            stored = None
            if path := self._probability():
                stored = stack.enter_context(closing(ProbabilityFile(path)))
            if self.prediction_encoding is None:
                assert stored is not None
                own, min_area = stored.criteria
                threshold = threshold or own
                criteria = Criteria(threshold=threshold, min_area=min_area)
                predicted = Landslides.find(stored, criteria, workers).components
            else:
                predicted = components(self.prediction, self.prediction_encoding)
                summary = summary_beside(self.prediction) if stored else None
                threshold = summary["threshold"] if summary else None
            truth = components(self.truth, self.truth_encoding)
            trained = trained_part(self.prediction, grid)
            yield Agreement(grid, predicted, truth, stored, workers, trained, threshold)

    def _probability(self) -> Path | None:
        """The prediction itself, or the probability from which it was made."""
        if self.prediction_encoding is None:
            return self.prediction
        beside = self.prediction.with_name(FILES["probability"])
        summary = None if is_vector(self.prediction) else summary_beside(self.prediction)
        return beside if summary and beside.name in summary["files"] and beside.exists() else None

    def _grid(self) -> Grid:
        for path in (self.prediction, self.truth):
            if path and not is_vector(path):
                with open_raster(path) as dataset:
                    record = json.loads(dataset.tags().get(TAG, "{}"))
                    summary = summary_beside(file_of(self.prediction))
                    stated = (record or (summary["settings"] if summary else {})).get("pixel_size")
                    return grid_of(dataset, stated or self.settings.pixel_size)
        sides = [(self.truth, self.truth_encoding), (self.prediction, self.prediction_encoding)]
        files = [
            read_polygons(path, where=own.where if own else None) for path, own in sides if path
        ]
        return _grid_over_polygons(
            files + [read_polygons(p) for p in self.settings.aoi if is_vector(p)]
        )


def _grid_over_polygons(files: list[Polygons]) -> Grid:
    """A grid just around some files' polygons, fine enough for a typical one of the first two."""
    crs = next((polygons.crs for polygons in files if polygons.crs), None)
    layers = [in_crs(polygons, crs) for polygons in files]
    landslides = np.concatenate(layers[:2])
    if not len(landslides):
        return Grid((1, 1), Affine.scale(1, -1), crs)
    left, bottom, right, top = shapely.total_bounds(np.concatenate(layers))
    step = sqrt(np.median(shapely.area(landslides))) / PIXELS_ACROSS_A_LANDSLIDE
    step = max(step, (right - left) / LONGEST_SIDE, (top - bottom) / LONGEST_SIDE)
    shape = ceil((top - bottom) / step), ceil((right - left) / step)
    return Grid(shape, Affine(step, 0, left, 0, -step, top), crs)
