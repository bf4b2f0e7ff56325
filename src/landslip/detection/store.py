"""Where blocks' sums wait until they are added up."""

from pathlib import Path
from typing import Protocol

import rasterio
from rasterio.io import MemoryFile

from landslip.detection.fusion import Sums
from landslip.detection.windows import Block
from landslip.files import replacing
from landslip.imagery.box import Box

_NO_DATA = b"no data"


class Store(Protocol):
    def has(self, block: Block) -> bool: ...

    def put(self, block: Block, sums: Sums | None) -> None: ...

    def get(self, block: Block, box: Box) -> Sums | None:
        """The sums in `box` of the working grid, or None if the block has no data."""
        ...


class MemoryStore:
    """For scenes that are small enough to hold, and too quick to be worth resuming."""

    def __init__(self) -> None:
        self._sums: dict[Block, Sums | None] = {}

    def has(self, block: Block) -> bool:
        return block in self._sums

    def put(self, block: Block, sums: Sums | None) -> None:
        self._sums[block] = sums

    def get(self, block: Block, box: Box) -> Sums | None:
        sums = self._sums[block]
        return None if sums is None else sums[box.within(block.box)]


class FolderStore:
    """One file for each finished block."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def has(self, block: Block) -> bool:
        path = self._path(block)
        return path.exists() and path.stat().st_size > 0  # a power cut can leave an empty file

    def put(self, block: Block, sums: Sums | None) -> None:
        with replacing(self._path(block)) as partial:
            # Python writes the bytes, because GDAL can close a file on a full disk in silence.
            partial.write_bytes(_NO_DATA if sums is None else _encode(sums))

    def get(self, block: Block, box: Box) -> Sums | None:
        path = self._path(block)
        if path.stat().st_size == len(_NO_DATA):
            return None
        with rasterio.open(path.absolute(), driver="GTiff", georef_sources="NONE") as stored:
            return stored.read(1, window=box.relative_to(block.box).window)

    def _path(self, block: Block) -> Path:
        return self._folder / f"{block.name}.tif"


def _encode(sums: Sums) -> bytes:
    layout = {"tiled": True, "compress": "zstd", "zstd_level": 1}
    size = {"height": sums.shape[0], "width": sums.shape[1], "count": 1, "dtype": sums.dtype}
    with MemoryFile() as memory:
        with rasterio.open(memory.name, "w", driver="GTiff", **size, **layout) as file:
            file.write(sums, 1)
        return memory.read()
