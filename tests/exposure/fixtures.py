"""A small result on the `METRE` grid, and vector files to lay over it."""

import numpy as np
import pyogrio
import pyproj
import shapely

from landslip.exposure.assessing import assess
from landslip.options import ImpactOptions
from tests.helpers import EAST, NORTH, UTM, pixel_box


def box(left, top, right, bottom):
    return pixel_box(top, left, bottom, right)


def point(x, y):
    return shapely.Point(EAST + x, NORTH - y)


def line(*corners):
    return shapely.LineString([point(*corner) for corner in corners])


def moved(shapes, crs):
    to = pyproj.Transformer.from_crs(UTM, crs, always_xy=True).transform
    return shapely.transform(shapes, to, interleaved=False)


def write(path, shapes, fields=None, crs=UTM, kind="Unknown", **options):
    """A list of text may hold None, and an array may be masked."""
    columns = [
        np.array(own, object if isinstance(own[0], str) else None) if isinstance(own, list) else own
        for own in (fields or {}).values()
    ]
    pyogrio.raw.write(
        str(path),
        shapely.to_wkb(np.array(shapes, object)),
        [np.ma.getdata(column) for column in columns],
        list(fields or {}),
        [np.ma.getmaskarray(column) for column in columns],
        geometry_type=kind,
        crs=crs,
        **options,
    )
    return path


def read(path, layer):
    meta, _, geometry, columns = pyogrio.raw.read(path, layer, datetime_as_string=True)
    fields = {name: own.tolist() for name, own in zip(meta["fields"], columns, strict=True)}
    return fields | {"shapes": shapely.from_wkb(geometry)}


def write_result(path, crs=UTM):
    """A square kilometre, with cloud east of 800 m. Landslides 4 and 7 overlap by 50 m."""
    landslides = [box(100, 100, 200, 200), box(150, 100, 250, 200), box(480, 500, 580, 600)]
    fields = {
        "id": [4, 7, 9],
        "area_m2": [10_000.0] * 3,
        "confidence": [0.9] * 3,
        "status": ["unchecked", "edited", "unchecked"],
    }
    write(path, moved(landslides, crs), fields, crs, layer="landslides")
    coverage = moved([box(0, 0, 400, 1000), box(400, 0, 800, 1000), box(800, 0, 1000, 1000)], crs)
    states = {"state": ["mapped", "mapped", "cloud"], "scene": ["a", "b", "b"]}
    write(path, coverage, states, crs, layer="coverage")
    return write(path, moved([box(0, 0, 50, 50)], crs), crs=crs, layer="rejected")


def run(folder, inventory=None, aoi=(), **options):
    """The figures, and the GeoPackage."""
    if inventory is None:
        inventory = folder / "landslides.gpkg"
        if not inventory.exists():
            write_result(inventory)
    impact = assess(inventory, folder / "out", ImpactOptions(**options), aoi)
    return impact, folder / "out/impact.gpkg"
