"""The drawn valley, and the day's job on it."""

import numpy as np

import landslip
from landslip.imagery.demo.files import draw_valley, write_demo
from tests.helpers import iou, read_band, read_polygons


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
