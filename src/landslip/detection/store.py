"""Where finished blocks wait until they are added up."""

from pathlib import Path
from typing import Protocol

import numpy as np

from landslip.detection.fusion import Fused
from landslip.detection.windows import Block
from landslip.files import replacing

_NO_DATA = b"no data"


class Store(Protocol):
    """A block with no data is stored as None."""

    def __contains__(self, block: Block) -> bool: ...

    def __setitem__(self, block: Block, fused: Fused | None) -> None: ...

    def __getitem__(self, block: Block) -> Fused | None: ...


class FolderStore:
    """One file for each block: four lengths, the sums, and the thumbnail, all as in memory.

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
                for array in (
                    np.array([len(fused.sums), *fused.thumbnail.shape], np.uint16),
                    *fused,
                ):
                    file.write(np.ascontiguousarray(array).data)

    def __getitem__(self, block: Block) -> Fused | None:
        path = self._path(block)
        if path.stat().st_size == len(_NO_DATA):
            return None
        content = np.asarray(np.memmap(path, mode="r"))
        planes, *thumbnail = content[:8].view(np.uint16).tolist()
        split = 8 + 2 * planes * block.box.shape[0] * block.box.shape[1]
        sums = content[8:split].view(np.uint16).reshape(planes, *block.box.shape)
        return Fused(sums, content[split:].reshape(thumbnail))

    def _path(self, block: Block) -> Path:
        return self._folder / f"{block.name}.block"
