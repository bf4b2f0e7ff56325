"""Zones, density, the folder of a foreign inventory, and the text."""

import json

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from landslip.cli.impact_text import impact_text
from landslip.errors import DatasetError, OptionError, OutputError
from landslip.exposure.density import covered
from landslip.exposure.standalone import assess_into
from landslip.imagery.grid import Grid
from landslip.options import ImpactOptions
from tests.exposure.fixtures import box, line, moved, point, read, run, write, write_result
from tests.helpers import UTM


def write_zones(folder, crs=UTM):
    zones = [box(0, 120, 500, 1000), box(500, 0, 1100, 1000), box(5000, 0, 6000, 1000)]
    fields = {
        "NAME_0": ["Land"] * 3,
        "NAME_2": ["West", "東区", None],
        "code": [11, 12, 13],
        "area_m2": [1.0, 2.0, 3.0],
    }
    return write(folder / "z.gpkg", moved(zones, crs), fields, crs)


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326"])
def test_a_landslide_counts_once_and_its_area_is_shared_out(tmp_path, crs):
    impact, path = run(tmp_path, zones=write_zones(tmp_path, crs))
    layer = read(path, "zones")
    expected = {
        "name": ["West", "東区", "Zone 3"],
        "count": [2, 1, 0],
        "area_m2": pytest.approx([18_000, 8000, 0], abs=2),
        "mapped_share": pytest.approx([1, 0.5, 0], abs=1e-4),
    }
    assert {key: [zone[key] for zone in impact["zones"]] for key in expected} == expected
    assert {key: layer[key] for key in expected} == expected
    assert layer["area_m2_2"] == [1, 2, 3]
    assert impact["no_zone"] == {"count": 0, "area_m2": pytest.approx(4000, abs=2)}


def test_zones_that_overlap_tie_or_only_touch(tmp_path):
    zones = [box(0, 0, 300, 150), box(0, 0, 300, 150), box(380, 500, 480, 600)]
    impact, _ = run(tmp_path, zones=write(tmp_path / "z.gpkg", zones))
    assert [zone["count"] for zone in impact["zones"]] == [2, 0, 0]
    assert impact["no_zone"] == {"count": 1, "area_m2": pytest.approx(20_000)}


def test_the_mapped_share_is_of_the_whole_of_a_vast_zone(tmp_path):
    countries = [shapely.box(100, 20, 120, 40), shapely.box(-80, -40, -60, -20)]
    impact, _ = run(tmp_path, zones=write(tmp_path / "z.gpkg", countries, crs="EPSG:4326"))
    area, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(countries[0].segmentize(0.1))
    assert [zone["count"] for zone in impact["zones"]] == [3, 0]
    assert [zone["mapped_share"] for zone in impact["zones"]] == [
        pytest.approx(8e5 / area, 1e-3, 0),
        0,
    ]


def test_the_column_of_names_can_be_chosen(tmp_path):
    zones = write_zones(tmp_path)
    assert run(tmp_path, zones=zones, zone_name="CODE")[0]["zones"][0]["name"] == "11"
    with pytest.raises(OptionError, match=r"no column 'nom'.*NAME_2"):
        run(tmp_path, zones=zones, zone_name="nom")
    with pytest.raises(DatasetError, match="points or lines"):
        run(tmp_path, zones=write(tmp_path / "p.gpkg", [point(0, 0)]))


def test_a_result_s_own_areas_are_used_unless_an_edit_left_them_behind(tmp_path):
    fields = {"id": [1, 2, 3], "area_m2": [101.0, 900, np.nan], "confidence": [1.0] * 3}
    shapes = [box(x, 0, x + 10, 10) for x in (0, 20, 40)]
    ours = write(tmp_path / "a.gpkg", shapes, fields, layer="landslides")
    assert run(tmp_path, ours)[0]["area_m2"] == pytest.approx(301, abs=0.01)


def test_density_is_of_the_seen_ground(tmp_path):
    impact, _ = run(tmp_path, density=250)
    with rasterio.open(tmp_path / "out/density.tif") as file:
        (share, count, seen), transform = file.read(masked=True), file.transform
    assert transform == Affine(250, 0, 680_000, 0, -250, 3_400_000)
    expected = np.zeros((4, 4))
    expected[0, 0], expected[2, 1], expected[2, 2] = 15_000, 2000, 8000
    assert share.filled(9) == pytest.approx(expected / 250**2)
    assert (count[0, 0], count[2, 2], seen[0, 3]) == pytest.approx((32, 16, 50 * 250), rel=1e-4)
    assert impact["density"] == {"cell_m": 250, "crs": UTM, "highest_share": pytest.approx(0.24)}
    assert impact["files"] == ["density.tif"]
    with pytest.raises(OptionError, match="It is in metres"):
        run(tmp_path, density=0.001)


def test_density_is_metric_conserves_area_and_has_no_data_where_unseen(tmp_path):
    theirs = write(tmp_path / "a.gpkg", moved([box(13, 17, 113, 97)], 4326), crs="EPSG:4326")
    aoi = write(tmp_path / "aoi.gpkg", [box(0, 0, 1500, 900) - box(400, 400, 800, 800)])
    run(tmp_path, theirs, [aoi])
    with rasterio.open(tmp_path / "out/density.tif") as file:
        share, _, seen = file.read(masked=True)
        assert (file.crs, file.res) == (UTM, (20, 20))
        assert share.mask[file.index(*point(600, 600).coords[0])]
    assert ((share * seen).sum(), seen.sum()) == pytest.approx((8000, 1_190_000), rel=1e-4)


@given(st.lists(st.tuples(*[st.integers(0, 32)] * 2), min_size=3, max_size=10))
def test_each_cell_s_share_is_that_of_its_intersection(corners):
    shape = shapely.make_valid(shapely.Polygon(np.divide(corners, (8, 8))))
    grid = Grid((4, 4), Affine(1, 0, 0, 0, -1, 4))
    x, y = np.meshgrid(np.arange(4), 3 - np.arange(4))
    expected = shapely.area(shapely.intersection(shape, shapely.box(x, y, x + 1, y + 1)))
    assert covered(np.array([shape]), grid) == pytest.approx(expected, abs=1e-9)


def test_a_folder_is_replaced_whole_and_edits_are_kept(tmp_path):
    inventory, out = write_result(tmp_path / "theirs.gpkg"), tmp_path / "out"
    options = ImpactOptions(zones=write_zones(tmp_path))

    def contents():
        return {path.name: path.read_bytes() for path in out.iterdir()}

    assess_into(inventory, out, options)
    impact = assess_into(inventory, out, options)
    before = contents()
    assert set(before) == {"impact.gpkg", "density.tif", "impact.json"}
    assert impact.items() <= json.loads(before["impact.json"]).items()

    (tmp_path / "bad.csv").write_text("a,b")
    with pytest.raises(DatasetError):
        assess_into(inventory, out, ImpactOptions(assets=[options.zones, tmp_path / "bad.csv"]))
    with pytest.raises(OutputError, match="is an input"):
        assess_into(inventory, out, ImpactOptions(zones=f"{out}/impact.gpkg|layername=zones"))
    assert contents() == before

    edited = write(out / "impact.gpkg", [point(0, 0)], layer="notes").read_bytes()
    assess_into(inventory, out, options)
    assert contents()["impact.edited-1.gpkg"] == edited
    assess_into(inventory, out, ImpactOptions())
    assert set(contents()) == {"impact.edited-1.gpkg", "density.tif", "impact.json"}


def test_the_text_says_what_is_hit_and_what_is_not_known(tmp_path):
    shapes = [line((0, 150), (700, 150)), point(255, 150), point(900, 900)]
    roads = write(tmp_path / "roads.gpkg", shapes, {"name": ["High\x1b\nRoad", None, "Far"]})
    impact, _ = run(tmp_path, assets=roads, zones=write_zones(tmp_path), buffer=10)
    assert impact_text(impact).splitlines() == [
        "3 landslides, 30,000 m² of 0.800 km² mapped.",
        "",
        "roads: 2 of 3 hit or within 10 m (1 touched), 170 m; 2 by confirmed landslides.",
        "  1 unknown: not hit, but not wholly on ground that was seen (layer roads_unknown).",
        "  High Road: touched, 170 m, by 2 landslides",
        "  row 2: 5.0 m away, by landslide 7",
        "",
        "Zone        Landslides       Area, m²    Mapped",
        "West                 2         18,000      100%",
        "東区                 1          8,000       50%",
        "Zone 3               –              –        0%",
        "In no zone           0          4,000",
        "",
        "The density has cells of 10 m.",
    ]
    foreign, _ = run(tmp_path, write(tmp_path / "a.gpkg", [box(0, 0, 9, 9)]), assets=roads)
    assert "may not be safe" in impact_text(foreign)
