"""A stored result, which is all that the steps after mapping read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyogrio
import shapely

from landslip.datasets.labels import LAYER
from landslip.errors import SceneError
from landslip.files import hash_of
from landslip.imagery.bands import RGB, BandSpec
from landslip.imagery.grid import Grid
from landslip.imagery.polygons import vector_path
from landslip.imagery.scaling import Scaling
from landslip.imagery.scene import Scene
from landslip.imagery.source import Source
from landslip.imagery.spec import declared_spec
from landslip.inventory.folder import FILES
from landslip.inventory.landslides import Fields
from landslip.inventory.rasters import ProbabilityFile
from landslip.inventory.summary import Summary
from landslip.options import ReadOptions


@dataclass(frozen=True)
class Result:
    """`probability` lies in the folder, unless `vectorize` made the result from another's."""

    folder: Path
    summary: Summary
    probability: ProbabilityFile

    @property
    def grid(self) -> Grid:
        return self.probability.grid

    def landslides(self, ids: Sequence[int] | None = None, outlines: bool = True) -> Fields:
        """Their fields, and as `polygon` their outlines in the scene's columns and rows."""
        path = vector_path(self.folder / FILES["polygons"])
        where = None if ids is None else f"id IN ({','.join(map(str, ids))})"
        meta, _, stored, columns = pyogrio.raw.read(
            path, LAYER, where=where, read_geometry=outlines
        )
        fields = dict(zip(meta["fields"], columns, strict=True))
        if outlines:
            to_pixels = ~self.grid.transform
            fields["polygon"] = shapely.transform(
                shapely.from_wkb(stored), lambda xy: np.column_stack(to_pixels @ tuple(xy.T))
            )
        return fields

    def open_scene(self) -> Scene | None:
        """The imagery in the colours that it was mapped in, if it is still there and unchanged."""
        summary = self.summary
        if "scene" not in summary["settings"]:
            return None
        source = Source(summary["name"], tuple(map(Path, summary["scene"])), overviews=False)
        bands, stretch = tuple(summary["bands"]), summary["scaling"]
        names = summary.get("band_names", RGB if len(bands) == len(RGB) else map(str, bands))
        try:
            if hash_of(source.fingerprint()) != hash_of(summary["settings"]["scene"]):
                return None
            with source.open() as dataset:
                options = ReadOptions(bands=bands, pixel_size=self.grid.stated_pixel_size)
                spec = declared_spec(dataset, source, BandSpec(tuple(names)), options)
        except SceneError:
            return None
        scaling = Scaling(tuple(stretch["black"]), tuple(stretch["white"]), stretch["basis"])
        return Scene(replace(spec, scaling=scaling))
