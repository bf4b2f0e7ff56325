"""The head of a Cloud Optimized GeoTIFF: its directories, for tiles that are already compressed.

GDAL writes a COG only as a copy of a finished raster, and visits every block of it, empty or not.
It still writes all that is about the map: those tags are taken from a file of one pixel.
"""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio.io import MemoryFile

from landslip.detection.probability import NO_DATA
from landslip.imagery.box import Shape
from landslip.imagery.grid import Grid
from landslip.imagery.raster import Dataset

SIDE = 512
FRAME = 8
"""Bytes around a tile: its length before it, and its last four again after it."""

CLASSIC_BYTES = 3_900_000_000
"""Of tiles. With more, the file is a BigTIFF."""

_SHORT, _LONG, _LONG8 = 3, 4, 16
_BYTES = {1: 1, 2: 1, _SHORT: 2, _LONG: 4, 12: 8}
_OF_STRIPS = {273, 278, 279}
_OF_EVERY_LEVEL = {258, 262, 277, 284, 320, 339, 42113}
"""Bits, colours, samples, their layout, palette, number format, and no data."""

_DECLARATION = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)


class Tag(NamedTuple):
    kind: int
    length: int
    content: bytes

    @classmethod
    def of(cls, kind: int, values: object) -> "Tag":
        numbers = np.ravel(values).astype({_SHORT: "<u2", _LONG: "<u4", _LONG8: "<u8"}[kind])  # type: ignore[call-overload]
        return cls(kind, len(numbers), numbers.tobytes())


def framed(tile: bytes) -> bytes:
    return struct.pack("<I", len(tile)) + tile + tile[-4:]


def map_tags(grid: Grid, describe: Callable[[Dataset], None]) -> dict[int, Tag]:
    """`describe` may give the dataset metadata and a palette."""
    place = {"crs": grid.crs, "transform": grid.transform} if grid.placed else {}
    layout = {"width": 1, "height": 1, "count": 1, "dtype": "uint8", "nodata": NO_DATA}
    with MemoryFile() as file:
        with file.open(driver="GTiff", endianness="little", **layout, **place) as dataset:
            describe(dataset)
        stored = bytes(file.getbuffer())
    (start,), tags = struct.unpack_from("<I", stored, 4), {}
    for entry in range(*struct.unpack_from("<H", stored, start)):
        at = start + 2 + 12 * entry
        code, kind, length, elsewhere = struct.unpack_from("<HHII", stored, at)
        size = length * _BYTES[kind]
        at = at + 8 if size <= 4 else elsewhere
        tags[code] = Tag(kind, length, stored[at : at + size])
    return {code: tag for code, tag in tags.items() if code not in _OF_STRIPS}


def head(
    tags: dict[int, Tag], shapes: Sequence[Shape], sizes: Sequence[NDArray[np.int64]]
) -> bytes:
    """All that comes before the tiles, which follow `framed`: by rows, the coarsest level first.

    `sizes` has each level's compressed tiles, and 0 for one that is not stored.
    """
    taken = np.concatenate([own.ravel() + FRAME * (own.ravel() > 0) for own in sizes[::-1]])
    starts = np.split(
        taken.cumsum() - taken + 4, np.cumsum([own.size for own in sizes[::-1]])[:-1]
    )[::-1]
    big = bool(taken.sum() > CLASSIC_BYTES)

    def written(first: int) -> bytes:
        directories = []
        for level, ((height, width), size, start) in enumerate(
            zip(shapes, sizes, starts, strict=True)
        ):
            own = {code: tags[code] for code in tags if not level or code in _OF_EVERY_LEVEL}
            own |= {254: Tag.of(_LONG, 1)} if level else {}
            numbers = {256: width, 257: height, 322: SIDE, 323: SIDE, 325: size}
            own |= {code: Tag.of(_LONG, value) for code, value in numbers.items()}
            offsets = np.where(size.ravel() > 0, start + first, 0)
            deflate = Tag.of(_SHORT, 8)
            directories.append(own | {259: deflate, 324: Tag.of(_LONG8 if big else _LONG, offsets)})
        return _packed(directories, big)

    return written(len(written(0)))


def _packed(directories: list[dict[int, Tag]], big: bool) -> bytes:
    """Directories, then their values, with the long lists of tiles last."""
    word, count, width = ("Q", "Q", 8) if big else ("I", "H", 4)
    declared = b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%s" % (len(_DECLARATION), _DECLARATION)
    magic = b"II+\0\x08\0\0\0" if big else b"II*\0"
    declared += b"\0" * (len(declared) % 2)
    lengths = [
        struct.calcsize(f"<{count}{word}") + (4 + 2 * width) * len(own) for own in directories
    ]
    places = np.cumsum([len(magic) + width + len(declared), *lengths]).tolist()
    values, fields = bytearray(), {}
    every = [(at, code) for at, own in enumerate(directories) for code in own]
    for at, code in sorted(every, key=lambda key: key[1] in (324, 325)):
        content = directories[at][code].content
        fields[at, code] = content.ljust(width, b"\0")
        if len(content) > width:
            fields[at, code] = struct.pack(f"<{word}", places[-1] + len(values))
            values += content + b"\0" * (len(content) % 2)
    parts = [magic, struct.pack(f"<{word}", places[0]), declared]
    for at, own in enumerate(directories):
        parts.append(struct.pack(f"<{count}", len(own)))
        parts += [
            struct.pack(f"<HH{word}", code, *own[code][:2]) + fields[at, code]
            for code in sorted(own)
        ]
        parts.append(struct.pack(f"<{word}", places[at + 1] if at + 1 < len(directories) else 0))
    return b"".join([*parts, values])
