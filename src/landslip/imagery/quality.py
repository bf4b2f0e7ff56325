"""A product's own mask of cloud and its shadow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class QualityMask:
    """A pixel is cloud if one of `bands`, from 1, has one of `values`, or all of one of `bits`."""

    path: Path
    values: tuple[int, ...] = ()
    bits: tuple[int, ...] = ()
    bands: tuple[int, ...] = (1,)

    def cloud(self, stored: NDArray[Any]) -> NDArray[np.bool_]:
        """Of all the mask's bands (bands, rows, columns)."""
        own = stored[[band - 1 for band in self.bands if band <= len(stored)]].astype(np.uint16)
        marked = np.isin(own, self.values)
        for pattern in self.bits:
            marked |= own & pattern == pattern
        return np.asarray(marked.any(axis=0))
