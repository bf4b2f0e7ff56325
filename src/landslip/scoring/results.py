"""Stored results against references: finding the pairs, and a grid to compare each on."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from math import ceil, sqrt
from pathlib import Path

import numpy as np
from affine import Affine

from landslip.datasets.coding import Coding
from landslip.datasets.folders import DatasetSettings, label_files, labelled_folders, settings_in
from landslip.datasets.labels import open_labels
from landslip.datasets.pairing import pair, stems
from landslip.errors import DatasetError
from landslip.imagery.box import Box
from landslip.imagery.extent import Extent
from landslip.imagery.grid import Grid
from landslip.imagery.overlay import in_crs, is_vector, read_polygons
from landslip.imagery.raster import grid_of, open_raster
from landslip.imagery.source import rasters_in, visible
from landslip.inventory.components import Components, Tile
from landslip.inventory.folder import FILES, SUMMARY
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.rasters import TAG, ProbabilityFile
from landslip.scoring.counts import Counts, count

PIXELS_ACROSS_A_LANDSLIDE = 40
LONGEST_SIDE = 32_768


@dataclass(frozen=True)
class Comparison:
    prediction: Path
    truth: Path
    group: str
    prediction_coding: Coding | None
    """None if the prediction is a probability."""
    truth_coding: Coding
    settings: DatasetSettings

    def counts(self, threshold: float | None, workers: int) -> Counts:
        grid = self._grid()
        extent = Extent(grid, self.settings.aoi, self.settings.exclude, self.prediction)

        with ExitStack() as stack:

            def components(path: Path, coding: Coding) -> Components:
                labels = stack.enter_context(closing(open_labels(path, grid, coding)))

                def read(box: Box) -> Tile:
                    (landslide, valid), wanted = labels.read(box), extent.read(box)
                    return Tile(landslide & wanted, valid & wanted)

                return Components.find(read, grid.shape, workers)

            if self.prediction_coding is None:
                stored = stack.enter_context(closing(ProbabilityFile(self.prediction)))
                own, min_area = stored.criteria
                criteria = Criteria(threshold=threshold or own, min_area=min_area)
                predicted = Landslides.find(stored, criteria, workers).components
            else:
                predicted = components(self.prediction, self.prediction_coding)
            return count(predicted, components(self.truth, self.truth_coding), workers)

    def _grid(self) -> Grid:
        for path in (self.prediction, self.truth):
            if not is_vector(path):
                with open_raster(path) as dataset:
                    return grid_of(dataset)
        return _grid_over_polygons([self.truth, self.prediction, self.settings.aoi])


def _grid_over_polygons(paths: list[Path | None]) -> Grid:
    """A grid just around some files' polygons, fine enough for a typical one of the first two."""
    import shapely

    files = {path: read_polygons(path) for path in paths if path and is_vector(path)}
    crs = next((polygons.crs for polygons in files.values() if polygons.crs), None)
    layers = [in_crs(polygons, crs, path) for path, polygons in files.items()]
    landslides = np.concatenate(layers[:2])
    if not len(landslides):
        return Grid((1, 1), Affine.scale(1, -1), crs)
    left, bottom, right, top = shapely.total_bounds(np.concatenate(layers))
    step = sqrt(np.median(shapely.area(landslides))) / PIXELS_ACROSS_A_LANDSLIDE
    step = max(step, (right - left) / LONGEST_SIDE, (top - bottom) / LONGEST_SIDE)
    shape = ceil((top - bottom) / step), ceil((right - left) / step)
    return Grid(shape, Affine(step, 0, left, 0, -step, top), crs)


def find_comparisons(
    prediction: Path, truth: Path, stated: DatasetSettings, probabilities: bool
) -> list[Comparison]:
    """Pair a file with a file, or folder with folder by name.

    With `probabilities`, every prediction is taken for one, not only Landslip's own.
    """
    for path in (prediction, truth):
        if not path.exists():
            raise DatasetError(f"{path} does not exist. Check the name and the folder.")
    comparisons = []
    for group, pairs, settings in _pairs(prediction, truth, stated, probabilities):
        predictions, truths = (list(side) for side in zip(*pairs, strict=True))
        masks = [path for path in predictions if not (probabilities or _is_probability(path))]
        own = DatasetSettings(ignore_value=stated.ignore_value).coding(masks)
        coding = settings.coding(truths)
        comparisons += [
            Comparison(first, second, group, own if first in masks else None, coding, settings)
            for first, second in pairs
        ]
    return comparisons


def _pairs(
    prediction: Path, truth: Path, stated: DatasetSettings, probabilities: bool
) -> Iterator[tuple[str, list[tuple[Path, Path]], DatasetSettings]]:
    if truth.is_file() or _is_result(truth):
        single = _members(prediction, probabilities) if prediction.is_dir() else {prediction: ""}
        if len(single) != 1:
            raise DatasetError(
                f"{prediction} holds {len(single)} results, but {truth} is one reference. "
                "Give a file for each, or a folder for each."
            )
        reference = _members(truth, False) if truth.is_dir() else [truth]
        yield "", list(zip(single, reference, strict=True)), stated
        return
    if prediction.is_file():
        raise DatasetError(f"{prediction} is one result, but {truth} is a folder. Give its file.")

    places = list(_references(truth))
    if not places:
        raise DatasetError(f"{truth} holds no masks and no polygons.")
    for folder, names in places:
        group = folder.relative_to(truth)
        own = prediction / group
        results = _members(own if own.is_dir() else prediction, probabilities)
        if len(places) > 1 and not own.is_dir():  # one folder of results for all the groups
            wanted = set(names[0].values())
            results = {path: name for path, name in results.items() if name in wanted}
        yield "/".join(group.parts), _pair_by_any(results, names), settings_in(folder, stated)


def _references(truth: Path) -> Iterator[tuple[Path, list[dict[Path, str]]]]:
    """Each folder of references, with the names that they may go by: their images', their own."""
    if own := _members(truth, False):
        yield truth, [own]
        return
    datasets = list(labelled_folders(truth))
    for folder, images, masks in datasets:
        own = stems(label_files(masks))
        yield folder, [{m: i.stem for i, m in pair(stems(rasters_in(images)), own)}, own]
    if not datasets:
        for inner in filter(Path.is_dir, visible(truth)):
            yield from _references(inner)


def _pair_by_any(results: dict[Path, str], names: list[dict[Path, str]]) -> list[tuple[Path, Path]]:
    try:
        return pair(results, names[0])
    except DatasetError:
        if len(names) == 1:
            raise
        return pair(results, names[1])


def _is_result(folder: Path) -> bool:
    return (folder / SUMMARY).is_file() and any((folder / n).exists() for n in FILES.values())


def _members(folder: Path, probabilities: bool) -> dict[Path, str]:
    """The masks or polygons that a folder holds, or that `detect` wrote in it, with their names."""
    order = ["probability"] if probabilities else ["mask", "probability", "polygons"]
    results = [folder] if _is_result(folder) else list(filter(_is_result, visible(folder)))
    members = {}
    for result in results:
        files = [result / FILES[name] for name in order]
        members[next(filter(Path.exists, files), files[0])] = result.name
    return members or stems(label_files(folder))


def _is_probability(path: Path) -> bool:
    if is_vector(path):
        return False
    with open_raster(path) as dataset:
        return TAG in dataset.tags()
