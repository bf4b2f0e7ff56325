"""`--before`: an earlier image of a scene's ground, and the part of it that is wanted."""

from pathlib import Path

import numpy as np

from landslip.detection.probability import Probability
from landslip.errors import OptionError
from landslip.imagery.bands import BandSpec, layout_of
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.limits import check_dataset
from landslip.imagery.overlay import on_one_grid
from landslip.imagery.placing import in_terms_of, placer
from landslip.imagery.products import find_sources
from landslip.imagery.raster import grid_of
from landslip.imagery.scene import Scene, open_scene
from landslip.imagery.spec import SceneSpec
from landslip.options import BeforeOptions, ReadOptions

OF_THE_VALUES = "bands", "range", "nodata"


def open_earlier(options: BeforeOptions, later: SceneSpec, band_spec: BandSpec) -> Scene:
    """What was said of the later scene's values holds here too, if they are stored alike."""
    assert options.before is not None
    source, *others = find_sources([options.before])
    if others:
        raise OptionError(
            f"--before {options.before} holds {1 + len(others)} scenes. "
            "Give one, or join them as a VRT."
        )
    with source.open() as dataset:
        check_dataset(dataset, source.path)
        own, alike = grid_of(dataset), layout_of(dataset) == later.layout
    on_one_grid(source.path, own, later.grid)
    values = {name: getattr(later.options, name) for name in OF_THE_VALUES if alike}
    values |= {
        name: value
        for name in OF_THE_VALUES
        if (value := getattr(options, f"before_{name}")) is not None
    }
    values["pixel_size"] = in_terms_of(later.grid, own).stated_pixel_size or (
        None if own.crs or not later.grid.pixel_size else min(later.grid.pixel_size)
    )
    return open_scene(source, band_spec, ReadOptions.of(values), prefix="--before-")


def ground_under(earlier: SceneSpec, mapped: Probability) -> list[Box]:
    """Boxes of the earlier image that hold all the ground that was mapped."""
    tiles = mapped.grid.box.tiles()
    seen = [box for box in tiles if not mapped.blank(box)]
    if not on_one_grid(earlier.source.path, earlier.grid, mapped.grid):
        seen = _carried(seen, mapped.grid, earlier.grid, earlier.source.path)
    return [Box.around(seen)] if len(seen) == len(tiles) else seen


def _carried(boxes: list[Box], grid: Grid, to: Grid, path: Path) -> list[Box]:
    place, carried = placer(grid, to, path), []
    for box in boxes:
        across, down = np.linspace([box.left, box.top], [box.right, box.bottom], 9).T
        points = np.array(place(np.tile(across, 9), down.repeat(9))[::-1])
        points = points[:, np.isfinite(points).all(axis=0)]
        if points.size:
            ends = *map(int, points.min(axis=1)), *map(int, points.max(axis=1))
            carried.append(Box(*ends).grown(2).overlap(to.box))
    return [box for box in carried if not box.empty]
