"""Writing the mask and the polygons from the same runs, so that they show the same landslides."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.inventory.components import Patch
from landslip.inventory.contents import FILES, FORMATS
from landslip.inventory.coverage import Coverage
from landslip.inventory.formats import write_formats
from landslip.inventory.geopackage import opened
from landslip.inventory.landslides import Fields, Landslides
from landslip.inventory.layers import UNCHECKED, add_layers
from landslip.inventory.measures import measure
from landslip.inventory.outlines import NO_OUTLINES, Assembler, Outlines, trace
from landslip.inventory.pending import revision_of
from landslip.inventory.rasters import write_mask
from landslip.inventory.runs import Runs, pitch_of
from landslip.inventory.style import add_styles
from landslip.inventory.vectors import append_landslides
from landslip.parallel import ordered_map
from landslip.progress import Progress, tracked


def write_products(
    landslides: Landslides,
    coverage: Coverage,
    dates: Mapping[str, str | None],
    folder: Path,
    files: Collection[str],
    workers: int,
    progress: Progress,
) -> str | None:
    """Write the mask and the vectors among `files` into a folder that nobody reads meanwhile.

    `dates` are those of the scenes, by name. Returns the GeoPackage's revision.
    """
    mask, polygons, grid = folder / FILES["mask"], folder / FILES["polygons"], landslides.grid
    vectors = {polygons.name, *FORMATS.values()}.intersection(files)
    with ThreadPoolExecutor(1) as painter:
        painting = revision = None
        if mask.name in files and vectors and workers > 1:
            painting = painter.submit(_write_mask, landslides, mask, workers)
        elif mask.name in files:
            _write_mask(landslides, mask, workers)
        if vectors:
            for outlines, fields in _outlined(landslides, workers, progress):
                scenes = coverage.scenes_at(outlines.polygons)
                fields["status"], fields["scene"] = np.full(len(scenes), UNCHECKED, object), scenes
                fields["first_seen"] = np.array(list(map(dates.get, scenes)), "M8[D]")
                append_landslides(polygons, grid, outlines, fields)
            with opened(polygons, grid) as file:
                file.sql.execute("PRAGMA synchronous = OFF")
                with file.transaction():
                    add_layers(file, coverage)
                    add_styles(file)
                revision = revision_of(file)
            write_formats(polygons, grid, folder, files)
        if painting:
            painting.result()
    return revision


def paint_mask(
    path: Path, grid: Grid, tiles: Sequence[Box], patch: Callable[[int], Patch], workers: int
) -> None:
    """`patch` gives the runs of each tile. A landslide shows even on unseen ground."""
    pitch = pitch_of(grid.shape[1])

    def paint(tile: int) -> NDArray[np.uint8] | None:
        box, (marked, valid) = tiles[tile], patch(tile)
        if not len(valid.ids) and not len(marked.ids):
            return None
        values = marked.mask(box, pitch).view(np.uint8)
        if valid.lengths.sum() < values.size:
            values[~(valid | marked).mask(box, pitch)] = NO_DATA
        return values

    painted = ordered_map(paint, range(len(tiles)), workers)
    write_mask(path, grid, zip(tiles, painted, strict=True), workers)


def _write_mask(landslides: Landslides, path: Path, workers: int) -> None:
    components = landslides.components
    paint_mask(path, landslides.grid, components.tiles, components.patch, workers)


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
