"""Pairing stored results with their references."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from landslip.datasets.encoding import LabelEncoding
from landslip.datasets.folders import DatasetSettings, settings_in
from landslip.datasets.layout import label_files, labelled_folders
from landslip.datasets.pairing import pair, stems
from landslip.errors import DatasetError
from landslip.files import read_json
from landslip.imagery.raster import open_raster
from landslip.imagery.source import rasters_in, visible
from landslip.imagery.vector_paths import is_folder, is_vector, require_file
from landslip.inventory.contents import FILES, SUMMARY
from landslip.inventory.pending import tell_of_edits
from landslip.inventory.rasters import TAG
from landslip.scoring.comparison import Comparison


def find_comparisons(
    prediction: Path, truth: Path, stated: DatasetSettings, probabilities: bool
) -> list[Comparison]:
    """Pair a file with a file, or folder with folder by name.

    With `probabilities`, every prediction is taken for one, not only Landslip's own.
    """
    for path in (prediction, truth):
        require_file(path)
    comparisons = []
    alone = not is_folder(prediction)  # against a mask, only this file has rows to choose from
    for group, pairs, settings in _pairs(prediction, truth, stated, probabilities):
        masks = [path for path, _ in pairs if not (probabilities or _is_probability(path))]
        encoding = settings.encoding([path for _, path in pairs if path])
        own = _prediction_encoding(
            masks, stated, stated.where if alone and not encoding.where else None
        )
        comparisons += [
            Comparison(first, second, group, own if first in masks else None, encoding, settings)
            for first, second in pairs
        ]
    encodings = (e for c in comparisons for e in (c.truth_encoding, c.prediction_encoding))
    stated.require_rows(encodings, truth)
    return comparisons


def _prediction_encoding(
    masks: list[Path], stated: DatasetSettings, where: str | None
) -> LabelEncoding:
    """The value to ignore is the reference's. In a prediction of 0 and 255, 255 is landslide."""
    try:
        return DatasetSettings(where=where).encoding(masks)
    except DatasetError:
        return DatasetSettings(where=where, ignore_value=stated.ignore_value).encoding(masks)


def _pairs(
    prediction: Path, truth: Path, stated: DatasetSettings, probabilities: bool
) -> Iterator[tuple[str, list[tuple[Path, Path | None]], DatasetSettings]]:
    if not is_folder(truth) or _is_result(truth):
        single = _members(prediction, probabilities) if is_folder(prediction) else {prediction: ""}
        if len(single) != 1:
            raise DatasetError(
                f"{prediction} holds {len(single)} results, but {truth} is one reference. "
                "Give a file for each, or a folder for each."
            )
        reference = _members(truth, False) if is_folder(truth) else [truth]
        yield "", list(zip(single, reference, strict=True)), stated
        return
    if not is_folder(prediction):
        raise DatasetError(f"{prediction} is one result, but {truth} is a folder. Give its file.")

    places = list(_references(truth))
    if not places:
        raise DatasetError(f"{truth} holds no masks and no polygons.")
    used: set[Path] = set()
    for group, folder, images, names in places:
        own = prediction.joinpath(*group)
        results = _members(own if own.is_dir() else prediction, probabilities)
        made_here = {
            p: s.stem
            for p in results
            if (s := _scene_of(p)) and images and s.parent == folder.resolve()
        }
        if made_here:
            results = made_here
        elif len(places) > 1 and not own.is_dir():  # one folder of results for all the groups
            wanted = {name for naming in names for name in naming.values()}
            results = {p: name for p, name in results.items() if name in wanted and p not in used}
        used |= set(results)
        pairs = [
            (own, None if ref.parent == folder and images else ref)
            for own, ref in _pair_by_any(results, names)
        ]
        yield "/".join(group), pairs, settings_in(folder, truth, stated)


class _References(NamedTuple):
    group: tuple[str, ...]
    folder: Path
    images: bool
    """Whether `folder` holds the images. One that has no landslide stands for its own mask."""
    names: list[dict[Path, str]]
    """What the references may go by: their images' names, and their own."""


def _references(truth: Path, group: tuple[str, ...] = ()) -> Iterator[_References]:
    if own := _members(truth, False):
        yield _References(group, truth, False, [own])
        return
    datasets = list(labelled_folders(truth, False, group))
    for place, images, masks in datasets:
        names = [stems(rasters_in(images))]
        if masks is not None:
            own = stems(label_files(masks))
            names = [{mask: image.stem for image, mask in pair(names[0], own)}, own]
        yield _References(place, images, True, names)
    if not datasets:
        for inner in filter(is_folder, visible(truth)):
            yield from _references(inner, (*group, inner.name))


def _scene_of(file: Path) -> Path | None:
    """The scene from which `detect` made a file."""
    scenes = (read_json(file.with_name(SUMMARY)) or {}).get("scene")
    return Path(scenes[0]) if scenes else None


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
        tell_of_edits(result)
        files = [result / FILES[name] for name in order]
        members[next(filter(Path.exists, files), files[0])] = result.name
    return members or stems(label_files(folder))


def _is_probability(path: Path) -> bool:
    if is_vector(path):
        return False
    with open_raster(path) as dataset:
        return TAG in dataset.tags()
