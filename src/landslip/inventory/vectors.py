"""`landslides.gpkg`."""

import errno
from pathlib import Path

import numpy as np
import pyogrio
import shapely

from landslip.datasets.labels import LAYER
from landslip.imagery.grid import Grid
from landslip.imagery.polygons import vector_path
from landslip.inventory.measures import Fields
from landslip.inventory.outlines import Outlines


def append_landslides(path: Path, grid: Grid, outlines: Outlines, fields: Fields) -> None:
    """Add features in the scene's coordinates, making the file if there is none. NaN is null."""
    polygons = shapely.transform(
        outlines.polygons, lambda points: np.column_stack(grid.transform @ tuple(points.T))
    )
    try:
        pyogrio.raw.write(
            vector_path(path),
            shapely.to_wkb(polygons),
            list(fields.values()),
            list(fields),
            layer=LAYER,
            driver="GPKG",
            geometry_type="Polygon",
            crs=grid.crs.to_wkt() if grid.crs else None,
            append=path.exists(),
            dataset_options={"VERSION": "1.2"},  # older QGIS warns of anything newer
        )
        stored = pyogrio.read_info(vector_path(path), layer=LAYER, force_feature_count=True)[
            "features"
        ]
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(errno.EIO, f"the polygons failed ({error}); the disk may be full") from error
    if stored != outlines.ids.max(initial=0):
        raise OSError(errno.EIO, "some polygons were lost; the disk may be full")
