"""Whether a file's overviews show it as it now is. They outlive edits, and can be left empty."""

from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from landslip.imagery.box import Box, Shape
from landslip.imagery.focus import probed_box
from landslip.imagery.raster import Dataset
from landslip.imagery.source import Source

SIDE, CELLS = 32, 4
"""Patches of this many pixels of an overview are compared by the means of so many cells a side."""

PATCHES = 5
"""Patches a side at the first level, where an edit may be small. The coarser are made from it."""

TOLERANCE = 0.35
"""Of a patch's standard deviation. Resampling by nearest neighbour stays well within it."""


def overviews_hold(dataset: Dataset, source: Source) -> bool:
    """Those that are written with the file, or decoded from it, are trusted. Others are compared,
    each level with the next finer."""
    levels = range(len(dataset.overviews(1))) if dataset.count else ()
    if levels and len(source.files) > 1:
        return all(_hold_in(replace(source, files=(file,)), dataset.shape) for file in source.files)
    beside = Path(f"{source.path}.ovr")
    if not levels or (not beside.exists() and _are_its_own(dataset)):
        return True
    if beside.exists() and beside.stat().st_mtime < source.path.stat().st_mtime:
        return False
    with ExitStack() as stack:
        overviews = [stack.enter_context(source.open(level)) for level in levels]
        pairs = pairwise([dataset, *overviews])
        probed = probed_box(dataset.shape, source.focus)
        return all(
            _agree(
                fine,
                coarse,
                probed.rescaled(dataset.shape, coarse.shape),
                PATCHES if fine is dataset else 2,
            )
            for fine, coarse in pairs
        )


def _hold_in(part: Source, whole: Shape) -> bool:
    with part.open() as dataset:
        return overviews_hold(
            dataset, part if dataset.shape == whole else replace(part, focus=None)
        )


def _are_its_own(dataset: Dataset) -> bool:
    scalable = dataset.driver.startswith(("JP", "ECW", "MrSID"))
    return scalable or dataset.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG"


def _agree(fine: Dataset, coarse: Dataset, within: Box, patches: int) -> bool:
    shape = min(SIDE, within.shape[0]), min(SIDE, within.shape[1])
    tops, lefts = (
        {start + int((at + 0.5) / patches * (length - side)) for at in range(patches)}
        for start, length, side in zip(within[:2], within.shape, shape, strict=True)
    )
    for box in (Box.of(shape, top, left) for top in tops for left in lefts if min(shape) == SIDE):
        ours, theirs = _patch(fine, box.rescaled(coarse.shape, fine.shape)), _patch(coarse, box)
        difference = np.abs(_cells(ours) - _cells(theirs)).mean()
        if difference > TOLERANCE * ours.std() + 0.02 * np.abs(ours).mean():
            return False
    return True


def _patch(dataset: Dataset, box: Box) -> NDArray[np.float64]:
    """The first band, with zero for no data, so that a mask which came later shows too."""
    values = dataset.read(1, window=box.window, masked=True).astype(np.float64)
    return np.nan_to_num(values.filled(0), posinf=0, neginf=0)


def _cells(patch: NDArray[np.float64]) -> NDArray[np.float64]:
    rows = np.array_split(patch, CELLS)
    return np.array([[cell.mean() for cell in np.array_split(row, CELLS, axis=1)] for row in rows])
