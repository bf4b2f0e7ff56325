"""From the paths that a user gives to the scenes that they mean.

A product is one scene however many files it has, and its thumbnails and masks are none.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from landslip.errors import SceneError
from landslip.imagery.archives import is_archive, members
from landslip.imagery.sensors import BAND_IN_NAME, band_code, sensor_of
from landslip.imagery.source import RASTER_SUFFIXES, Source, band_count, rasters_in, visible

DEEPEST = 6
"""Folders below the one that is given. A Sentinel-2 band lies five below a folder of products."""

_TILE = re.compile(r"_R\d+C\d+")
_MASKS = "scl|b?qa|udm2?|aot|wvp|msk"
_COMPANION = re.compile(
    rf"(?<![a-z0-9])(thumb(nail)?|browse|preview|icon|quicklook|ql|pvi|tci|visual|ned|{_MASKS})(?![a-z0-9])",
    re.I,
)


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """The scenes among files, folders and archives, each once and each with a name of its own."""
    files: dict[Path, Path] = {}
    for path in paths:
        # A folder with no raster stays in, to fail in its turn like any other bad scene.
        for file in _scene_files(path) or [path]:
            files.setdefault(file.resolve(), file)
    folders: dict[Path, list[Source]] = defaultdict(list)
    for source in _gathered(list(files.values())):
        folders[source.path.parent].append(source)
    kept = [source for sources in folders.values() for source in _without_companions(sources)]
    order = {file: at for at, file in enumerate(files.values())}
    return _named_apart(sorted(kept, key=lambda source: min(order[file] for file in source.files)))


def is_mask(path: Path) -> bool:
    """Whether a file's name says that it is one of a product's masks."""
    return bool(re.search(rf"(?<![a-z0-9])({_MASKS})(?![a-z0-9])", path.stem, re.I))


def _scene_files(path: Path) -> list[Path]:
    """A folder's own rasters, and the images of the products further down."""
    with suppress(SceneError):
        if is_archive(path):
            rasters = [file for file in members(path) if file.suffix.lower() in RASTER_SUFFIXES]
            return _of_products(rasters) or rasters
        if os.path.isdir(path):  # noqa: PTH112 (pathlib raises where it may not look)
            inner = [entry for entry in visible(path) if entry.is_dir() or is_archive(entry)]
            below = [file for entry in inner for file in _rasters_below(entry, DEEPEST)]
            return [*rasters_in(path), *_of_products(below)]
    return []


def _rasters_below(path: Path, depth: int) -> Iterator[Path]:
    """An archive that cannot be read stands for itself, so that it fails rather than vanishes."""
    if is_archive(path):
        try:
            yield from (file for file in members(path) if file.suffix.lower() in RASTER_SUFFIXES)
        except SceneError:
            yield path
    elif path.suffix.lower() in RASTER_SUFFIXES:
        yield path
    elif depth and path.is_dir() and os.access(path, os.R_OK | os.X_OK):
        for entry in visible(path):
            yield from _rasters_below(entry, depth - 1)


def _of_products(files: Sequence[Path]) -> list[Path]:
    """Those that a known sensor's product, or a set of band files, is mapped from."""
    bands = Counter(_product_key(file) for file in files if band_code(file))
    return [
        file
        for file in files
        if is_archive(file)
        or (
            not sensor.unwanted
            if (sensor := sensor_of(file))
            else band_code(file) and bands[_product_key(file)] >= 3 and not is_mask(file)
        )
    ]


def _product_key(file: Path) -> tuple[Path, str]:
    """What is left of a band file's path without its band."""
    band = list(BAND_IN_NAME.finditer(file.stem))[-1]
    rest = file.stem[: band.start()].rstrip("_-. ") + file.stem[band.end() :]
    return file.parent, rest.strip("_-. ")


def _gathered(files: Sequence[Path]) -> list[Source]:
    """Join single-band files whose names differ only in the band, and a product's tiles."""
    groups: dict[tuple[Path, str, str], list[Path]] = defaultdict(list)
    for file in files:
        if band_code(file) and band_count(file) == 1:
            groups[*_product_key(file), "bands"].append(file)
        elif _TILE.search(file.stem) and sensor_of(file):
            groups[file.parent, _TILE.sub("", file.stem), file.suffix].append(file)
        else:
            groups[file.parent, file.name, ""].append(file)
    return [
        Source(
            name or re.sub(r"(?i)\.(zip|tar|tgz|tar\.gz)$", "", folder.resolve().name),
            tuple(sorted(own)),
        )
        if len(own) > 1
        else Source.of(own[0])
        for (folder, name, _), own in groups.items()
    ]


def _without_companions(sources: list[Source]) -> list[Source]:
    """Of one folder's files, leave out those that only go with a scene among them."""
    products: dict[str, tuple[list[bool], Source]] = {}
    others = []
    for source in sources:
        sensor = sensor_of(source.path) if not band_code(source.path) else None
        if sensor and sensor.match and not sensor.unwanted:
            worse = [word not in source.path.name for word in sensor.preferred]
            products[sensor.match["id"]] = min(
                products.get(sensor.match["id"], (worse, source)),
                (worse, source),
                key=lambda p: p[0],
            )
        elif len(source.files) > 1 and not (sensor and sensor.unwanted):
            products[source.name] = [], source
        else:
            others.append(source)
    scenes = [source for _, source in products.values()]
    stems = {source.path.stem for source in others}
    return scenes + [s for s in others if not _is_companion(s.path, scenes, stems)]


def _is_companion(file: Path, products: Sequence[Source], stems: set[str]) -> bool:
    word = _COMPANION.search(file.stem)
    lead = file.stem[: word.start() if word else None].strip("_-. ")
    if not products:
        return bool(word) and lead in stems  # as ortho_thumb.jpg is to ortho.tif
    related = len(lead) <= len("L2A") or any(s.path.stem.startswith(lead) for s in products)
    if word:  # a picture in true colour may be all that there is of another date
        return related or word[1].lower() not in ("tci", "visual")
    picture = file.suffix.lower() in (".jpg", ".jpeg", ".png")
    if file.suffix.lower() not in RASTER_SUFFIXES:
        return file.is_file() and not band_count(file) and not is_archive(file)  # metadata
    return (related and picture) or band_count(file) == 1


def _named_apart(sources: list[Source]) -> list[Source]:
    """Tell scenes of one stem apart by suffix, then by as many of their folders as it takes."""

    def name(source: Source, depth: int) -> str:
        folders = source.path.resolve().parent.parts[1:][-depth:] if depth else ()
        return "_".join([*folders, source.name, source.path.suffix.lstrip(".")]).rstrip("_")

    for depth in range(max((len(s.path.resolve().parts) for s in sources), default=0)):
        counts = Counter(source.name.casefold() for source in sources)
        clashing = [source for source in sources if counts[source.name.casefold()] > 1]
        names = {source: name(source, depth) for source in clashing}
        proposed = [names.get(source, source.name) for source in sources]
        if len({text.casefold() for text in proposed}) == len(sources):
            return [replace(s, name=text) for s, text in zip(sources, proposed, strict=True)]
    return [replace(source, name=f"{source.name}_{n}") for n, source in enumerate(sources, 1)]
