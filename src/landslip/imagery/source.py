"""From the paths that a user gives to the scenes that they mean."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import rasterio
from rasterio.enums import ColorInterp

from landslip.errors import SceneError
from landslip.imagery.raster import Dataset, open_raster
from landslip.imagery.virtual import BAND_IN_NAME, in_colour, stacked

RASTER_SUFFIXES = (
    ".tif .tiff .gtif .gtiff .geotiff .cog .btf .vrt .jp2 .j2k .png .jpg .jpeg .webp .bmp .gif "
    ".img .ntf .nitf .pix .ecw .sid .h5 .hdf5"
).split()
_SIDECAR_SUFFIXES = ".ovr .msk .aux .rrd .xml .txt .csv .pdf .gpkg .zip".split()


@dataclass(frozen=True)
class Source:
    """One scene: a file, or the files of a product that has one file a band."""

    name: str
    files: tuple[Path, ...]

    @classmethod
    def of(cls, path: Path) -> "Source":
        return cls(path.stem, (path,))

    @property
    def path(self) -> Path:
        """The file that stands for the scene in messages."""
        return self.files[0]

    def open(self, overview: int | None = None) -> Dataset:
        options = {} if overview is None else {"overview_level": overview}
        if len(self.files) > 1:
            return rasterio.open(stacked(self.files), **options)
        dataset = open_raster(self.path, **options)
        if dataset.count != 1 or dataset.colorinterp[0] != ColorInterp.palette:
            return dataset
        dataset.close()
        with open_raster(self.path) as paletted:
            return rasterio.open(in_colour(self.path, paletted), **options)

    def fingerprint(self) -> list[tuple[str, int, int]]:
        """Path, size and time of every file that the pixels come from."""
        files = sorted({part for file in self.files for part in _parts(file.resolve())})
        return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _parts(path: Path) -> set[Path]:
    """A raster with its masks, overviews and world file, and a VRT's sources at any depth."""
    with open_raster(path) as dataset:
        listed = {Path(file).resolve() for file in dataset.files if Path(file).exists()}
        nested = dataset.driver == "VRT"
    # QGIS writes statistics into an .aux.xml just from looking at a scene. What else that file
    # can say shows in how the scene is read, which a rerun compares too.
    parts = {path} | {file for file in listed if not file.name.endswith(".aux.xml")}
    inner = [file for file in parts - {path} if nested and file.suffix.lower() == ".vrt"]
    return parts.union(*map(_parts, inner))


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, without hidden ones and the debris of archives."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))
    except OSError as error:
        raise SceneError(f"{folder} cannot be listed: {error.strerror}.") from error


def rasters_in(folder: Path) -> list[Path]:
    """The rasters directly in a folder: by suffix, or else by whether GDAL finds bands in it."""
    files = [path for path in visible(folder) if not path.is_dir()]
    known = {path for path in files if path.suffix.lower() in RASTER_SUFFIXES}
    taken = {path.stem for path in known}
    return [path for path in files if path in known or (path.stem not in taken and _bands(path))]


def _bands(path: Path) -> int:
    if path.suffix.lower() in _SIDECAR_SUFFIXES:
        return 0
    try:
        with open_raster(path) as dataset:
            return dataset.count
    except SceneError:
        return 0


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """The scenes among files and folders, each once and each with a name of its own."""
    files: dict[Path, Path] = {}
    for path in paths:
        # A folder with no raster stays in, to fail in its turn like any other bad scene.
        for file in (os.path.isdir(path) and _scene_files(path)) or [path]:  # noqa: PTH112
            files.setdefault(file.resolve(), file)
    return _named_apart(_gather_bands(list(files.values())))


def _scene_files(folder: Path) -> list[Path]:
    """A folder's rasters; of a Sentinel-2 SAFE folder, the 10 m bands deep inside it."""
    if not os.access(folder, os.R_OK | os.X_OK):
        return []
    if (folder / "GRANULE").is_dir():
        patterns = ("GRANULE/*/IMG_DATA/*_B0[2348].jp2", "GRANULE/*/IMG_DATA/R10m/*_B0[2348]_*.jp2")
        return sorted(file for pattern in patterns for file in folder.glob(pattern))
    return rasters_in(folder)


def _gather_bands(files: Sequence[Path]) -> list[Source]:
    """Join single-band files whose names differ only in the band."""
    groups: dict[tuple[Path, str, bool], list[Path]] = defaultdict(list)
    for file in files:
        matches = list(BAND_IN_NAME.finditer(file.stem))
        if matches and _bands(file) == 1:
            rest = file.stem[: matches[-1].start()].rstrip("_-. ") + file.stem[matches[-1].end() :]
            groups[file.parent, rest.strip("_-. "), True].append(file)
        else:
            groups[file.parent, file.name, False].append(file)
    products = [key for key, members in groups.items() if len(members) > 1]
    sources = []
    for (folder, name, _), members in groups.items():
        if len(members) > 1:
            sources.append(Source(name or folder.resolve().name, tuple(sorted(members))))
        elif not any(_is_quality_layer(members[0], *product[:2]) for product in products):
            sources.append(Source.of(members[0]))
    return sources


def _is_quality_layer(file: Path, folder: Path, product: str) -> bool:
    """Whether a file is one of the cloud masks and the like that come with a product's bands."""
    prefix = product.rsplit("_", 1)[0]
    related = file.parent == folder and bool(prefix) and file.stem.startswith(prefix)
    return related and _bands(file) == 1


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
