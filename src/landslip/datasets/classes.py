"""Whether the rows of some files of polygons are all landslides, as far as their attributes say."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from landslip.errors import DatasetError
from landslip.imagery.vector_layers import as_text, read_rows
from landslip.imagery.vector_paths import PICK, file_of

_LANDSLIDE = re.compile(r"(land ?)?sli(de|p)s?|滑坡")
_DENIAL = re.compile(
    r"(non?|not( an?)?) ?(land ?)?sli(de|p)s?|false( ?(positive|alarm)s?)|rejected|非滑坡"
)
_OTHER_GROUND = re.compile(
    r"stable( \w+)?|background|negative|unaffected|(cloud|shadow|road|river|building|field)s?"
    r"|water|forest|vegetation|urban|quarry|snow|farmland|bare( soil| ground| land)?"
    r"|aoi|(study|mapped|mapping) (area|extent)"
)
_KIND = re.compile(
    r"slid|slip|flow|fall|slump|toppl|spread|avalanch|creep|collaps|failure|lahar|movement|scar"
    r"|debris|rock|earth|mud|complex|compo|rotation|translation|shallow|deep|source|deposit"
    r"|run ?out|crown|body|toe|track|unknown|undefined|uncertain|other|滑|崩|泥石流"
)
"""Kinds and parts of landslides, which an inventory may tell apart."""

_CLASS_COLUMN = re.compile(r"(\w+ )?(class\w*|label|category|type|kind)( name| id)?|cls|类型|类别")
_FLAG_COLUMN = re.compile(r"(is ?)?(land)?slide|class( ?id)?|label|dn|grid ?code|value")
"""In these, as in a mask that was turned into polygons, 0 beside another value is background."""

_NO = {"0", "0 0", "false", "no", "n"}


def require_landslides(files: Sequence[Path], where: str | None) -> None:
    """Refuse a `where` that no row meets; or, without one, rows that are of other ground."""
    if where is not None:
        if not any(len(rows.geometry) for file in files for rows in read_rows(file, where)):
            more = f" or of the other {len(files) - 1:,} files" * (len(files) > 1)
            raise DatasetError(
                f'--where "{where}" matches no row of {files[0]}{more}. '
                "Check the value's spelling and its capitals."
            )
        return
    for file in files:
        layers = [rows for rows in read_rows(file, attributes=True) if len(rows.geometry)]
        for layer, _, columns, _ in layers:
            folder = _words(layer.name)
            if len(layers) > 1 and (_DENIAL.fullmatch(folder) or folder.startswith("stable")):
                raise DatasetError(
                    f"{file} has a folder {layer.name!r}, which is not of landslides. Remove it, "
                    f'or pick the one that is, as in "{file_of(file)}{PICK}NAME".'
                )
            for name, values in columns.items():
                _require_landslides(file, as_text(name), values)


def _require_landslides(file: Path, column: str, values: NDArray[Any]) -> None:
    name = _words(column)
    if values.dtype.kind != "O" and not _FLAG_COLUMN.fullmatch(name):
        return
    distinct = {v for v in values.tolist() if isinstance(v, str | int | float) and v == v}
    said = {value: text for value in distinct if (text := _words(as_text(str(value))))}
    landslide = [value for value, text in said.items() if _LANDSLIDE.fullmatch(text)]
    classes = bool(_CLASS_COLUMN.fullmatch(name))
    flags = bool(_FLAG_COLUMN.fullmatch(name)) and not set(said.values()) <= _NO

    def other_ground(text: str) -> bool:
        if _DENIAL.fullmatch(text) or (flags and text in _NO):
            return True
        if classes and landslide:
            return not _KIND.search(text)
        return bool((classes or landslide) and _OTHER_GROUND.fullmatch(text))

    if others := sorted((value for value, text in said.items() if other_ground(text)), key=str):
        quoted = column if column.isidentifier() else f'\\"{column}\\"'
        test = f"= {_literal(landslide[0])}" if landslide else f"<> {_literal(others[0])}"
        raise DatasetError(
            f"{file} has rows that are not landslides: its column {column} holds "
            f"{', '.join(map(_literal, others[:5]))}. Choose a reference's rows, as with "
            f'--where "{quoted} {test}", or save the landslides as a file of their own.'
        )


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _literal(value: str | float) -> str:
    return f"'{as_text(value)}'" if isinstance(value, str) else f"{value:g}"
