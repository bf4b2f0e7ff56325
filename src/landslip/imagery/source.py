"""A scene's files, and the rasters in a folder."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import rasterio
from rasterio.enums import ColorInterp

from landslip.errors import SceneError
from landslip.files import hash_of
from landslip.imagery import web
from landslip.imagery.archives import on_disk
from landslip.imagery.box import Box
from landslip.imagery.metadata import band_code
from landslip.imagery.raster import Dataset, Handles, open_raster
from landslip.imagery.stated import Item
from landslip.imagery.urls import folder_name, is_in_memory, is_remote, is_url, is_virtual, path_of
from landslip.imagery.virtual import in_colour, stacked, tiled
from landslip.imagery.vsicurl import persistently, strictly

RASTER_SUFFIXES = (
    ".tif .tiff .gtif .gtiff .geotiff .cog .btf .vrt .jp2 .j2k .png .jpg .jpeg .webp .bmp .gif "
    ".img .ntf .nitf .pix .ecw .sid .h5 .hdf5"
).split()
_SIDECAR_SUFFIXES = ".ovr .msk .aux .rrd .xml .txt .csv .pdf .gpkg .zip .tar .gz .json".split()


@dataclass(frozen=True)
class Source:
    """One scene: a file, or the files of a product that has a file for each band or tile."""

    name: str
    files: tuple[Path, ...]
    overviews: bool = True
    """False where they are known not to show the scene as it is."""
    item: Item | None = None
    """What a STAC item says of the files. It overrules their names."""
    focus: Box | None = None
    """The box around a small area of interest. Only there is the scene probed."""

    @classmethod
    def of(cls, path: Path) -> "Source":
        return cls(folder_name(unquote(path.stem)) if is_virtual(path) else path.stem, (path,))

    @property
    def path(self) -> Path:
        """The file that stands for the scene in messages."""
        return self.files[0]

    def handles(self, overview: int | None = None) -> Handles:
        return Handles(self.path, partial(self.open, overview), self.files)

    def open(self, overview: int | None = None) -> Dataset:
        def joined() -> Dataset:
            dataset = self._open(overview)
            if len(self.files) > 1:  # a VRT opens its sources for these, or does without them
                strictly(lambda: dataset.overviews(1))
            return dataset

        remote = any(map(is_remote, self.files))
        return persistently(joined, self.files) if remote else self._open(overview)

    def _open(self, overview: int | None) -> Dataset:
        level = overview if self.overviews else -1
        options = {} if level is None else {"overview_level": level}
        if len(self.files) > 1 and self.item:
            return rasterio.open(stacked(self.files, self.item.names), **options)
        if len(self.files) > 1:
            join = stacked if band_code(self.path) else tiled
            return rasterio.open(join(self.files), **options)
        dataset = open_raster(self.path, **options)
        if dataset.count != 1 or dataset.colorinterp[0] != ColorInterp.palette:
            return dataset
        dataset.close()
        with open_raster(self.path) as paletted:
            return rasterio.open(in_colour(self.path, paletted), **options)

    def fingerprint(self) -> list[tuple[str, int, int]]:
        """Path, size and time of every file that the pixels come from."""
        files = sorted({part for file in self.files for part in _parts(file.resolve())})
        return list(map(stamp, files))


def stamp(path: Path) -> tuple[str, int, int]:
    """A file's path, size and time, or those of the archive that holds it.

    For what is not on the disk, a number that changes with the file takes the place of the time.
    """
    if is_virtual(path):
        return _virtual_stamp(on_disk(path))
    file = on_disk(path).resolve()
    return str(file), file.stat().st_size, file.stat().st_mtime_ns


def _virtual_stamp(path: Path) -> tuple[str, int, int]:
    def header_and_middle(dataset: Dataset) -> str:
        middle = Box.of((1, 1), dataset.height // 2, dataset.width // 2).grown(128)
        values = dataset.read(window=middle.overlap(Box.of(dataset.shape)).window)
        return f"{dataset.profile} {dataset.tags()} {values.tobytes().hex()}"

    if is_in_memory(path):  # its path is made from its content
        return str(path), 0, 0
    if is_url(path):
        size, version, *_ = web.stat(path)
    else:  # rasterio cannot ask GDAL for a file's size or time
        with closing(Handles(path)) as handles:
            size, version = 0, handles.use(header_and_middle)
    return str(path), size, int(hash_of(version), 16)


def _parts(path: Path) -> set[Path]:
    """A raster with its masks, overviews and world file, and a VRT's sources at any depth."""
    if on_disk(path) != path:
        return {on_disk(path)}
    if is_virtual(path):
        return _virtual_parts(path)
    with open_raster(path) as dataset:
        listed = {Path(file).resolve() for file in dataset.files if Path(file).exists()}
        nested = dataset.driver == "VRT"
    # QGIS writes statistics into an .aux.xml just from looking at a scene. What else that file
    # can say shows in how the scene is read, which a rerun compares too.
    parts = {path} | {file for file in listed if not file.name.endswith(".aux.xml")}
    inner = [file for file in parts - {path} if nested and file.suffix.lower() == ".vrt"]
    return parts.union(*map(_parts, inner))


def _virtual_parts(path: Path) -> set[Path]:
    if not is_url(path):
        return {path}
    with closing(Handles(path)) as handles:
        names, nested = handles.use(lambda dataset: (dataset.files, dataset.driver == "VRT"))
    others = {path_of(name) for name in names[1:] if not name.endswith(".aux.xml")} - {path}
    inner = [file for file in others if nested and file.suffix.lower() == ".vrt"]
    return {path, *filter(is_virtual, others)}.union(*map(_parts, inner))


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
    return [
        path for path in files if path in known or (path.stem not in taken and band_count(path))
    ]


def band_count(path: Path) -> int:
    if path.suffix.lower() in _SIDECAR_SUFFIXES:
        return 0
    try:
        with open_raster(path) as dataset:
            return dataset.count
    except SceneError as error:
        if type(error) is web.UnreachableError:  # else a product would fall into its bands
            raise
        return 0
