"""Terrain, before and after, and other formats, through `detect` and `vectorize`."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.vrt import WarpedVRT

import landslip
from landslip.errors import OptionError, SceneError
from landslip.inventory.change import change_fields, change_totals
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.rasters import ProbabilityFile
from tests.helpers import (
    EAST,
    NORTH,
    PLAIN,
    UTM,
    metres,
    read_band,
    read_polygons,
    texture,
    write_raster,
)


def detected(scene, output, **options):
    (summary,) = landslip.detect(scene, output, **options)["scenes"]
    return summary, *read_polygons(f"{summary['folder']}/landslides.gpkg")


@pytest.fixture
def dem(tmp_path):
    """Level in the north, and falling southward at 45° in the south."""
    heights = 900 - np.maximum(np.arange(100) * 5 - 250, 0)[:, None] * np.ones(80)
    return write_raster(tmp_path / "dem.tif", np.float32(heights), UTM, metres(5))


def test_flat_detections_leave_mask_and_polygons_and_vectorize_agrees(tmp_path, scene, dem):
    _, _, every = detected(scene, tmp_path / "all", dem=dem)
    summary, _, fields = detected(scene, tmp_path / "steep", dem=dem, min_slope=10)
    steep = every["slope_deg"] >= 10
    assert 0 < steep.sum() < len(steep)
    assert (summary["count"], summary["flat_count"]) == (steep.sum(), (~steep).sum())
    assert fields["id"].tolist() == list(range(1, steep.sum() + 1))
    np.testing.assert_array_equal(fields["slope_deg"], every["slope_deg"][steep])
    mask = read_band(tmp_path / "steep/scene/mask.tif")
    assert mask.sum() == pytest.approx(summary["area_m2"], rel=1e-3)

    landslip.vectorize(tmp_path / "steep/scene", tmp_path / "again")
    np.testing.assert_equal(read_polygons(tmp_path / "again/landslides.gpkg")[1], fields)
    alone = shutil.copy(tmp_path / "steep/scene/probability.tif", tmp_path)
    with pytest.raises(OptionError, match=r"dem\.tif.*--dem"):
        landslip.vectorize(alone, tmp_path / "lost")
    assert landslip.vectorize(alone, tmp_path / "lost", min_slope=0)["count"] == len(steep)
    for name in ("probability.tif", "report.html"):
        assert str(tmp_path).encode() not in (tmp_path / "steep/scene" / name).read_bytes()


def test_what_the_dem_does_not_cover_is_kept_and_said(tmp_path, scene):
    far = write_raster(
        tmp_path / "far.tif", np.ones((9, 9), np.int16), UTM, metres(30, EAST + 9000)
    )
    summary, _, fields = detected(tmp_path, tmp_path / "out", dem=far, min_slope=10)
    assert summary["count"] == summary["uncovered_count"] > 0
    assert np.isnan(fields["slope_deg"]).all()
    assert "covers none" in summary["warnings"][0]
    with pytest.raises(OptionError, match="need --dem"):
        landslip.detect(scene, tmp_path, min_slope=10)


def test_the_new_share_is_of_the_pixels_that_were_seen_before(tmp_path):
    after, before = np.zeros((40, 40), np.uint8), np.zeros((20, 15), np.uint8)
    after[0:4, 0:8] = after[8:12, 0:8] = after[16:20, 0:8] = after[24:28, 0:8] = 90
    after[32:36, 32:40] = 90  # beyond the earlier image
    before[4:6, 0:3] = before[8:10, 0] = 50
    before[8:10, 2:4] = before[12:14] = 255
    earlier = write_raster(tmp_path / "before.tif", before, UTM, metres(2), nodata=255)
    with closing(ProbabilityFile(write_raster(tmp_path / "after.tif", after))) as stored:
        landslides = Landslides.find(stored, Criteria(threshold=0.5, min_area=0), tile=(10, 6))
        fields = change_fields(landslides, stored, earlier, 50, 0, 2)
    np.testing.assert_equal(fields["new_fraction"], [1, 0.25, 0.5, np.nan, np.nan])
    totals = change_totals(fields["new_fraction"], landslides.areas, landslides.grid)
    assert list(totals.values()) == pytest.approx([2, 56, 1, 40, 2, 64], rel=1e-3)


@pytest.mark.parametrize("west", [179.998, -180.002])
@pytest.mark.parametrize(
    ("crs", "transform"),
    [("EPSG:32760", metres(1, 819_350, 8_118_000)), ("EPSG:4326", metres(1e-5, 179.999, -17))],
)
def test_old_scars_are_known_across_180_degrees(tmp_path, west, crs, transform):
    scars = np.full((400, 400), 90, np.uint8)
    earlier = write_raster(tmp_path / "b.tif", scars, "EPSG:4326", metres(1e-5, west, -16.9995))
    with closing(
        ProbabilityFile(write_raster(tmp_path / "a.tif", scars[:20, :200], crs, transform))
    ) as stored:
        landslides = Landslides.find(stored, Criteria(threshold=0.5, min_area=0))
        assert change_fields(landslides, stored, earlier, 50, 2, 1)["new_fraction"] == [0]


def test_vectorize_in_place_keeps_the_formats_and_the_latest_dem(tmp_path, scene, dem):
    landslip.detect(scene, tmp_path, dem=dem, min_slope=10, before=scene, format="csv")
    folder, other = tmp_path / "scene", shutil.copy(dem, tmp_path / "other.tif")
    assert landslip.vectorize(folder, folder, dem=other, overwrite=True)["old_count"]
    shutil.copy(scene, folder / "before.tif")  # not the probability that it was
    summary = landslip.vectorize(folder, folder, threshold=0.6, overwrite=True)
    assert summary["dem"] == str(other)
    assert "landslides.csv" in summary["files"]
    assert "old_count" not in summary


def test_an_earlier_image_on_another_grid_tells_new_from_old(tmp_path, scene, hillside):
    """Its top has the same scars, its bottom has none, and it reaches far to the west."""
    pixels = np.concatenate([texture(500, 1), hillside[0]], axis=2)
    pixels[:, 250:, 500:] = texture(500, 2)[:, 250:, :400]
    upright = write_raster(tmp_path / "upright.tif", pixels, UTM, metres(1, EAST - 500))
    with rasterio.open(upright) as file, WarpedVRT(file, crs="EPSG:4326", nodata=0) as warped:
        before = write_raster(
            tmp_path / "2019.tif", warped.read(), warped.crs, warped.transform, nodata=0
        )

    summary, polygons, fields = detected(scene, tmp_path / "out", before=before)
    _, south, _, north = (shapely.bounds(polygons) - NORTH + 250).T
    old, new = fields["new_fraction"][south > 0], fields["new_fraction"][north < 0]
    assert old.max() < 0.2
    assert new.min() > 0.95
    assert summary["new_area_m2"] == pytest.approx(fields["new_fraction"] @ fields["area_m2"])
    assert summary["new_count"] + summary["old_count"] == summary["count"]
    with rasterio.open(tmp_path / "out/scene/before.tif") as file:
        assert file.width < 500
    assert landslip.detect(scene, tmp_path / "out", before=before)["scenes"][0]["skipped"]
    again = landslip.vectorize(tmp_path / "out/scene", tmp_path / "again")
    assert again["new_area_m2"] == summary["new_area_m2"]


def test_an_earlier_image_is_read_as_the_scene_only_if_it_is_stored_alike(tmp_path, hillside):
    five = write_raster(
        tmp_path / "five.tif", hillside[0][[0, 2, 1, 0, 0]], photometric="minisblack"
    )
    rgb = write_raster(tmp_path / "rgb.tif", hillside[0])
    options = {"outputs": "polygons", "overwrite": True}
    for before in (five, rgb):
        assert (
            detected(five, tmp_path, bands=(4, 3, 2), before=before, **options)[0]["new_area_m2"]
            == 0
        )
    with pytest.raises(SceneError, match="--before-bands"):
        landslip.detect(rgb, tmp_path, before=five)
    assert (
        detected(rgb, tmp_path, before=five, before_bands=(4, 3, 2), **options)[0]["new_count"] == 0
    )


def test_an_earlier_image_of_other_ground_leaves_all_unknown(tmp_path, scene, hillside):
    far = write_raster(tmp_path / "far.tif", hillside[0], UTM, metres(1, EAST + 9000))
    summary, _, fields = detected(scene, tmp_path, before=far)
    assert np.isnan(fields["new_fraction"]).all()
    assert summary["unknown_count"] == summary["count"]
    assert "covers none" in summary["warnings"][0]


def test_adjoining_scenes_in_a_vrt_make_the_inventory_of_the_whole(tmp_path, scene, hillside):
    cut = int(np.median(np.nonzero(hillside[1])[1]))
    bands = dict.fromkeys((1, 2, 3), "")
    for left, right in ((0, cut), (cut, 400)):
        part = write_raster(
            tmp_path / f"{left}.tif", hillside[0][..., left:right], UTM, metres(1, EAST + left)
        )
        size = f'yOff="0" xSize="{right - left}" ySize="500"'
        for band in bands:
            bands[band] += (
                f"<SimpleSource><SourceFilename>{part}</SourceFilename><SourceBand>{band}</SourceBand>"
                f'<SrcRect xOff="0" {size}/><DstRect xOff="{left}" {size}/></SimpleSource>'
            )
    (tmp_path / "both.vrt").write_text(
        f'<VRTDataset rasterXSize="400" rasterYSize="500"><SRS>{UTM}</SRS>'
        f"<GeoTransform>{EAST},1,0,{NORTH},0,-1</GeoTransform>"
        + "".join(f'<VRTRasterBand dataType="Byte">{own}</VRTRasterBand>' for own in bands.values())
        + "</VRTDataset>"
    )
    _, joined, _ = detected(tmp_path / "both.vrt", tmp_path)
    assert shapely.equals_exact(joined, detected(scene, tmp_path)[1]).all()
    assert shapely.intersects(joined, shapely.box(EAST + cut, 0, EAST + cut, NORTH)).any()


def test_every_format_holds_the_same_landslides(tmp_path, scene, dem):
    _, polygons, fields = detected(scene, tmp_path, dem=dem, format="geojson,shp,CSV")
    folder = tmp_path / "scene"
    to_map = pyproj.Transformer.from_crs(4326, UTM, always_xy=True).transform

    features = json.loads((folder / "landslides.geojson").read_text())["features"]
    for feature, polygon, area in zip(features, polygons, fields["area_m2"], strict=True):
        shape = shapely.geometry.shape(feature["geometry"])
        assert shape.exterior.is_ccw
        assert (
            shapely.transform(shape, to_map, interleaved=False).hausdorff_distance(polygon) < 0.001
        )
        assert feature["properties"]["area_m2"] == pytest.approx(area)
    assert features[0]["properties"]["aspect_deg"] is None

    meta, _, geometry, columns = pyogrio.raw.read(folder / "landslides.shp")
    assert meta["crs"] == UTM
    assert shapely.equals(shapely.from_wkb(geometry), polygons).all()
    assert columns[list(meta["fields"]).index("elev_max_m")] == pytest.approx(
        fields["elevation_max_m"]
    )

    rows = list(csv.DictReader((folder / "landslides.csv").read_text().splitlines()))
    assert list(rows[0]) == [*fields, "longitude", "latitude"]
    assert rows[0]["aspect_deg"] == ""
    points = [
        shapely.Point(to_map(float(row["longitude"]), float(row["latitude"]))) for row in rows
    ]
    assert shapely.contains(polygons, points).all()


def test_no_landslide_gives_empty_files_of_every_format(tmp_path, dem):
    forest = write_raster(tmp_path / "forest.tif", texture(64, 0))
    options = {"dem": dem, "before": forest, "format": ["geojson", "shapefile", "csv"]}
    assert detected(forest, tmp_path, threshold=1, **options)[0]["count"] == 0
    for end in ("geojson", "shp", "csv"):
        assert pyogrio.read_info(tmp_path / f"forest/landslides.{end}")["features"] == 0


def test_geojson_is_cut_at_180_degrees_and_needs_a_crs(tmp_path):
    percent = np.full((20, 200), 90, np.uint8)
    fiji = write_raster(
        tmp_path / "p.tif", percent, "EPSG:32760", Affine(1, 0, 819_350, 0, -1, 8_118_000)
    )
    landslip.vectorize(fiji, tmp_path / "fiji", format="geojson")
    (shape,) = shapely.from_wkb(pyogrio.raw.read(tmp_path / "fiji/landslides.geojson")[2])
    assert len(shape.geoms) == 2
    plain = write_raster(tmp_path / "plain.tif", percent, **PLAIN)
    with pytest.raises(SceneError, match="GeoJSON"):
        landslip.vectorize(plain, tmp_path / "plain", format="geojson")
    assert (
        "landslides.prj"
        not in landslip.vectorize(plain, tmp_path / "plain", format="shp,csv")["files"]
    )


def test_an_edited_shapefile_is_kept_whole_and_stale_formats_go(tmp_path, scene):
    landslip.detect(scene, tmp_path, format="shp,csv", outputs="mask")
    with (tmp_path / "scene/landslides.dbf").open("ab") as file:
        file.write(b" ")
    landslip.detect(scene, tmp_path, outputs="mask", overwrite=True)
    kept = {f"landslides.edited-1.{end}" for end in ("shp", "shx", "dbf", "prj", "cpg")}
    assert {path.name for path in (tmp_path / "scene").iterdir()} == {
        "mask.tif",
        "summary.json",
        *kept,
    }


def test_the_geopackage_has_a_default_style(tmp_path, scene):
    landslip.detect(scene, tmp_path, before=scene, outputs="polygons")
    with closing(sqlite3.connect(tmp_path / "scene/landslides.gpkg")) as database:
        query = "SELECT f_table_name, styleQML FROM layer_styles WHERE useAsDefault LIMIT 1"
        ((layer, style),) = database.execute(query)
    assert layer == "landslides"
    assert [rule.get("label") for rule in ElementTree.fromstring(style).iter("rule")][:2] == [
        "New",
        "Old",
    ]
