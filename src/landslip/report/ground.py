"""What was seen and what was checked: as shades on the report's map, and scene by scene."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.warping import box_around, frame
from landslip.inventory import style
from landslip.inventory.coverage import CLOUDY, EXCLUDED, MAPPED, UNIMAGED, Coverage, areal
from landslip.inventory.layers import CHECKED
from landslip.inventory.rasterized import area_of
from landslip.inventory.runs import NO_RUNS, Runs, pitch_of
from landslip.inventory.summary import SceneFacts, Summary, scenes_of
from landslip.report.layers import Rings

MOST_POINTS = 20_000
"""Of one shade."""

SHADES = {
    CLOUDY: ("Under cloud", style.OF_STATE[CLOUDY]),
    EXCLUDED: ("Excluded", style.OF_STATE[EXCLUDED]),
    UNIMAGED: ("Never imaged", style.OF_STATE[UNIMAGED]),
    CHECKED: ("Checked ground", (255, 255, 255)),
}


def shades_of(coverage: Coverage, checked: NDArray[Any]) -> dict[str, Any]:
    """The outline of each that there is, packed."""
    shapes = {state: coverage.ground(state) for state in style.OF_STATE}
    shapes[CHECKED] = areal(shapely.union_all(shapely.make_valid(checked)))
    return {
        state: Rings.of(np.array([shape]), MOST_POINTS).packed()
        for state, shape in shapes.items()
        if not shape.is_empty
    }


def hull_of(runs: Runs, grid: Grid) -> Any:
    """The convex hull of some pixels, or of the grid if there are none."""
    if not len(runs.ids):
        return frame(grid.box)
    rows, columns = np.divmod(np.append(runs.starts, runs.stops), pitch_of(grid.shape[1]))
    corners = np.column_stack([np.tile(columns, 2), np.append(rows, rows + 1)])
    return shapely.convex_hull(shapely.linestrings(corners))


def first_view(coverage: Coverage) -> Box:
    """The area of interest, as far as it is near the imagery."""
    whole, beyond = coverage.grid.box, [part.shape for part in coverage.beyond]
    inside = hull_of(Runs.joined([NO_RUNS, *coverage.runs.values()]), coverage.grid)
    wanted = box_around([inside, *beyond])
    near = wanted.overlap(whole.grown(max(whole.shape) // 4))
    return whole if near.empty else near


class Contribution(NamedTuple):
    facts: SceneFacts
    mapped_m2: float | None
    cloud_m2: float | None
    landslides: int


def contributions(summary: Summary, coverage: Coverage, scenes: NDArray[Any]) -> list[Contribution]:
    """Of each scene, where there are several. `scenes` has that of every landslide."""
    if len(each := scenes_of(summary)) == 1:
        return []
    grid = coverage.grid
    areas = {key: area_of(runs, grid) for key, runs in coverage.runs.items() if grid.measurable}
    counts = Counter(scenes.tolist())
    return [
        Contribution(
            own,
            areas.get((MAPPED, own["name"])),
            areas.get((CLOUDY, own["name"])),
            counts[own["name"]],
        )
        for own in each
    ]
