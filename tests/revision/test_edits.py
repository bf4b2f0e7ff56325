"""`update` takes the GeoPackage as a GIS left it."""

import json
import logging
import shutil

import geopandas
import numpy as np
import pytest
import shapely
from rasterio.features import rasterize
from shapely import affinity

import landslip
from landslip.errors import DatasetError, OptionError
from tests.gis import Gis
from tests.helpers import (
    METRE,
    PLAIN,
    UTM,
    by_id,
    metres,
    pixel_box,
    read_band,
    read_layer,
    write_polygons,
    write_raster,
)

FOREST = pixel_box(2, 2, 22, 32)
OTHER_FOREST = pixel_box(485, 2, 505, 22)


def statuses(result):
    return {id: row["status"] for id, row in by_id(result).items()}


def halves(shape):
    left, bottom, right, top = shape.bounds
    middle = shape.centroid.y
    return shape & shapely.box(left, middle - 8, right, top), shape & shapely.box(
        left, bottom, right, middle - 8
    )


def assert_in_line(result):
    """Mask, summary and report show the rows."""
    rows, summary = read_layer(result), json.loads((result / "summary.json").read_text())
    mask = read_band(result / "mask.tif")
    drawn = rasterize([row["shape"] for row in rows], mask.shape, transform=METRE)
    assert np.sum(drawn != mask) < 5  # a drawn edge may pass through a pixel's very centre
    assert summary["count"] == len(rows) == sum(summary["statuses"].values())
    assert summary["area_m2"] == pytest.approx(drawn.sum(), rel=0.005)
    for row in rows:
        assert row["area_m2"] == pytest.approx(row["shape"].area, rel=0.01)


def test_every_kind_of_edit_is_measured_and_named(result):
    before = by_id(result)
    shapes = {id: row["shape"] for id, row in before.items()}
    assert list(shapes) == [1, 2, 3, 4, 5, 6]
    larger, smaller = halves(shapes[3])
    with Gis(result) as gis:
        gis.add_column("note")
        gis.set(1, note="=quarry")
        gis.set(1, status="Rejected ")
        gis.set(2, shape=shapes[2].buffer(-4), note="trimmed")
        gis.set(3, shape=smaller)
        gis.paste(3, larger)
        gis.set(4, shape=shapely.union(shapes[4], shapes[5]).convex_hull)
        gis.delete(5)
        gis.draw(FOREST)
        gis.paste(6, OTHER_FOREST)
    summary = landslip.update(result, title="Ridge <b>", author="A. Analyst")

    after = by_id(result)
    assert statuses(result) == {
        **dict.fromkeys((2, 3, 4, 7), "edited"),
        6: "unchecked",
        8: "drawn",
        9: "drawn",
    }
    assert after[3]["shape"].equals(larger)
    assert after[7]["shape"].equals(smaller)
    assert {name: after[6][name] for name in before[6]} == before[6]
    assert after[2]["note"] == "trimmed"
    measures = [after[8][name] for name in ("area_m2", "perimeter_m", "length_m", "width_m")]
    assert measures == pytest.approx([600, 100, 30, 20], rel=1e-3)
    assert after[8]["confidence"] < 0.1 < 0.5 < after[2]["confidence"]
    assert (after[8]["scene"], after[8]["first_seen"]) == ("event", "2024-04-03")
    (rejected,) = read_layer(result, "rejected")
    assert (rejected["id"], rejected["note"], rejected["shape"]) == (1, "=quarry", shapes[1])
    assert summary["done"] == {"edited": 4, "drawn": 2, "rejected": 1}
    assert summary["title"] == "Ridge <b>"
    assert_in_line(result)

    assert landslip.update(result)["done"] == {}
    assert by_id(result) == after


def test_checked_ground_confirms_what_lies_on_it(result):
    shapes = {id: row["shape"] for id, row in by_id(result).items()}
    ground = shapes[1].envelope.buffer(3, join_style="mitre")
    with Gis(result) as gis:
        gis.draw(ground, "checked")
        gis.draw(ground, "checked")
        gis.draw(halves(shapes[6])[0].envelope, "checked")
        gis.set(2, status="confirmed")
    summary = landslip.update(result)
    assert [id for id, status in statuses(result).items() if status == "confirmed"] == [1, 2]
    expected = ground.area + halves(shapes[6])[0].envelope.area
    assert summary["checked_area_m2"] == pytest.approx(expected, rel=0.01)


def test_a_rejected_outline_can_be_brought_back_and_its_id_goes_to_no_other(result):
    shape = by_id(result)[6]["shape"]
    with Gis(result) as gis:
        gis.delete(6)
        gis.draw(FOREST, id=6)
    landslip.update(result)
    assert (list(by_id(result, "rejected")), by_id(result)[7]["shape"]) == ([6], FOREST)
    with Gis(result) as gis:
        gis.paste(6, shape, "rejected")
    landslip.update(result)
    assert (statuses(result)[6], read_layer(result, "rejected")) == ("confirmed", [])


def test_a_file_that_was_written_anew_in_another_crs_keeps_its_decisions(result):
    with Gis(result) as gis:
        gis.delete(1)
        gis.draw(FOREST, "checked")
    landslip.update(result)
    path = result / "landslides.gpkg"
    table = geopandas.read_file(path, layer="landslides").to_crs(4326).iloc[::-1]
    table["id"], table["lithology"] = table["id"].astype(float), "schist"
    path.unlink()
    table[table["id"] != 2].drop(columns="area_m2").to_file(
        path, layer="landslides", promote_to_multi=True
    )

    summary = landslip.update(result)
    assert statuses(result) == dict.fromkeys((6, 5, 4, 3), "unchecked")
    assert sorted(by_id(result, "rejected")) == [1, 2]
    assert summary["checked_area_m2"] == pytest.approx(600, rel=0.01)
    assert summary["area_m2"] == pytest.approx(
        np.sum(read_band(result / "mask.tif") == 1), rel=0.002
    )
    assert {row["lithology"] for row in read_layer(result)} == {"schist"}


def test_overlapping_outlines_count_their_ground_once_and_crossed_ones_are_mended(result):
    area = json.loads((result / "summary.json").read_text())["area_m2"]
    left, bottom, right, top = OTHER_FOREST.bounds
    with Gis(result) as gis:
        gis.draw(FOREST)
        gis.draw(affinity.translate(FOREST, 10))
        gis.draw(shapely.Polygon([(left, top), (right, bottom), (right, top), (left, bottom)]))
    assert landslip.update(result)["area_m2"] == pytest.approx(area + 800 + 200, abs=5)
    assert by_id(result)[9]["shape"].is_valid


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"status": "maybe"}, "'maybe'"),
        ({"shape": shapely.Polygon([(0, 0), (1, 1), (2, 2)])}, "no outline"),
    ],
)
def test_a_row_that_makes_no_sense_is_named_and_nothing_changes(result, values, message):
    with Gis(result) as gis:
        gis.delete(1)
        gis.set(2, **values)
    before = {path.name: path.read_bytes() for path in result.iterdir()}
    with pytest.raises(DatasetError, match=f"fid 2 .*{message}"):
        landslip.update(result)
    assert {path.name: path.read_bytes() for path in result.iterdir()} == before


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp"])
def test_a_corrected_copy_is_taken_from_any_format(result, tmp_path, suffix):
    table = geopandas.read_file(result / "landslides.gpkg", layer="landslides").drop(
        columns=["first_seen", "truncated"]
    )
    table.loc[1, "geometry"] = table.geometry[1].buffer(3)
    table.loc[6, "geometry"], table["note"] = FOREST, [None, "滑坡", *[None] * 4, "new"]
    table[1:].to_crs(4326).rename(columns={"perimeter_m": "perim_m"}).to_file(
        copy := tmp_path / f"fixed{suffix}"
    )
    for _ in range(2):
        landslip.update(result, edits=copy)
        assert statuses(result) == {
            2: "edited",
            **dict.fromkeys((3, 4, 5, 6), "unchecked"),
            7: "drawn",
        }
    assert (by_id(result)[2]["note"], list(by_id(result, "rejected"))) == ("滑坡", [1])
    assert "perim_m" not in by_id(result)[2]
    assert_in_line(result)


def test_with_checked_ground_the_copy_counts_only_there(result, tmp_path):
    before, ground = read_band(result / "mask.tif"), pixel_box(0, 0, 130, 576)
    labels = [FOREST, OTHER_FOREST, pixel_box(120, 2, 140, 22)]
    copy, checked = (
        write_polygons(tmp_path / n, s) for n, s in (("a.gpkg", labels), ("b.gpkg", [ground]))
    )
    assert before[129].any()
    landslip.update(result, edits=copy, checked=checked)
    after = read_band(result / "mask.tif")
    np.testing.assert_array_equal(after[130:], before[130:])
    np.testing.assert_array_equal(
        after[:130], rasterize(labels, after.shape, transform=METRE)[:130]
    )
    assert "edited" not in statuses(result).values()

    far = write_polygons(tmp_path / "far.gpkg", [affinity.translate(FOREST, 9000)])
    with pytest.raises(DatasetError, match="nothing on the result's ground"):
        landslip.update(result, edits=far)


def test_a_moved_result_whose_imagery_is_gone_takes_edits(tmp_path, slopes):
    scene = write_raster(tmp_path / "here/scene.tif", slopes[0])
    heights = np.float32(900 - np.arange(110)[:, None] * 5 * np.ones(120))
    dem = write_raster(tmp_path / "here/dem.tif", heights, UTM, metres(5))
    landslip.detect(scene, tmp_path / "here/out", dem=dem, format="csv,geojson")
    result = (tmp_path / "here").rename(tmp_path / "there") / "out/scene"
    with Gis(result) as gis:
        gis.draw(FOREST)
    assert landslip.update(result, model=landslip.inspect()["file"])["count"] == 7
    assert by_id(result)[7]["slope_deg"] == pytest.approx(45, abs=0.5)

    result = shutil.move(result, tmp_path / "elsewhere")
    shutil.rmtree(tmp_path / "there")
    with Gis(result) as gis:
        gis.delete(1)
        gis.draw(OTHER_FOREST)
    landslip.update(result, threshold=0.5)
    assert np.isnan(by_id(result)[8]["slope_deg"])
    assert len(geopandas.read_file(result / "landslides.geojson")) == 7
    assert_in_line(result)
    with pytest.raises(landslip.LandslipError, match="imagery of scene is gone"):
        landslip.update(result, model=landslip.inspect()["file"])


def test_a_result_that_lost_its_hidden_folder_still_notices_edits(result):
    landslip.update(result)
    shutil.rmtree(result / ".history")
    shapes = {id: row["shape"] for id, row in by_id(result).items()}
    with Gis(result) as gis:
        gis.delete(1)
        gis.set(2, shape=shapes[2].buffer(-3))
        gis.paste(3, FOREST)
    landslip.update(result, threshold=0.25)
    assert statuses(result) == {2: "edited", **dict.fromkeys((3, 4, 5, 6), "unchecked"), 7: "drawn"}
    assert read_layer(result, "rejected")[0]["shape"].equals(shapes[1])


def test_an_image_with_no_place_and_a_vectorized_result_take_edits(tmp_path, slopes):
    landslip.detect(write_raster(tmp_path / "photo.png", slopes[0], **PLAIN), tmp_path)
    count = landslip.vectorize(tmp_path / "photo", tmp_path / "again", threshold=0.5)["count"]
    shutil.rmtree(tmp_path / "photo")
    with Gis(tmp_path / "again") as gis:
        gis.delete(1)
        gis.draw(shapely.box(2, 2, 12, 22))
    summary = landslip.update(tmp_path / "again")
    assert (summary["count"], summary["area_m2"], summary["statuses"]["drawn"]) == (count, None, 1)
    assert read_band(tmp_path / "again/mask.tif")[:30, :30].sum() == 200
    with pytest.raises(OptionError, match=r"lost its probability\.tif"):
        landslip.update(tmp_path / "again", threshold=0.9)


def test_commands_say_when_they_meet_edits_and_not_when_a_gis_only_looked(tmp_path, scene, caplog):
    def said(command, *arguments, **options):
        caplog.clear()
        with caplog.at_level(logging.WARNING, "landslip"):
            command(*arguments, **options)
        return caplog.text

    result = tmp_path / "scene"
    landslip.detect(scene, tmp_path)
    with Gis(result) as gis:
        assert said(landslip.detect, scene, tmp_path) == ""
        gis.delete(1)
        assert "landslip update" in said(landslip.detect, scene, tmp_path)
        assert "landslip update" in said(landslip.score, result, result / "mask.tif")
        assert "without the corrections" in said(landslip.vectorize, result, tmp_path / "again")
        assert "now taken in" in said(landslip.sample, result)
        assert said(landslip.detect, scene, tmp_path) == ""
    assert "kept as landslides.edited-1.gpkg" in said(
        landslip.detect, scene, tmp_path, overwrite=True
    )
    assert landslip.update(result)["rejected_count"] == 0
