"""Writing the mask and the polygons in one pass, so that they show the same landslides."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.files import replacing
from landslip.imagery.box import Box
from landslip.inventory.landslides import Landslides
from landslip.inventory.measures import Fields, measure
from landslip.inventory.outlines import NO_OUTLINES, Assembler, Outlines, trace
from landslip.inventory.rasters import write_mask
from landslip.inventory.vectors import append_landslides
from landslip.parallel import ordered_map
from landslip.progress import Progress, tracked

Listener = Callable[[Outlines, Fields], None]


def write_products(
    landslides: Landslides,
    mask: Path | None,
    polygons: Path | None,
    listener: Listener | None,
    workers: int,
    progress: Progress,
) -> None:
    """Write whichever files are named. `listener` hears of the landslides a batch at a time."""
    grid, components = landslides.grid, landslides.components
    listeners = [listener] if listener else []

    def work(tile: int) -> tuple[Box, NDArray[np.uint8], Outlines]:
        box = components.tiles[tile]
        ids, valid = components.ids(tile)
        values = (ids > 0).view(np.uint8)
        values[~valid] = NO_DATA
        return box, values, trace(ids, box) if listeners else NO_OUTLINES

    def announce(outlines: Outlines) -> None:
        fields = measure(landslides, outlines)
        for each in listeners:
            each(outlines, fields)

    def tiles() -> Iterator[tuple[Box, NDArray[np.uint8]]]:
        assembler = Assembler(components.regions, grid.shape[1])
        done = ordered_map(work, range(len(components.tiles)), workers)
        for box, values, pieces in tracked(done, len(components.tiles), "Outlining", progress):
            for outlines in assembler.add(pieces, box):
                announce(outlines)
            yield box, values
        if not len(landslides):
            announce(NO_OUTLINES)  # an empty layer still has its fields

    with ExitStack() as stack:
        if polygons:
            partial = stack.enter_context(replacing(polygons))
            listeners.append(lambda *batch: append_landslides(partial, grid, *batch))
        if mask:
            write_mask(mask, grid, tiles(), workers)
        elif listeners:
            deque(tiles(), maxlen=0)
