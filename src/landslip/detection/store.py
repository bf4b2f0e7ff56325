"""Where finished blocks wait until they are added up."""

from itertools import islice
from math import prod
from pathlib import Path
from typing import Protocol

import numpy as np

from landslip.detection.fusion import Fused
from landslip.detection.windows import Block
from landslip.files import replacing

_NO_DATA = b"no data"
_SIDE = np.uint32
_ARRAYS = (np.uint16, 3), (np.uint8, 2), (np.uint8, 3)
"""The type and the number of axes of each part of a `Fused`."""


class Store(Protocol):
    """A block with no data is stored as None."""

    def __contains__(self, block: Block) -> bool: ...

    def __setitem__(self, block: Block, fused: Fused | None) -> None: ...

    def __getitem__(self, block: Block) -> Fused | None: ...


class FolderStore:
    """One file for each block: its arrays' shapes, and then those as they are in memory.

    Compressing them would take longer than reading the scene does.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def __contains__(self, block: Block) -> bool:
        try:
            self[block]
        except (FileNotFoundError, ValueError):  # a power cut can leave a part of one
            return False
        return True

    def __setitem__(self, block: Block, fused: Fused | None) -> None:
        with replacing(self._path(block)) as partial, partial.open("wb") as file:
            if fused is None:
                file.write(_NO_DATA)
            else:
                shapes = np.array([side for array in fused for side in array.shape], _SIDE)
                for array in (shapes, *fused):
                    file.write(np.ascontiguousarray(array).data if array.size else b"")

    def __getitem__(self, block: Block) -> Fused | None:
        path = self._path(block)
        if path.stat().st_size == len(_NO_DATA):
            return None
        content, arrays = np.asarray(np.memmap(path, mode="r")), []
        at = sum(axes for _, axes in _ARRAYS) * np.dtype(_SIDE).itemsize
        sides = iter(content[:at].view(_SIDE).tolist())
        for kind, axes in _ARRAYS:
            shape = list(islice(sides, axes))
            start, at = at, at + prod(shape) * np.dtype(kind).itemsize
            arrays.append(content[start:at].view(kind).reshape(shape))
        return Fused(*arrays)

    def _path(self, block: Block) -> Path:
        return self._folder / f"{block.name}.block"
