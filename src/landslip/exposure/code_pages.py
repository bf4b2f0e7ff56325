"""The encoding of the two formats that may not state theirs: CSV and Shapefile."""

import codecs
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from landslip.errors import DatasetError
from landslip.imagery.vector_layers import Layer, _content, tell

_UNICODE = ("utf_8", "utf_16")
_WINDOWS = "cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp932 gb18030 cp950 cp949 cp874"
_LANGUAGE_BYTE, _UNSTATED, _ANSI = 29, 0, 87
_SAMPLE = 2**20


def encoding_of(text: bytes, path: Path, cure: str, pages: Sequence[str] = ()) -> str:
    """Unicode, or else the likeliest of Windows' code pages, with a warning that it is a guess."""
    known = [*_UNICODE, *(pages or _WINDOWS.split())]
    fits = from_bytes(text, cp_isolation=known, threshold=1, preemptive_behaviour=False)
    if not fits:
        raise DatasetError(f"{path} has text in an encoding that is not known. {cure}")
    # Its own order among equals is the alphabet's, which puts Central before Western Europe.
    *_, name = min(
        (own not in _UNICODE, fit.chaos, -fit.coherence, known.index(own), own)
        for fit in fits
        for own in fit.could_be_from_charset
    )
    if name not in _UNICODE:
        tell(path, logging.WARNING, f"does not state its encoding, and is read as {name}. {cure}")
    return codecs.lookup(name).name


def layer_encoding(path: Path, layer: Layer) -> str | None:
    """None where the file states its own, which GDAL then heeds."""
    if layer.suffix != ".shp" or _companion(layer, ".cpg").strip():
        return None
    dbf = _companion(layer, ".dbf")
    if not dbf or dbf[_LANGUAGE_BYTE] not in (_UNSTATED, _ANSI):
        return None
    records = int.from_bytes(dbf[8:10], "little")
    words = [dbf[at : at + 11].partition(b"\0")[0] for at in range(32, records - 32, 32)]
    if first := re.compile(rb"[\x80-\xff]").search(dbf, records):
        start = max(dbf.rfind(b" ", records, first.start()), records)
        end = dbf.find(b" ", start + _SAMPLE)
        words += dbf[start : end if end > 0 else None].split(b" ")
    text = b" ".join(word.rstrip(b"\0\x1a") for word in words if not word.isascii())
    cure = "If names look wrong, put the right encoding in a .cpg file beside it."
    pages = ["cp1252"] if dbf[_LANGUAGE_BYTE] == _ANSI else []
    return encoding_of(text, path, cure, pages) if text else None


def _companion(layer: Layer, suffix: str) -> bytes:
    with suppress(StopIteration):
        return _content(layer, suffix)
    return b""
