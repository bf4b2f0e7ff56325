"""The drawn valley, and the day's job on it."""

import numpy as np
import rasterio

import landslip
from landslip.imagery.demo.files import draw_valley, write_demo
from landslip.imagery.synthetic import SYNTHETIC_TAG
from tests.helpers import iou, read_band, read_polygons, texture, write_raster


def test_the_model_finds_most_scars_and_some_hit_roads_and_houses(tmp_path):
    files = write_demo(tmp_path)
    (summary,) = landslip.detect(files.scene, tmp_path, dem=files.dem)["scenes"]
    result = tmp_path / "synthetic"
    assert "synthetic" in summary["warnings"][0]
    assert 30 <= summary["count"] <= 55
    assert 0.005 < summary["coverage"]["cloud"] < 0.05
    assert iou(read_band(result / "mask.tif"), draw_valley().scars) > 0.75
    assert 25 < np.median(read_polygons(result / "landslides.gpkg")[1]["slope_deg"]) < 45

    impact = landslip.impact(result, assets=[files.roads, files.buildings], zones=files.districts)
    roads, buildings = impact["assets"].values()
    assert roads["hit"] >= 2
    assert roads["unknown"] == 1
    assert 0 < buildings["hit"] < buildings["features"] / 4
    assert sum(zone["count"] for zone in impact["zones"]) == summary["count"]


def test_only_a_missing_file_is_written_and_it_comes_out_the_same(tmp_path):
    files = write_demo(tmp_path)
    scene = files.scene.read_bytes()
    files.scene.unlink()
    files.roads.write_text("mine")
    write_demo(tmp_path)
    assert files.scene.read_bytes() == scene
    assert files.roads.read_text() == "mine"
    assert sorted(tmp_path.iterdir()) == sorted(files)


def test_an_earlier_releases_scene_is_drawn_again_but_not_a_users_own(tmp_path):
    scene = write_raster(tmp_path / "synthetic.tif", texture(64, 0))
    assert read_band(write_demo(tmp_path).scene).shape == (64, 64)
    with rasterio.open(scene, "r+") as file:
        file.update_tags(**{SYNTHETIC_TAG: "yes"})
    assert read_band(write_demo(tmp_path).scene).shape == (1100, 1500)
