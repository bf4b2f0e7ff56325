"""Writing the mask and the polygons from the same runs, so that they show the same landslides."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.inventory.folder import FILES, FORMATS
from landslip.inventory.landslides import Fields, Landslides
from landslip.inventory.measures import measure
from landslip.inventory.outlines import NO_OUTLINES, Assembler, Outlines, trace
from landslip.inventory.rasters import write_mask
from landslip.inventory.runs import Runs, pitch_of
from landslip.inventory.vectors import append_landslides, append_rows, copy_landslides, require_rows
from landslip.parallel import ordered_map
from landslip.progress import Progress, tracked


def write_products(
    landslides: Landslides,
    folder: Path,
    files: Collection[str],
    workers: int,
    progress: Progress,
) -> None:
    """Write the mask and the vectors among `files` into a folder that nobody reads meanwhile."""
    mask, polygons, table = (folder / n for n in (FILES["mask"], FILES["polygons"], FORMATS["csv"]))
    copies = [folder / FORMATS[kind] for kind in ("geojson", "shapefile") if FORMATS[kind] in files]
    writers = []
    if polygons.name in files or copies:
        writers.append(partial(append_landslides, polygons, landslides.grid))
    if table.name in files:
        writers.append(partial(append_rows, table, landslides.grid))
    with ThreadPoolExecutor(1) as painter:
        painting = None
        if mask.name in files and writers and workers > 1:
            painting = painter.submit(_write_mask, landslides, mask, workers)
        elif mask.name in files:
            _write_mask(landslides, mask, workers)
        for outlines, fields in _outlined(landslides, workers, progress) if writers else ():
            for write in writers:
                write(outlines, fields)
        for path in copies:
            copy_landslides(polygons, path, len(landslides))
        if table.name in files:
            require_rows(table, len(landslides))
        if painting:
            painting.result()


def _write_mask(landslides: Landslides, path: Path, workers: int) -> None:
    components, pitch = landslides.components, pitch_of(landslides.grid.shape[1])

    def paint(tile: int) -> NDArray[np.uint8] | None:
        box, (marked, valid) = components.tiles[tile], components.patch(tile)
        if not len(valid.ids):
            return None
        values = marked.mask(box, pitch).view(np.uint8)
        if valid.lengths.sum() < values.size:
            values[~valid.mask(box, pitch)] = NO_DATA
        return values

    painted = ordered_map(paint, range(len(components.tiles)), workers)
    write_mask(path, landslides.grid, zip(components.tiles, painted, strict=True), workers)


def _outlined(
    landslides: Landslides, workers: int, progress: Progress
) -> Iterator[tuple[Outlines, Fields]]:
    components, width = landslides.components, landslides.grid.shape[1]
    if not len(landslides):
        yield NO_OUTLINES, measure(landslides, NO_OUTLINES)  # an empty layer still has its fields
        return

    def outline(runs: Runs) -> tuple[Outlines, Fields]:
        outlines = trace(runs, pitch_of(width))
        return outlines, measure(landslides, outlines)

    assembler, count = Assembler(components.regions, width), len(components.tiles)
    patches = tracked(
        ordered_map(components.patch, range(count), workers), count, "Outlining", progress
    )
    for patch, box in zip(patches, components.tiles, strict=True):
        yield from map(outline, assembler.add(patch.marked, box))
