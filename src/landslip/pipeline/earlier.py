"""`--before`: earlier images of a result's ground."""

from collections.abc import Sequence
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from landslip.imagery.bands import BandSpec, layout_of
from landslip.imagery.extent import OutsideError
from landslip.imagery.grid import Grid
from landslip.imagery.limits import check_dataset
from landslip.imagery.mosaic import ranked
from landslip.imagery.overlay import on_one_grid
from landslip.imagery.placing import in_terms_of
from landslip.imagery.products import find_sources
from landslip.imagery.raster import grid_of
from landslip.imagery.scene import open_scene
from landslip.imagery.source import Source
from landslip.imagery.spec import SceneSpec
from landslip.options import BeforeOptions, ReadOptions

OF_THE_VALUES = "bands", "range", "nodata"


def probe_earlier(
    options: BeforeOptions, later: Sequence[SceneSpec], grid: Grid, band_spec: BandSpec
) -> list[SceneSpec]:
    """The best first. Of a catalogue, the items from before the later scenes, unless told which."""
    days = [date.fromisoformat(spec.date) for spec in later if spec.date]
    dates = options.before_dates or ((None, min(days) - timedelta(1)) if days else None)
    sources = find_sources(options.before, dates, later[0].options.aoi) if options.before else []
    specs = []
    for source in sources:
        try:
            specs.append(_probe(source, options, later[0], grid, band_spec, later[0].options.aoi))
        except OutsideError:  # it is kept, so that the result says that nothing was seen before
            specs.append(_probe(source, options, later[0], grid, band_spec, ()))
    return ranked(specs)


def _probe(
    source: Source,
    options: BeforeOptions,
    later: SceneSpec,
    grid: Grid,
    band_spec: BandSpec,
    aoi: Sequence[Path],
) -> SceneSpec:
    """What was said of the later scene's values holds here too, if they are stored alike."""
    with source.open() as dataset:
        check_dataset(dataset, source.path)
        own, alike = grid_of(dataset), layout_of(dataset) == later.layout
    on_one_grid(source.path, own, grid)
    values = {name: getattr(later.options, name) for name in OF_THE_VALUES if alike}
    values |= {
        name: value
        for name in OF_THE_VALUES
        if (value := getattr(options, f"before_{name}")) is not None
    }
    values["aoi"] = aoi
    values["pixel_size"] = in_terms_of(grid, own).stated_pixel_size or (
        None if own.crs or not grid.pixel_size else min(grid.pixel_size)
    )
    with closing(
        open_scene(source, band_spec, ReadOptions.of(values), prefix="--before-")
    ) as scene:
        return scene.spec
