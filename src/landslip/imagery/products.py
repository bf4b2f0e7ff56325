"""From the paths that a user gives to the scenes that they mean.

A product is one scene however many files it has, and its thumbnails and masks are none.
"""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from landslip.errors import SceneError
from landslip.imagery.archives import files_in, is_archive, members, on_disk
from landslip.imagery.metadata import BAND_IN_NAME, band_code
from landslip.imagery.sensors import SENSORS, sensor_of
from landslip.imagery.source import RASTER_SUFFIXES, Source, band_count, rasters_in, visible
from landslip.imagery.stac_documents import stac_at
from landslip.imagery.urls import folder_name, is_virtual
from landslip.options import Dates

DEEPEST = 6
"""Folders below the one that is given. A Sentinel-2 band lies five below a folder of products."""

_TILE = re.compile(r"_R\d+C\d+")
_RESOLUTION = re.compile(r"_(\d\d)m\b")
_MASKS = "scl|b?qa|udm2?|aot|wvp|msk"
_PICTURES = "thumb(nail)?|browse|preview|icon|quicklook|ql|layout|pvi|tci|visual"
_COMPANION = re.compile(rf"(?<![a-z0-9])({_PICTURES}|{_MASKS})(?![a-z0-9])", re.I)
_QUALIFIERS = re.compile(r"([-_. ]*(large|small|clip|l2a|\d\dm))*[-_. ]*", re.I)

LEAST_NAME = 8
"""Letters that two names must share to be of one product."""

log = logging.getLogger(__name__)


def find_sources(
    paths: Iterable[Path], dates: Dates | None = None, aoi: Sequence[Path] = ()
) -> list[Source]:
    """The scenes among files, folders, archives, URLs and STAC catalogues, each once and each with
    a name of its own. `dates` and `aoi` choose among a catalogue's items."""
    documents = {path: stac_at(path) for path in paths}
    listed: list[Source] = []
    if catalogues := list(filter(None, documents.values())):
        from landslip.imagery.stac import stac_sources

        listed = stac_sources(catalogues, dates, aoi)
    files: dict[Path, Path] = {}
    for path in (path for path, document in documents.items() if not document):
        # A folder with no raster stays in, to fail in its turn like any other bad scene.
        for file in _scene_files(path) or [path]:
            files.setdefault(file.resolve(), file)
    for file in (file for source in listed for file in source.files):
        files.pop(file.resolve(), None)
    found = _gathered(list(files.values()))
    products = [source for source in found if _is_product(source)]
    stems = {source.path.with_suffix("") for source in found}
    spare = set(_worse_forms(products))
    spare |= {
        s for s in set(found) - set(products) if _is_companion(s.path, [*products, *listed], stems)
    }
    _tell("go with other scenes", [source.path for source in found if source in spare])
    return _named_apart([*listed, *(source for source in found if source not in spare)])


def is_mask(path: Path) -> bool:
    """Whether a file's name says that it is one of a product's masks."""
    return bool(re.search(rf"(?<![a-z0-9])({_MASKS})(?![a-z0-9])", path.stem, re.I))


def _tell(cause: str, files: Sequence[Path]) -> None:
    if files:
        names = ", ".join(file.name for file in files[:5]) + ", …" * (len(files) > 5)
        log.info("Not mapped, as they %s: %s", cause, names)


def _scene_files(path: Path) -> list[Path]:
    """A folder's own rasters, and the images of the products further down."""
    with suppress(SceneError):
        if is_archive(path):
            rasters = list(_rasters_below(path, 0))
            return list(filter(_of_a_product, rasters)) or rasters
        if os.path.isdir(path):  # noqa: PTH112 (pathlib raises where it may not look)
            inner = [entry for entry in visible(path) if entry.is_dir() or is_archive(entry)]
            below = [file for entry in inner for file in _rasters_below(entry, DEEPEST)]
            taken = {file: None for file in below if _of_a_product(file)}
            homes = {file.relative_to(path).parts[0] for file in taken}
            strays = [file for file in below if file.relative_to(path).parts[0] not in homes]
            own = [*rasters_in(path), *taken]
            if not own:  # so that a download which was cut short says so
                return list(filter(is_archive, strays))
            _tell("lie in subfolders or archives, and are of no known product", strays)
            return own
    return []


def _rasters_below(path: Path, depth: int) -> Iterator[Path]:
    """An archive that cannot be read stands for itself. Landslip's own results are passed over."""
    if is_archive(path):
        try:
            yield from (file for file in members(path) if file.suffix.lower() in RASTER_SUFFIXES)
        except SceneError:
            yield path
    elif path.suffix.lower() in RASTER_SUFFIXES:
        yield path
    elif depth and os.access(path, os.R_OK | os.X_OK) and path.is_dir():
        for entry in () if (path / "summary.json").exists() else visible(path):
            yield from _rasters_below(entry, depth - 1)


def _of_a_product(file: Path) -> bool:
    """Whether a known sensor's product, or a set of band files, may be mapped from it."""
    if is_archive(file):
        return any(re.search(kind.pattern, file.name) for kind in SENSORS)
    if sensor := sensor_of(file):
        return not sensor.unwanted
    if not band_code(file) or is_mask(file) or band_count(file) != 1:
        return False
    others = (other for other in files_in(file.parent) if band_code(other))
    return sum(_product_key(other) == _product_key(file) for other in others) >= 3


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
            _product_name(folder, name),
            tuple(sorted(own)),
        )
        if len(own) > 1
        else Source.of(own[0])
        for (folder, name, _), own in groups.items()
    ]


def _product_name(folder: Path, shared: str) -> str:
    name = shared or re.sub(r"(?i)\.(zip|tar|tgz|tar\.gz)$", "", folder.resolve().name)
    return folder_name(name) if is_virtual(folder) else name


def _is_product(source: Source) -> bool:
    if (sensor := sensor_of(source.path)) and sensor.unwanted:
        return False
    if len(source.files) > 1:
        return True
    image = sensor and not _is_picture(source.path) and not is_mask(source.path)
    return bool(image) and band_count(source.path) >= 3


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in (".jpg", ".jpeg", ".png")


def _worse_forms(products: Sequence[Source]) -> Iterator[Source]:
    """Those whose ground another shows better, from the same acquisition; or shows unzipped."""
    forms: dict[object, list[tuple[tuple[int, ...], Source]]] = defaultdict(list)
    for source in products:
        sensor, name = sensor_of(source.path), source.path.name
        unnamed = source.path.absolute().parent.parent, _RESOLUTION.sub("", source.name)
        metres = _RESOLUTION.search(source.name)
        rank = (
            *(word not in name for word in (sensor.preferred if sensor else ())),
            int(metres[1]) if metres else 0,
            on_disk(source.path) != source.path,
        )
        forms[(sensor and sensor.acquisition) or unnamed].append((rank, source))
    for ranked in forms.values():
        for rank, source in ranked:
            if any(other < rank and _overlap(better, source) for other, better in ranked):
                yield source


def _overlap(first: Source, second: Source) -> bool:
    """Whether the first has the middle of the second."""
    with suppress(SceneError), first.open() as one, second.open() as other:
        row, column = one.index(*other.xy(other.height // 2, other.width // 2))
        return one.crs == other.crs and 0 <= row < one.height and 0 <= column < one.width
    return False


def _is_companion(file: Path, products: Sequence[Source], stems: set[Path]) -> bool:
    """Whether a file that is no product's image only goes with a scene in or below its folder."""
    word = _COMPANION.search(file.stem)
    lead = file.stem[: word.start() if word else None].strip("_-. ")
    tail = file.stem[word.end() :] if word else ""
    bare = bool(word and _QUALIFIERS.fullmatch(tail))
    if bare and lead and file.with_name(lead) in stems:  # as ortho_thumb.jpg is to ortho.tif
        return True
    near = [source.path for source in products if file.parent in source.path.parents]
    if not near:
        return False
    if file.suffix.lower() not in RASTER_SUFFIXES:
        return file.is_file() and not band_count(file) and not is_archive(file)  # metadata
    if (sensor := sensor_of(file)) and (sensor.unwanted or _is_picture(file)):
        return True
    if not (word or _is_picture(file)):
        return band_count(file) == 1
    names = [part for path in near for part in path.absolute().parts]
    shared = max(lead, tail.strip("_-. "), key=len)[: 4 * LEAST_NAME]
    named_alike = len(shared) >= LEAST_NAME and any(shared in name for name in names)
    unnamed = bare and bool(_QUALIFIERS.fullmatch(lead))  # as thumbnail.jpg and TCI.tif are
    return named_alike or unnamed or (bare and _is_picture(file)) or band_count(file) == 1


def _named_apart(sources: list[Source]) -> list[Source]:
    """Tell scenes of one stem apart by suffix, then by as many of their folders as it takes."""

    def name(source: Source, depth: int) -> str:
        folders = source.path.resolve().parent.parts[1:][-depth:] if depth else ()
        joined = "_".join([*folders, source.name, source.path.suffix.lstrip(".")]).rstrip("_")
        return folder_name(joined) if is_virtual(source.path) else joined

    for depth in range(max((len(s.path.resolve().parts) for s in sources), default=0)):
        counts = Counter(source.name.casefold() for source in sources)
        clashing = [source for source in sources if counts[source.name.casefold()] > 1]
        names = {source: name(source, depth) for source in clashing}
        proposed = [names.get(source, source.name) for source in sources]
        if len({text.casefold() for text in proposed}) == len(sources):
            return [replace(s, name=text) for s, text in zip(sources, proposed, strict=True)]
    return [replace(source, name=f"{source.name}_{n}") for n, source in enumerate(sources, 1)]
