"""`--before`: the same model over an earlier image of a scene's ground."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from landslip.detection.probability import Probability
from landslip.errors import OptionError, SceneError
from landslip.imagery.bands import Wanted, layout_of
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.limits import check_dataset
from landslip.imagery.overlay import on_one_grid
from landslip.imagery.placing import in_terms_of, placer
from landslip.imagery.raster import grid_of
from landslip.imagery.scene import Reading, Scene
from landslip.imagery.source import Source, find_sources


@dataclass(frozen=True)
class Earlier:
    source: Source
    stated: Reading
    """What the user said of this image itself."""

    @classmethod
    def at(cls, path: Path, stated: Reading) -> "Earlier":
        sources = find_sources([path])
        if len(sources) > 1:
            raise OptionError(
                f"--before {path} holds {len(sources)} scenes. Give one, or join them as a VRT."
            )
        return cls(sources[0], stated)

    def open(self, later: Scene, wanted: Wanted, within: Sequence[Box] = ()) -> Scene:
        """What was said of the later scene's values holds here too, if they are stored alike."""
        with self.source.open() as dataset, later.source.open() as other:
            check_dataset(dataset, self.source.path)
            own, alike = grid_of(dataset), layout_of(dataset) == layout_of(other)
        on_one_grid(self.source.path, own, later.grid)
        shared = later.reading.model_dump(include={"bands", "range", "nodata"}) if alike else {}
        reading = Reading(
            pixel_size=in_terms_of(later.grid, own).stated_pixel_size
            or (None if own.crs or not later.grid.pixel_size else min(later.grid.pixel_size)),
            **shared | self.stated.model_dump(exclude_none=True),
        )
        try:
            return Scene(self.source, wanted, reading, () if own.box in within else within)
        except SceneError as error:
            text = str(error)
            for option in ("bands", "range", "nodata"):
                text = text.replace(f"--{option}", f"--before-{option}")
            raise SceneError(text) from error

    def ground_under(self, later: Scene, wanted: Wanted, mapped: Probability) -> list[Box]:
        """Boxes of the earlier image that hold all the ground that was mapped."""
        tiles = later.grid.box.tiles()
        seen = [box for box in tiles if not mapped.blank(box)]
        with closing(self.open(later, wanted)) as scene:
            grid = scene.grid
        if not on_one_grid(self.source.path, grid, later.grid):
            seen = _carried(seen, later.grid, grid, self.source.path)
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
