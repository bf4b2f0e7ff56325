"""Probing a scene once, into a description from which it can be read with no more guessing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, with_config

from landslip.errors import SceneError
from landslip.imagery.bands import BandSpec, choose_bands, described_as, layout_of
from landslip.imagery.box import Box, Shape
from landslip.imagery.collar import Collar, find_collars
from landslip.imagery.extent import Extent
from landslip.imagery.focus import probed_box
from landslip.imagery.gaps import Holes, StandIns, find_holes, find_stand_ins
from landslip.imagery.grid import Grid
from landslip.imagery.limits import check_dataset, check_grid
from landslip.imagery.metadata import Sensor
from landslip.imagery.products import is_mask
from landslip.imagery.quality import QualityMask
from landslip.imagery.raster import Dataset, grid_of
from landslip.imagery.scaling import Scaling, decide_scaling, with_ranges
from landslip.imagery.sensors import sensor_of
from landslip.imagery.source import Source
from landslip.imagery.stated import Catalogued, date_in
from landslip.imagery.synthetic import SYNTHETIC_TAG
from landslip.imagery.values import ValueReader, Values, find_alpha, patches, shrunk
from landslip.imagery.virtual import origins
from landslip.options import ReadOptions

ENOUGH_SAMPLES = 20_000


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass(frozen=True)
class SceneSpec:
    """All that decides a scene's pixels. It holds no open file, and goes into JSON and back."""

    source: Source
    grid: Grid
    options: ReadOptions
    band_names: tuple[str, ...]
    layout: str
    values: ValueReader
    """Which of the file's bands those are, and the no data that it declares."""
    gaps: tuple[Holes | Collar | StandIns, ...] = ()
    """The no data that it does not declare."""
    scaling: Scaling = Scaling((), (), "")  # noqa: RUF009 (it is frozen)
    sensor: str | None = None
    date: str | None = None
    quality: QualityMask | None = None
    overviews: int = 0
    striped: bool = False
    synthetic: bool = False
    within: tuple[Box, ...] = ()
    """The only boxes that count, if there are any."""

    @property
    def nodata_marks(self) -> list[str]:
        """Every way in which this scene's no data is recognised, in words."""
        found = [gap.description for gap in self.gaps if gap.description]
        limits = [name for name in ("aoi", "exclude") if getattr(self.options, name)]
        return self.values.marks + found + [f"--{name}" for name in limits]

    @property
    def probed(self) -> Box:
        """The part from which all that the file leaves open was decided."""
        return probed_box(self.grid.shape, self.source.focus)

    def read(self, dataset: Dataset, box: Box) -> Values:
        """Stored values of a box of the scene's file, or of one of its overviews."""
        return self._without_gaps(self.values.read(dataset, box), box, dataset.shape)

    def decimated(self, dataset: Dataset, box: Box, shape: Shape) -> Values:
        """Stored values of a box of the scene as it would be if it were decimated to `shape`."""
        values = self.values.read(dataset, box.rescaled(shape, self.grid.shape), box.shape)
        return self._without_gaps(values, box, shape)

    def sample(self, dataset: Dataset) -> NDArray[Any]:
        """Stored values (bands, n) of pixels from all over the scene, but for excluded ground."""
        extent, parts = Extent(self.grid, (), self.options.exclude, self.source.path), []
        for box in patches(dataset, self.probed):
            bands, valid = self.read(dataset, box)
            parts.append(bands[:, valid & extent.read(box)])
        if len(parts) > 1 and sum(part.shape[1] for part in parts) < ENOUGH_SAMPLES:
            shape = shrunk(self.grid.shape, 2048 * max(self.grid.shape) // max(self.probed.shape))
            box = self.probed.rescaled(self.grid.shape, shape)
            bands, valid = self.decimated(dataset, box, shape)
            parts.append(bands[:, valid & extent.read_at(box, shape)])
        return np.concatenate(parts, axis=1)

    def _without_gaps(self, values: Values, box: Box, shape: Shape) -> Values:
        for gap in self.gaps:
            values.valid[gap.covers(values.bands, box, shape)] = False
        return values


def declared_spec(
    dataset: Dataset, source: Source, band_spec: BandSpec, options: ReadOptions, prefix: str = "--"
) -> SceneSpec:
    """What a scene's header and the user say of it. `prefix` begins the names of its options."""
    check_dataset(dataset, source.path)
    if (
        is_mask(source.path)
        and not (options.bands or source.item)
        and dataset.count in (1, 8)
        and len(band_spec.names) > 1
    ):
        raise SceneError(
            f"{source.path} is a product's quality mask. Give the image that it goes with."
        )
    probed = probed_box(dataset.shape, source.focus)
    grid, alpha, layout = (
        grid_of(dataset, options.pixel_size),
        find_alpha(dataset, probed),
        layout_of(dataset),
    )
    check_grid(grid, source.path)
    stated = _stated_names(dataset, source)
    given = options.bands or band_spec.numbers.get(layout)
    if not given and all(stated.count(name) == 1 for name in band_spec.names):
        given = tuple(stated.index(name) + 1 for name in band_spec.names)
    bands = choose_bands(
        dataset, source.path, band_spec.names, given, alpha, f"{prefix}bands", probed
    )
    values = ValueReader.of(dataset, bands, alpha, options.nodata)
    if source.item and stated and options.nodata is None:
        listed = map(dict(enumerate((own.nodata for own in source.item.bands), 1)).get, bands)
        nodata = (
            own if said is None else said for own, said in zip(values.nodata, listed, strict=True)
        )
        values = replace(values, nodata=tuple(nodata))
    holes = find_holes(dataset, bands[0])
    return SceneSpec(
        source,
        grid,
        options,
        band_spec.names,
        layout,
        values,
        gaps=(holes,) if holes else (),
        overviews=len(dataset.overviews(bands[0])) if source.overviews else 0,
        striped=dataset.block_shapes[0][1] == dataset.width,
        synthetic=SYNTHETIC_TAG in dataset.tags(),
    )


def probe(
    dataset: Dataset, source: Source, band_spec: BandSpec, options: ReadOptions, prefix: str = "--"
) -> SceneSpec:
    """The declared description, with what it leaves open found from the pixels."""
    spec = declared_spec(dataset, source, band_spec, options, prefix)
    spec = replace(spec, gaps=(*spec.gaps, *find_collars(dataset, spec.values, spec.probed)))
    sensor = _sensor(dataset, source, spec.values.bands)
    if sensor:
        spec = replace(spec, sensor=sensor.name, date=sensor.date, quality=sensor.quality())
    spec = replace(spec, date=spec.date or date_in(dataset))
    sample = np.empty((len(band_spec.names), 0), np.uint8)
    if spec.values.dtype != np.uint8 or sensor:
        sample = spec.sample(dataset)
        if spec.values.dtype != np.uint8 and (stand_ins := find_stand_ins(sample)):
            spec, row = replace(spec, gaps=(*spec.gaps, stand_ins)), (1, sample.shape[1])
            sample = sample[:, ~stand_ins.covers(sample[:, None], Box.of(row), row)[0]]
    optical = band_spec.optical
    if options.range is not None or not optical:
        black, white = options.range or (0, 1)
        scaling = Scaling.uniform(black, white, len(optical), "--range" if optical else "the model")
    else:
        numbers = [spec.values.bands[at] for at in optical]
        described = _stated_names(dataset, source) or described_as(
            dataset, source.path, spec.probed
        )
        names = [
            described[band - 1] or band_spec.names[at]
            for at, band in zip(optical, numbers, strict=True)
        ]
        scaling = decide_scaling(dataset, numbers, sample[optical], sensor, names)
    if band_spec.ranges:
        scaling = with_ranges(scaling, band_spec, sample, source.path)
    return replace(spec, scaling=scaling)


def _stated_names(dataset: Dataset, source: Source) -> list[str]:
    """A catalogue's names for the bands, with none for an alpha band that it leaves out."""
    names = source.item.names if source.item else []
    return [*names, *[""] * (dataset.count - len(names))] if 0 < len(names) <= dataset.count else []


def _sensor(dataset: Dataset, source: Source, bands: Sequence[int]) -> Sensor | None:
    """The scene's own, or that of the one product whose bands a VRT stacks."""
    if source.item:
        return Catalogued(source.path, source.item)
    if source.path.suffix.lower() != ".vrt":
        return sensor_of(source.path)
    files = [[file for file, _ in origins(dataset, source.path, band)] for band in bands]
    one = {len(own) for own in files} == {1} and len({own[0].parent for own in files}) == 1
    return sensor_of(files[0][0]) if one else None
