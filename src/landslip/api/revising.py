"""`update`, `sample` and `impact`: from a first draft to a checked inventory, and what it means."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landslip.api.docstrings import documented
from landslip.api.inputs import Areas, Features, FeatureSets, Rasters, as_paths, local
from landslip.files import StrPath
from landslip.options import POINTS, Device, Precision
from landslip.progress import Progress, silent

if TYPE_CHECKING:
    from landslip.inventory.summary import Summary


@documented
def update(
    result: StrPath,
    scenes: Rasters = (),
    *,
    edits: Features | None = None,
    checked: Features | None = None,
    learn: bool = False,
    model: StrPath | None = None,
    threshold: float | None = None,
    min_area: float | None = None,
    format: str | Collection[str] | None = None,
    undo: bool = False,
    date: str | None = None,
    dates: str | tuple[str, str] | None = None,
    bands: Sequence[int] | None = None,
    range: tuple[float, float] | None = None,
    nodata: float | None = None,
    exclude: Areas | None = None,
    title: str | None = None,
    author: str | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: int | None = None,
    progress: Progress = silent,
) -> Summary:
    """Take in edits, a better model or newer imagery. What a person decided always stays.

    It changes the result whole or not at all, also while a GIS has it open.

    Args:
        result: The folder that detect wrote.
        scenes: Newer imagery of the same ground.
        model: Map the unchecked ground again with this model.
        threshold: Map the unchecked ground again at this probability, from 0 to 1.
        min_area: Drop unchecked landslides that are smaller. Square metres.
        dates: Which items of a catalogue to take.
        exclude: Where not to look in the newer imagery: polygons, or a raster's non-zero pixels.

    Returns:
        The result's new summary.
    """
    keywords = dict(locals())
    from landslip.revision.operations import update_result

    with as_paths(keywords) as given:
        return update_result(Path(result), given, progress)


@documented
def sample(
    result: StrPath,
    n: int = POINTS,
    *,
    seed: int | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> Summary:
    """Draw random points, from which the true area and the map's accuracy are estimated.

    Judge them in `review`; or in a GIS, in the order of their ids, and then run `update`.

    Args:
        result: The folder that detect wrote.
        seed: To draw the same points again. Default: new ones each time.
        overwrite: Replace a sample of which some points are judged.

    Returns:
        The result's new summary.
    """
    keywords = dict(locals())
    from landslip.revision.operations import sample_result

    local(**keywords)
    return sample_result(Path(result), keywords, progress)


@documented
def impact(
    result: Features,
    output: StrPath | None = None,
    *,
    assets: FeatureSets | None = None,
    zones: Features | None = None,
    zone_name: str | None = None,
    buffer: float | None = None,
    density: float | None = None,
    aoi: FeatureSets | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Say which assets were hit, and give totals by zone and a density raster.

    A result remembers the options, and every `update` brings its impact up to date.

    Args:
        result: The folder that detect wrote, or any file of polygons.
        output: The folder to write into. Default: the result's own.
        aoi: For another's inventory: the ground that was mapped.

    Returns:
        For each asset file what is hit and what is unknown, and for each zone its totals.
    """
    keywords = dict(locals())
    from landslip.revision.operations import assess_result

    keywords["inventory"] = keywords.pop("result")
    with as_paths(keywords) as given:
        return assess_result(given["inventory"], given, progress)
