"""Writing the mask and the polygons from the same runs, so that they show the same landslides."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.detection.probability import NO_DATA
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.warping import to_map
from landslip.inventory.cog import Compressed, compress
from landslip.inventory.components import Patch, Regions
from landslip.inventory.contents import FILES, FORMATS
from landslip.inventory.coverage import Coverage
from landslip.inventory.formats import write_formats
from landslip.inventory.geopackage import opened
from landslip.inventory.landslides import Fields, Landslides
from landslip.inventory.layers import UNCHECKED, add_layers
from landslip.inventory.measures import measure
from landslip.inventory.outlines import Assembler, trace
from landslip.inventory.pending import revision_of
from landslip.inventory.rasters import write_mask
from landslip.inventory.runs import NO_RUNS, Integers, Runs, pitch_of
from landslip.inventory.style import add_styles
from landslip.inventory.vectors import append_landslides
from landslip.parallel import Spread
from landslip.progress import Progress, tracked

WRITTEN_AT_ONCE = 32 << 20
"""Bytes of outlines. GDAL indexes a layer far faster as it makes it than as it adds to it."""


def write_products(
    landslides: Landslides,
    coverage: Coverage,
    dates: Mapping[str, str | None],
    folder: Path,
    files: Collection[str],
    spread: Spread,
    progress: Progress,
) -> str | None:
    """Write the mask and the vectors among `files` into a folder that nobody reads meanwhile.

    `dates` are those of the scenes, by name. Returns the GeoPackage's revision.
    """
    polygons, grid = folder / FILES["polygons"], landslides.grid

    def write_the_mask() -> None:
        if FILES["mask"] in files:
            patches = map(landslides.components.patch, landslides.tiles)
            paint_mask(folder / FILES["mask"], grid, patches, spread)

    if not {polygons.name, *FORMATS.values()}.intersection(files):
        write_the_mask()
        return None
    with ThreadPoolExecutor(1) as painter:
        batches, painting = _gathered(_outlined(landslides, coverage, spread, progress)), None
        for fields in batches:
            painting = painting or painter.submit(write_the_mask)  # while one thread writes rows
            fields["first_seen"] = np.array(list(map(dates.get, fields["scene"])), "M8[D]")
            append_landslides(polygons, grid, fields.pop("geometry"), fields)
        with opened(polygons, grid) as file:
            file.sql.execute("PRAGMA synchronous = OFF")
            with file.transaction():
                add_layers(file, coverage)
                add_styles(file)
            revision = revision_of(file)
        write_formats(polygons, grid, folder, files)
        assert painting is not None
        painting.result()
    return revision


def paint_mask(path: Path, grid: Grid, patches: Iterable[Patch], spread: Spread) -> None:
    """From the runs of each of the grid's tiles. A landslide shows even on unseen ground."""
    paint = partial(_painted, pitch_of(grid.shape[1]))
    write_mask(path, grid, spread(paint, zip(grid.box.tiles(), patches, strict=True)))


def _painted(pitch: int, tile: tuple[Box, Patch]) -> Compressed:
    box, (marked, valid) = tile
    if not len(valid.ids) and not len(marked.ids):
        return compress(box, None)
    values = marked.mask(box, pitch).view(np.uint8)
    if valid.lengths.sum() < values.size:
        values[~(valid | marked).mask(box, pitch)] = NO_DATA
    return compress(box, values)


def _outlined(
    landslides: Landslides, coverage: Coverage, spread: Spread, progress: Progress
) -> Iterator[Fields]:
    """Their fields in batches, with each outline as WKB. There is always a batch."""
    components, grid, scenes = landslides.components, landslides.grid, deque[NDArray[Any]]()

    def batches() -> Iterator[tuple[Runs, Regions]]:
        assembler, tiles = Assembler(components.regions, grid.shape[1]), landslides.tiles
        marked = map(landslides.marked, tracked(tiles, len(tiles), "Outlining", progress))
        for runs in (own for box, part in marked for own in assembler.add(part, box)):
            first, last = runs.ids.min(), runs.ids.max()
            scenes.append(
                coverage.scenes_of(runs._replace(ids=runs.ids - first + 1), last - first + 1)
            )
            yield runs, components.regions.take(slice(first - 1, last))
        if not len(landslides):
            scenes.append(np.empty(0, object))
            yield NO_RUNS, components.regions

    for ids, geometry, measures in spread(partial(_outline, grid), batches()):
        yield {
            "geometry": geometry,
            "id": ids,
            "area_m2": landslides.areas[ids - 1],
            **measures,
            **{name: column[ids - 1] for name, column in landslides.fields.items()},
            "status": np.full(len(ids), UNCHECKED, object),
            "scene": scenes.popleft(),
        }


def _outline(grid: Grid, batch: tuple[Runs, Regions]) -> tuple[Integers, NDArray[Any], Fields]:
    ids, polygons = trace(batch[0], pitch_of(grid.shape[1]))
    return ids, shapely.to_wkb(to_map(polygons, grid)), measure(polygons, batch[1], grid)


def _gathered(batches: Iterable[Fields]) -> Iterator[Fields]:
    waiting, size = [], 0
    for fields in chain(batches, [None]):
        if fields:
            waiting.append(fields)
            size += sum(map(len, fields["geometry"]))
        if waiting and (size > WRITTEN_AT_ONCE or fields is None):
            yield {name: np.concatenate([own[name] for own in waiting]) for name in waiting[0]}
            waiting, size = [], 0
