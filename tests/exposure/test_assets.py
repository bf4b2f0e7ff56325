"""What is hit, by how much, and what is not known."""

import json

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from landslip.errors import DatasetError
from landslip.exposure import sources
from tests.exposure.fixtures import box, line, moved, point, read, run, write, write_result
from tests.helpers import UTM, scratch_folder

FEET = "+proj=utm +zone=48 +datum=WGS84 +units=ft"
ASSETS = {
    "road": line((0, 150), (700, 150)),
    "house": box(570, 510, 590, 520),
    "well": point(120, 120),
    "near": point(280, 120),
    "safe": point(700, 900),
    "clouded": point(900, 900),
    "half": line((700, 800), (900, 800)),
    "abroad": point(90_000, 0),
    "nowhere": None,
}


def write_assets(folder, crs=UTM):
    return write(folder / "a.gpkg", moved(list(ASSETS.values()), crs), {"name": list(ASSETS)}, crs)


@pytest.mark.parametrize(
    ("own", "theirs"),
    [(UTM, UTM), (UTM, "EPSG:4326"), ("EPSG:4326", "EPSG:3857"), ("EPSG:3857", FEET), (FEET, UTM)],
)
def test_hits_are_in_ground_metres_and_overlaps_count_once(tmp_path, own, theirs, monkeypatch):
    monkeypatch.setattr(sources, "BATCH", 2)
    write_result(tmp_path / "landslides.gpkg", own)
    impact, path = run(tmp_path, assets=write_assets(tmp_path, theirs))
    figures, hit = impact["assets"]["a"], read(path, "a")
    assert hit["name"] == ["road", "house", "well"]
    assert hit["hit_length_m"] == pytest.approx([150, 0, 0], abs=0.01)
    assert hit["hit_area_m2"] == pytest.approx([0, 100, 0], abs=0.01)
    assert hit["landslide_ids"] == ["4,7", "9", "4"]
    assert (hit["confirmed"], hit["confirmed_ids"]) == ([True, False, False], ["7", None, None])
    assert hit["shapes"][0].equals_exact(moved(ASSETS["road"], theirs), 0)
    assert (figures["length_m"], figures["area_m2"]) == pytest.approx((150, 100), abs=0.01)
    counts = [figures[key] for key in ("features", "hit", "confirmed", "unknown", "unplaced")]
    assert counts == [9, 3, 1, 4, 1]
    assert [own["name"] for own in figures["worst"]] == ["house", "road", "well"]
    unknown = read(path, figures["unknown_layer"])
    assert unknown["name"] == ["clouded", "half", "abroad", "nowhere"]
    assert unknown["seen"] == ["no", "partly", "no", "no geometry"]
    assert json.loads(json.dumps(impact, allow_nan=False)) == impact


@pytest.mark.parametrize("crs", [UTM, "EPSG:3857"])
def test_a_buffer_is_in_ground_metres(tmp_path, crs):
    write_result(tmp_path / "landslides.gpkg", crs)
    assets = write_assets(tmp_path, crs)
    assert run(tmp_path, assets=assets, buffer=29.9)[0]["assets"]["a"]["hit"] == 3
    impact, path = run(tmp_path, assets=assets, buffer=30.1)
    hit = read(path, "a")
    assert hit["distance_m"] == pytest.approx([0, 0, 0, 30], abs=0.01)
    assert hit["hit_length_m"][0] == pytest.approx(150 + 2 * 30.1, abs=0.01)
    assert hit["hit_area_m2"][1] == pytest.approx(200, abs=0.01)
    assert impact["assets"]["a"]["touched"] == 3


def test_mixed_multi_broken_and_touching_shapes(tmp_path):
    bowtie = shapely.Polygon([point(110, 110), point(130, 130), point(130, 110), point(110, 130)])
    twice = [box(490, 510, 500, 520), box(495, 510, 505, 520), line((0, 550), (490, 550))]
    shapes = [
        shapely.GeometryCollection([*twice, point(0, 0)]),
        shapely.force_3d(shapely.MultiLineString([line((0, 110), (110, 110))]), 900),
        bowtie,
        box(90, 100, 100, 200),
    ]
    hit = read(run(tmp_path, assets=write(tmp_path / "a.gpkg", shapes))[1], "a")
    assert hit["hit_area_m2"] == pytest.approx([150, 0, 200, 0], abs=0.01)
    assert hit["hit_length_m"] == pytest.approx([10, 10, 0, 0], abs=0.01)
    assert hit["shapes"][1].has_z


def test_a_road_that_was_clipped_to_the_mapped_ground_is_seen(tmp_path):
    roads = moved([line((0, 900), (800, 900)), line((0, 950), (801, 950))], "EPSG:4326")
    _, path = run(tmp_path, assets=write(tmp_path / "a.geojson", roads, {"n": [1, 2]}, "EPSG:4326"))
    assert read(path, "a_unknown")["n"] == [2]
    assert read(path, "a")["n"] == []


def test_a_foreign_inventory_claims_only_what_it_knows(tmp_path):
    landslides = [box(900, 500, 910, 510), None, box(100, 100, 200, 200)]
    theirs = write(tmp_path / "theirs.shp", landslides, {"status": ["old", "old", "active"]})
    assets, zones = write_assets(tmp_path), write(tmp_path / "z.gpkg", [box(0, 0, 1000, 1000)])
    impact, path = run(tmp_path, theirs, assets=assets, zones=zones)
    figures = impact["assets"]["a"]
    assert (figures["hit"], figures["unknown"], figures["confirmed"]) == (2, None, None)
    assert (impact["zones"][0]["mapped_share"], impact["mapped_area_m2"]) == (None, None)
    assert read(path, "a")["landslide_ids"] == ["3", "3"]
    aoi = [write(tmp_path / "aoi.gpkg", [box(0, 0, 500, 500)])]
    impact, path = run(tmp_path, theirs, aoi, assets=assets, zones=zones)
    assert impact["assets"]["a"]["unknown"] == 6
    assert impact["zones"][0]["mapped_share"] == pytest.approx(0.25, abs=1e-5)
    assert read(path, "a")["seen"] == ["partly", "wholly"]
    with pytest.raises(DatasetError, match="none of the landslides"):
        run(tmp_path, theirs, [write(tmp_path / "far.gpkg", [box(900, 0, 950, 50)])])


@pytest.mark.parametrize(
    "places", [[(179.999, -17), (-179.99, -17)], [(10, 46), (85, 28), (-72, -13)], [(15, 88)]]
)
def test_across_180_degrees_over_the_world_and_by_the_pole(tmp_path, places):
    geod = pyproj.Geod(ellps="WGS84")
    landslides = [shapely.box(x, y, x + 0.001, y + 0.001) for x, y in places]
    roads = [shapely.LineString([(x + 5e-4, y - 0.1), (x + 5e-4, y + 0.1)]) for x, y in places]
    roads.append(shapely.LineString([(-100, 5), (-90, 6)]))
    impact, path = run(
        tmp_path,
        write(tmp_path / "theirs.gpkg", landslides, crs="EPSG:4326"),
        assets=write(tmp_path / "a.gpkg", roads, crs="EPSG:4326"),
        buffer=10,
    )
    lengths = [geod.inv(x, y, x, y + 0.001)[2] + 20 for x, y in places]
    assert read(path, "a")["hit_length_m"] == pytest.approx(lengths, rel=1e-3)
    area = sum(geod.geometry_area_perimeter(own)[0] for own in landslides)
    assert impact["area_m2"] == pytest.approx(area, rel=1e-4)


def test_a_landslide_that_is_cut_at_180_degrees_keeps_the_density_local(tmp_path):
    halves = shapely.box([179.999, -180], -17, [180, -179.999], -16.999)
    theirs = write(tmp_path / "a.gpkg", [shapely.multipolygons(halves)], crs="EPSG:4326")
    assert run(tmp_path, theirs)[0]["density"]["cell_m"] == 10


def test_no_landslides_no_crs_and_the_wrong_place(tmp_path, caplog):
    assets, none = write_assets(tmp_path, "EPSG:4326"), tmp_path / "none.gpkg"
    impact, _ = run(tmp_path, write(none, [], layer="landslides"), assets=assets, buffer=5)
    assert (impact["assets"]["a"]["hit"], impact["density"]) == (0, None)
    write(none, [box(0, 0, 1000, 1000)], {"state": ["cloud"]}, layer="coverage")
    assert run(tmp_path, none, assets=assets)[0]["assets"]["a"]["unknown"] == len(ASSETS)

    plain = write(tmp_path / "plain.shp", [box(110, 110, 120, 120)], crs=None)
    with pytest.raises(DatasetError, match=r"plain\.shp has no CRS"):
        run(tmp_path, plain)
    assert run(tmp_path, assets=plain)[0]["assets"]["plain"]["hit"] == 1
    assert "plain.shp has no CRS" in caplog.text
    assert "plain.shp has nothing" not in caplog.text
    run(tmp_path, assets=write(tmp_path / "wrong.shp", [point(120, 120)], crs="EPSG:32633"))
    assert "wrong.shp has nothing where" in caplog.text


def test_a_local_grid_in_feet(tmp_path):
    site = 'LOCAL_CS["Site",UNIT["foot",0.3048],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
    theirs = write(tmp_path / "theirs.gpkg", [shapely.box(0, 0, 100, 100)], crs=site)
    road = write(tmp_path / "a.gpkg", [shapely.LineString([(-99, 5), (300, 5)])], crs=site)
    impact, _ = run(tmp_path, theirs, assets=road, buffer=1)
    assert (impact["area_m2"], impact["assets"]["a"]["length_m"]) == pytest.approx(
        (30.48**2, 32.48)
    )
    with pytest.raises(DatasetError, match="local grid"):
        run(tmp_path, theirs, assets=write_assets(tmp_path))


rectangles = st.tuples(*[st.integers(0, 20)] * 2, *[st.integers(1, 12)] * 2)


@settings(max_examples=15)
@given(st.lists(rectangles, min_size=1, max_size=5), rectangles)
def test_the_area_hit_is_that_of_the_squares_under_both(landslides, house):
    under = np.zeros((32, 32))
    for x, y, width, height in landslides:
        under[y : y + height, x : x + width] = 1
    *shapes, shape = [box(x, y, x + w, y + h) for x, y, w, h in (*landslides, house)]
    x, y, width, height = house
    with scratch_folder() as folder:
        theirs = write(folder / "theirs.gpkg", shapes)
        impact, _ = run(folder, theirs, assets=write(folder / "a.gpkg", [shape]))
    expected = under[y : y + height, x : x + width].sum()
    assert impact["assets"]["a"]["area_m2"] == pytest.approx(expected, abs=0.01)
