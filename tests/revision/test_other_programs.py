"""Decisions outlive what other programs do to columns, layers and copies."""

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from shapely import affinity

import landslip
from landslip.errors import DatasetError
from tests.gis import Gis
from tests.helpers import UTM, by_id, pixel_box, read_layer, write_polygons, write_raster
from tests.revision.test_edits import FOREST, OTHER_FOREST, assert_in_line, statuses


def layer(result, name="landslides"):
    return geopandas.read_file(result / "landslides.gpkg", layer=name)


def rewrite(result, table):
    (result / "landslides.gpkg").unlink()
    table.to_file(result / "landslides.gpkg", layer="landslides")


def test_columns_in_capitals_are_still_ours(result):
    table = layer(result)
    table.loc[0, "status"], table.loc[1, "status"] = "confirmed", "rejected"
    rewrite(result, table.rename(columns={"id": "ID", "status": "Status"}))
    landslip.update(result, threshold=0.9)
    assert (statuses(result)[1], list(by_id(result, "rejected"))) == ("confirmed", [2])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda table: table.assign(area_m2=table.area / 1e4),
        lambda table: table.assign(area_m2="n/a"),
        lambda table: table.drop(columns=["perimeter_m", "confidence"]),
    ],
)
def test_measures_that_were_spoilt_are_taken_again(result, spoil):
    before = by_id(result)
    rewrite(result, spoil(layer(result)))
    assert landslip.update(result)["done"] == {}
    for name in ("area_m2", "perimeter_m", "confidence"):
        assert by_id(result)[3][name] == pytest.approx(before[3][name], rel=1e-4)


def test_a_file_that_was_written_anew_keeps_its_coverage_and_its_judged_points(tmp_path, slopes):
    lake = write_polygons(tmp_path / "lake.gpkg", [pixel_box(0, 0, 50, 100)])
    landslip.detect(write_raster(tmp_path / "a.tif", slopes[0]), tmp_path, exclude=lake)
    result = tmp_path / "a"
    first = landslip.open(result).summary["coverage"]
    rewrite(result, layer(result))
    assert landslip.sample(result, 100)["coverage"] == pytest.approx(first)
    assert first["excluded"] > 0
    with Gis(result) as gis:
        gis.sql.execute("UPDATE sample SET reference = stratum = 'landslide'")
    estimate = landslip.update(result)["estimate"]
    rewrite(result, layer(result))
    assert landslip.update(result)["estimate"] == estimate


def test_a_layer_in_the_wrong_crs_is_refused(result):
    rewrite(result, layer(result).to_crs(3857).set_crs(UTM, allow_override=True))
    with pytest.raises(DatasetError, match="6 of 6 landslides lie off"):
        landslip.update(result)


def test_undo_keeps_aside_a_layer_that_was_added(result):
    landslip.update(result)
    sites = geopandas.GeoDataFrame(geometry=[FOREST.centroid], crs=UTM)
    sites.to_file(result / "landslides.gpkg", layer="sites")
    landslip.update(result, undo=True)
    assert "sites" in pyogrio.list_layers(result / "landslides.edited-1.gpkg")


def test_an_id_that_was_undone_cannot_be_typed_onto_another_landslide(result):
    with Gis(result) as gis:
        gis.draw(FOREST)
    landslip.update(result)
    landslip.update(result, undo=True)
    with Gis(result) as gis:
        gis.sql.execute("DELETE FROM landslides WHERE id IS NULL")
        gis.draw(OTHER_FOREST, id=7, status="drawn")
    landslip.update(result)
    assert by_id(result)[8]["shape"] == OTHER_FOREST


def test_a_users_column_makes_way_and_a_dropped_draft_keeps_its_values(result, tmp_path, slopes):
    with Gis(result) as gis:
        gis.add_column("change")
        gis.sql.execute("UPDATE landslides SET change = 'visit ' || id")
    landslip.update(result, write_raster(tmp_path / "b.tif", slopes[0]), date="2024-05-01")
    assert [by_id(result)[2][name] for name in ("change", "change_own")] == ["unchanged", "visit 2"]
    assert landslip.update(result, min_area=1e5)["count"] == 0
    assert by_id(result, "retired")[2]["change_own"] == "visit 2"


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson"])
def test_an_older_copy_brings_its_own_edits_and_undoes_no_later_one(result, tmp_path, suffix):
    landslip.update(result, format="shp")
    table = geopandas.read_file(result / "landslides.shp").drop(columns="first_seen")
    table.loc[2, "geometry"] = affinity.translate(table.geometry[2], 4)
    table.drop(index=3).to_crs(4326).to_file(copy := tmp_path / f"colleague{suffix}")
    with Gis(result) as gis:
        gis.delete(1)
        gis.set(2, shape=by_id(result)[2]["shape"].buffer(3))
        gis.set(3, status="confirmed")
        gis.draw(FOREST)
    landslip.update(result, threshold=0.9)
    before = by_id(result)

    landslip.update(result, edits=copy)
    expected = {2: "edited", 3: "edited", 5: "unchecked", 6: "unchecked", 7: "drawn"}
    assert statuses(result) == expected
    assert all(by_id(result)[id]["shape"] == before[id]["shape"] for id in (2, 5, 6, 7))
    assert by_id(result)[2].keys() == before[2].keys()
    assert sorted(by_id(result, "rejected")) == [1, 4]
    assert_in_line(result)


def test_what_overwrite_kept_aside_comes_back_with_its_checked_ground(tmp_path, slopes):
    scene, result = write_raster(tmp_path / "a.tif", slopes[0]), tmp_path / "a"
    landslip.detect(scene, tmp_path)
    with Gis(result) as gis:
        gis.delete(1)
        gis.draw(FOREST)
        gis.draw(shapely.envelope(by_id(result)[2]["shape"]), "checked")
    before = landslip.update(result)
    landslip.detect(scene, tmp_path, overwrite=True)
    after = landslip.update(result, edits=result / "landslides.edited-1.gpkg")
    assert (after["statuses"], len(read_layer(result, "rejected"))) == (before["statuses"], 1)
    assert np.isclose(after["checked_area_m2"], before["checked_area_m2"])
