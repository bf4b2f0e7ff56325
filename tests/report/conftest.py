import shutil

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely

import landslip
from landslip.imagery.demo.files import GRID, draw_valley, write_demo
from landslip.imagery.warping import to_map, to_pixels
from tests.gis import Gis
from tests.helpers import read_layer, write_raster

TEXT = "<img src=x onerror=alert(1)> {{7}} <!-- 滑坡"


def ground(top, left, bottom, right):
    return to_map(shapely.box(left, top, right, bottom), GRID)


def cut(path, pixels, left, right, date=None):
    corner = GRID.transform @ GRID.transform.translation(left, 0)
    write_raster(path, pixels[..., left:right], GRID.crs, corner)
    with rasterio.open(path, "r+") as file:
        file.update_tags(**({"ACQUISITION_DATE": date} if date else {}))
    return path


@pytest.fixture(scope="session")
def text():
    """What a user may write, and a careless page would run."""
    return TEXT


@pytest.fixture(scope="session")
def busy(tmp_path_factory):
    """A result with all that one can hold, and with nulls in its columns."""
    folder, valley = tmp_path_factory.mktemp("busy"), draw_valley()
    files, result = write_demo(folder), folder / "merged"

    def layer(name, *shapes, names=None):
        columns = ([np.array(names, object)], ["name"]) if names else ([], [])
        path, wkb = folder / f"{name}.gpkg", shapely.to_wkb(shapes)
        pyogrio.raw.write(str(path), wkb, *columns, geometry_type="Unknown", crs=str(GRID.crs))
        return path

    landslip.detect(
        [
            cut(folder / f"{TEXT}.tif", valley.pixels, 0, 700, "2024-04-03"),
            cut(folder / "east.tif", valley.pixels, 700, 1500),
        ],
        folder,
        merge=True,
        title=TEXT,
        author=f"Ana {TEXT}",
        dem=cut(folder / "part.tif", valley.heights, 0, 1100),
        before=cut(folder / "earlier.tif", valley.pixels, 0, 300, "2023-01-09"),
        aoi=layer("aoi", ground(0, 0, 1100, 1700)),
        exclude=layer("quarry", ground(950, 500, 1080, 800)),
    )
    landslip.update(result, cut(folder / "later.tif", valley.pixels, 0, 200), date="2024-05-11")
    rows = sorted(read_layer(result), key=lambda row: row["area_m2"])
    with Gis(result) as gis:
        gis.draw(ground(230, 620, 620, 1250), "checked")
        gis.delete(rows[0]["id"])
        gis.set(rows[10]["id"], shape=rows[10]["shape"].buffer(6))
        gis.draw(ground(940, 1270, 970, 1300))  # under the cloud
    landslip.sample(result, 120, seed=1)
    with Gis(result) as gis:
        for point in read_layer(result, "sample"):
            at = to_pixels(point["shape"], GRID)
            gis.set(point["id"], "sample", reference=int(valley.scars[int(at.y), int(at.x)]))
    zones = ground(0, 0, 1100, 700), ground(0, 700, 1100, 1700), ground(0, 1600, 90, 1700)
    landslip.impact(
        result,
        assets=[files.roads, layer("wells", ground(0, 0, 1100, 400), names=[TEXT])],
        zones=layer("zones", *zones, names=[TEXT, "East", "Beyond"]),
    )
    return result


@pytest.fixture(scope="session")
def first_draft(hillside, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    landslip.detect(write_raster(folder / "scene.tif", hillside[0]), folder)
    return folder / "scene"


@pytest.fixture
def draft(first_draft, tmp_path):
    return shutil.copytree(first_draft, tmp_path / "draft")
