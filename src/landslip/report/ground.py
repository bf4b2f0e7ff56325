"""What was seen and what was checked: as shades on the report's map, and scene by scene."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from landslip.imagery.box import Box
from landslip.imagery.warping import box_around
from landslip.inventory import style
from landslip.inventory.coverage import CLOUDY, EXCLUDED, MAPPED, UNIMAGED, Coverage, areal
from landslip.inventory.layers import CHECKED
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
    shapes = {
        state: [part.shape for part in coverage.parts if part.state == state] for state in SHADES
    }
    if len(checked):
        shapes[CHECKED] = [areal(shapely.union_all(shapely.make_valid(checked)))]
    wholes = {
        state: shapely.multipolygons(parts)
        for state, own in shapes.items()
        if len(parts := shapely.get_parts(own))
    }
    return {state: Rings.of(np.array([own]), MOST_POINTS).packed() for state, own in wholes.items()}


def first_view(coverage: Coverage) -> Box:
    """The area of interest, as far as it is near the imagery."""
    whole = coverage.grid.box
    wanted = box_around([part.shape for part in coverage.parts])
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
    areas = {(part.state, part.scene): coverage.area(part.shape) for part in coverage.parts}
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
