import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from rasterio.features import rasterize, shapes
from scipy import ndimage

from landslip.imagery.grid import Grid
from landslip.inventory import components, outlines
from landslip.inventory.components import Patch
from landslip.inventory.contents import FILES
from landslip.inventory.coverage import Coverage
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.products import paint_mask, write_products
from landslip.inventory.runs import Runs, pitch_of
from landslip.parallel import on_threads
from landslip.progress import silent
from tests.helpers import METRE, UTM, ArrayProbability, read_band, read_polygons, scratch_folder

HALF = Criteria(threshold=0.5, min_area=0)


def inventory(percent, grid=None, criteria=HALF, tile=(2048, 2048), workers=1):
    grid = grid or Grid(percent.shape, METRE, CRS.from_string(UTM))
    landslides = Landslides.find(ArrayProbability(percent, grid), criteria, workers, tile)
    with scratch_folder() as folder:
        write_products(
            landslides,
            Coverage(landslides.grid, {}),
            {},
            folder,
            [FILES["polygons"]],
            on_threads(workers),
            silent,
        )
        valid = Runs.of(percent != 255, grid.box, pitch_of(grid.shape[1]))
        paint_mask(folder / "mask.tif", grid, [Patch(landslides.runs(), valid)], on_threads(1))
        return (
            landslides,
            read_band(folder / "mask.tif"),
            *read_polygons(folder / "landslides.gpkg"),
        )


@given(
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.tuples(st.integers(3, 30), st.integers(3, 30)),
    st.floats(0.2, 0.9),
    st.sampled_from([0, 2.5]),
    st.integers(0, 1000),
)
def test_any_tiling_gives_the_regions_of_the_whole_array(shape, tile, density, min_area, seed):
    rng = np.random.default_rng(seed)
    percent = np.where(rng.random(shape) < density, rng.integers(50, 101, shape), 49)
    percent = np.where(rng.random(shape) < 0.03, 255, percent).astype(np.uint8)
    criteria = Criteria(threshold=0.5, min_area=min_area)
    with pytest.MonkeyPatch.context() as patch:
        if seed % 2:  # as a large scene goes
            patch.setattr(components, "KEPT_RUNS", 50)
            patch.setattr(outlines, "BATCH", 20)
        _, mask, polygons, fields = inventory(percent, None, criteria, tile, workers=2)

    labels, count = ndimage.label((percent >= 50) & (percent != 255))
    regions = [labels == label for label in range(1, count + 1)]
    regions = [region for region in regions if region.sum() >= min_area]
    regions.sort(key=lambda region: np.flatnonzero(region)[-1])
    open_ground = ndimage.binary_dilation(percent == 255, border_value=True)

    assert fields["id"].tolist() == list(range(1, len(regions) + 1))
    np.testing.assert_array_equal(mask, np.where(percent == 255, 255, sum(regions)))
    assert shapely.is_valid(polygons).all()
    assert shapely.union_all(polygons).area == pytest.approx(shapely.area(polygons).sum())
    for index, region in enumerate(regions):
        assert polygons[index].geom_type == "Polygon"
        np.testing.assert_array_equal(rasterize([polygons[index]], shape, transform=METRE), region)
        assert fields["area_m2"][index] == pytest.approx(region.sum(), rel=1e-4)
        assert fields["confidence"][index] == pytest.approx(percent[region].mean() / 100)
        assert fields["truncated"][index] == open_ground[region].any()


def test_a_ring_across_many_tiles_is_one_polygon_with_its_hole():
    percent = np.zeros((100, 120), np.uint8)
    percent[10:90, 10:110] = 90
    percent[30:70, 30:90] = 0
    _, _, (polygon,), fields = inventory(percent, tile=(16, 16))
    assert [len(ring.coords) for ring in (polygon.exterior, *polygon.interiors)] == [5, 5]
    measures = [fields[name][0] for name in ("area_m2", "perimeter_m", "length_m", "width_m")]
    assert measures == pytest.approx([5600, 560, 100, 80], rel=1e-4)


def test_a_disc_has_a_circles_perimeter_and_stays_within_half_a_pixel_of_the_mask():
    disc = np.hypot(*np.ogrid[-50:51, -50:51]) < 40.3
    _, _, (polygon,), fields = inventory(np.uint8(90 * disc))
    ((stairs, _),) = shapes(np.uint8(disc), disc, transform=METRE)
    assert fields["perimeter_m"][0] == pytest.approx(2 * np.pi * 40.3, rel=0.02)
    assert polygon.area == pytest.approx(disc.sum(), rel=0.002)
    assert shapely.hausdorff_distance(polygon, shapely.geometry.shape(stairs), 0.1) <= 0.5
    assert len(polygon.exterior.coords) < 0.6 * len(stairs["coordinates"][0])


GRIDS = {
    "degrees": ("EPSG:4326", Affine(2e-5, 0, 103, 0, -2e-5, 61)),
    "web mercator": ("EPSG:3857", Affine(2, 0, 1.1e7, 0, -2, 5.6e6)),
    "feet": ("EPSG:2227", Affine(3, 0, 6e6, 0, -3, 2e6)),
    "no code": ("+proj=laea +lat_0=30 +lon_0=100 +ellps=GRS80", Affine(1, 0, 9e4, 0, -1, 0)),
    "rotated": (UTM, METRE @ Affine.rotation(30) @ Affine.scale(1, 2)),
    "south up": (UTM, Affine(1, 0, 5e5, 0, 1, 3e6)),
    "past 180": ("EPSG:4326", Affine(1e-5, 0, 179.9995, 0, -1e-5, -17)),
    "projected across 180": ("EPSG:32760", Affine(1, 0, 819_400, 0, -1, 8_118_000)),
    "polar": ("EPSG:3031", Affine(1, 0, -50, 0, -1, 50)),
    "grads": ("EPSG:4807", Affine(2e-5, 0, 3, 0, -2e-5, 50)),
}


@pytest.mark.parametrize(("crs", "transform"), GRIDS.values(), ids=GRIDS)
def test_measures_are_true_ground_metres(crs, transform):
    percent = np.zeros((100, 120), np.uint8)
    percent[20:60, 10:100] = 90
    grid = Grid(percent.shape, transform, CRS.from_user_input(crs))
    _, _, (polygon,), fields = inventory(percent, grid)

    to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    longitudes, latitudes = to_degrees.transform(*polygon.exterior.xy)
    geod = pyproj.Geod(ellps="WGS84")
    area, perimeter = geod.polygon_area_perimeter(longitudes, latitudes)
    sides = sorted(geod.line_lengths(longitudes, latitudes))
    measures = [fields[name][0] for name in ("area_m2", "perimeter_m", "length_m", "width_m")]
    assert measures == pytest.approx([abs(area), perimeter, sides[-1], sides[0]], rel=1e-3)
    seen = Coverage.of_raster(ArrayProbability(percent, grid), "scene", 1).totals()
    assert seen["mapped_area_m2"] == pytest.approx(abs(area) * 12_000 / 3600, rel=1e-3)


def test_a_local_survey_grid_is_measured_in_its_own_unit():
    crs = CRS.from_wkt('LOCAL_CS["site",UNIT["foot",0.3048]]')
    landslides, *_ = inventory(np.full((10, 10), 90, np.uint8), Grid((10, 10), METRE, crs))
    assert landslides.area == pytest.approx(100 * 0.3048**2)


def test_a_stated_pixel_size_overrules_the_crs():
    grid = Grid((10, 10), METRE, CRS.from_epsg(4326), stated_pixel_size=3)
    assert inventory(np.full((10, 10), 90, np.uint8), grid)[3]["area_m2"].tolist() == [900]


def test_without_a_pixel_size_metres_are_null_and_nothing_is_too_small():
    criteria = Criteria(threshold=0.5, min_area=1000)
    landslides, _, (polygon,), fields = inventory(
        np.full((4, 5), 90, np.uint8), Grid((4, 5)), criteria
    )
    assert polygon.bounds == (0, 0, 5, 4)
    assert landslides.area is Coverage(landslides.grid, {}).totals()["mapped_area_m2"] is None
    assert np.isnan([fields[name] for name in ("area_m2", "perimeter_m", "length_m")]).all()


@pytest.mark.parametrize("percent", range(1, 101))
def test_a_threshold_includes_its_own_percent(percent):
    assert Criteria(threshold=percent / 100, min_area=0).percent == percent
