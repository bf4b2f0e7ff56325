"""Paths that stand for polygons: a file, a File Geodatabase, or either with `|layername=NAME`."""

from pathlib import Path

from landslip.errors import DatasetError, OptionError

VECTOR_SUFFIXES = (
    ".gpkg .shp .geojson .geojsonl .json .fgb .gdb .kml .kmz .gml .tab .mif .sqlite .zip"
).split()

PICK = "|layername="

LAYER = "landslides"
"""The layer that Landslip writes."""


def file_of(path: Path) -> Path:
    """What is on the disk."""
    return Path(str(path).partition(PICK)[0]) if PICK in str(path) else path


def layer_of(path: Path) -> str | None:
    return path.as_posix().partition(PICK)[2] or None


def is_vector(path: Path) -> bool:
    return PICK in str(path) or path.suffix.lower() in VECTOR_SUFFIXES


def is_folder(path: Path) -> bool:
    """A File Geodatabase is a directory, but stands for one file."""
    return PICK not in str(path) and path.suffix.lower() != ".gdb" and path.is_dir()


def require_file(path: Path) -> None:
    if "|" in (layer_of(path) or "") or ("|" in path.name and not file_of(path).exists()):
        named = Path(str(path).partition("|")[0])
        if named.exists():
            raise OptionError(
                f"{path}: only {PICK}NAME may follow a file's name. Rows are chosen with --where."
            )
    if not file_of(path).exists():
        raise DatasetError(f"{file_of(path)} does not exist. Check the name and the folder.")
