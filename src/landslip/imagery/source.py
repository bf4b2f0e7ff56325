"""A scene's files, and the rasters in a folder."""

from dataclasses import dataclass
from pathlib import Path

import rasterio
from rasterio.enums import ColorInterp

from landslip.errors import SceneError
from landslip.imagery.archives import on_disk
from landslip.imagery.metadata import band_code
from landslip.imagery.raster import Dataset, open_raster
from landslip.imagery.virtual import in_colour, stacked, tiled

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

    @classmethod
    def of(cls, path: Path) -> "Source":
        return cls(path.stem, (path,))

    @property
    def path(self) -> Path:
        """The file that stands for the scene in messages."""
        return self.files[0]

    def open(self, overview: int | None = None) -> Dataset:
        level = overview if self.overviews else -1
        options = {} if level is None else {"overview_level": level}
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
    """A file's path, size and time, or those of the archive that holds it."""
    file = on_disk(path).resolve()
    return str(file), file.stat().st_size, file.stat().st_mtime_ns


def _parts(path: Path) -> set[Path]:
    """A raster with its masks, overviews and world file, and a VRT's sources at any depth."""
    if on_disk(path) != path:
        return {on_disk(path)}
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
    return [
        path for path in files if path in known or (path.stem not in taken and band_count(path))
    ]


def band_count(path: Path) -> int:
    if path.suffix.lower() in _SIDECAR_SUFFIXES:
        return 0
    try:
        with open_raster(path) as dataset:
            return dataset.count
    except SceneError:
        return 0
