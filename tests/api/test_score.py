import json

import numpy as np
import pytest

import landslip
from landslip.errors import DatasetError, OptionError, OutputError
from tests.helpers import PLAIN, pixel_box, read_band, write_dataset, write_polygons, write_raster


def rectangle(top, left, bottom, right):
    mask = np.zeros((40, 50), np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


@pytest.fixture
def files(tmp_path):
    boxes = {"predicted": (10, 10, 20, 30), "true": (10, 15, 20, 40)}
    for name, box in boxes.items():
        write_raster(tmp_path / f"{name}.tif", rectangle(*box))
        write_polygons(tmp_path / f"{name}.gpkg", [pixel_box(*box)])
    return tmp_path


@pytest.mark.parametrize("kinds", [("tif", "tif"), ("tif", "gpkg"), ("gpkg", "tif")])
def test_rasters_and_polygons_score_alike(files, kinds):
    scores = landslip.score(files / f"predicted.{kinds[0]}", files / f"true.{kinds[1]}")
    assert scores["pixels"] == {"tp": 150, "fp": 50, "fn": 100, "tn": 1700}
    assert scores["objects"] == {"found": 1, "missed": 0, "false": 0, "split": 0, "merged": 0}


def test_polygons_against_polygons(files):
    scores = landslip.score(files / "predicted.gpkg", files / "true.gpkg")
    assert scores["landslide"]["iou"] == pytest.approx(0.5, abs=0.02)


def test_only_the_area_of_interest_is_scored(files):
    aoi = write_polygons(files / "aoi.gpkg", [pixel_box(0, 0, 40, 20)])
    scores = landslip.score(files / "predicted.tif", files / "true.tif", aoi=aoi)
    assert scores["pixels"] == {"tp": 50, "fp": 50, "fn": 0, "tn": 700}


def test_a_probability_is_thresholded(files):
    path = write_raster(files / "p.tif", rectangle(10, 15, 20, 40) * np.float32(0.4) + 0.2)
    assert landslip.score(path, files / "true.tif", threshold=0.5)["landslide"]["iou"] == 1
    aoi = write_polygons(files / "aoi.gpkg", [pixel_box(0, 0, 40, 20)])
    scores = landslip.score(path, files / "true.tif", threshold=0.1, aoi=aoi)
    assert scores["pixels"] == {"tp": 50, "fp": 750, "fn": 0, "tn": 0}


def test_folders_pair_by_name_and_an_odd_file_is_an_error(tmp_path):
    for number in (1, 2):
        mask = rectangle(0, 0, number, 10)
        write_raster(tmp_path / "a" / f"pred_{number}.png", mask, **PLAIN)
        write_raster(tmp_path / "b" / f"mask_{number}.png", mask * 255, **PLAIN)
    assert landslip.score(tmp_path / "a", tmp_path / "b")["pixels"]["tp"] == 30
    (tmp_path / "a" / "pred_2.png").unlink()
    with pytest.raises(DatasetError, match="mask_2"):
        landslip.score(tmp_path / "a", tmp_path / "b")


def test_evaluate_is_detect_and_then_score(tmp_path):
    for group, seed in (("east", 0), ("west", 5)):
        images = write_dataset(tmp_path / "data" / group, 3, seed=seed) / "images"
        landslip.detect(images, tmp_path / "out" / group, pixel_size=1)
    evaluated = landslip.evaluate(tmp_path / "data")
    assert list(evaluated["groups"]) == ["east", "west"]
    assert evaluated["pixels"]["tp"] > 0
    assert evaluated == landslip.score(tmp_path / "out", tmp_path / "data")
    east = landslip.score(tmp_path / "out" / "east", tmp_path / "data" / "east" / "masks")
    assert east == evaluated["groups"]["east"] | {"match_iou": 0.5}


def test_each_file_of_a_result_scores_the_same(tmp_path, scene, hillside):
    landslip.detect(scene, tmp_path / "out")
    truth = write_raster(tmp_path / "truth.tif", hillside[1].astype(np.uint8))
    expected = landslip.evaluate(scene, labels=truth)
    for name in ("", "mask.tif", "probability.tif", "landslides.gpkg"):
        without_curve = {"curve": None} if name.endswith("gpkg") else {}
        assert landslip.score(tmp_path / "out" / "scene" / name, truth) == expected | without_curve


@pytest.mark.slow
def test_the_bundled_model_on_the_real_validation_images(shared):
    groups = landslip.evaluate(shared / "landslides" / "val")["groups"]
    labelled = ["bijie", "jiuzhaigou", "sentinel2", "sichuan"]
    assert np.mean([groups[name]["landslide"]["iou"] for name in labelled]) >= 0.42
    assert groups["slide-free"]["accuracy"] > 0.989  # as in docs/model.md


def test_groups_that_share_stems_pair_through_their_scenes(tmp_path):
    groups = [write_dataset(tmp_path / "data" / name, 1, seed=ord(name)) for name in "ab"]
    landslip.detect([group / "images" for group in groups], tmp_path / "out", pixel_size=1)
    assert landslip.score(tmp_path / "out", tmp_path / "data") == landslip.evaluate(
        tmp_path / "data"
    )


def test_the_references_value_to_ignore_is_landslide_in_a_prediction_of_0_and_255(files):
    path = write_raster(files / "p.tif", rectangle(10, 10, 20, 30) * 255)
    assert landslip.score(path, files / "true.tif", ignore_value=255)["pixels"]["fp"] == 50


def test_what_would_score_falsely_is_refused(files):
    true, predicted = files / "true.tif", files / "predicted.tif"
    only_landslide = write_raster(files / "a.tif", np.where(rectangle(0, 0, 9, 9), 1, np.nan))
    weak = write_raster(files / "b.tif", rectangle(0, 0, 9, 9) * np.linspace(0.29, 0.3, 50))
    for arguments, options, message in [
        ((predicted, true), {"landslide_value": 255}, "No mask has"),
        ((predicted, true), {"threshold": 0.5}, "not a probability"),
        ((predicted, only_landslide), {}, "no background"),
        ((weak, true), {}, "--threshold"),
    ]:
        with pytest.raises(landslip.LandslipError, match=message):
            landslip.score(*arguments, **options)


def test_the_map_shows_hits_misses_and_false_alarms_and_replaces_nothing(files):
    pair, out = (files / "predicted.tif", files / "true.gpkg"), files / "scores"
    aoi = write_polygons(files / "aoi.gpkg", [pixel_box(0, 0, 30, 50)])
    scores = landslip.score(*pair, aoi=aoi, output=out, match_iou=0.6)
    outcomes = read_band(out / "predicted.agreement.tif")
    assert outcomes[[0, 15, 15, 15, 35], [0, 20, 35, 12, 0]].tolist() == [0, 1, 2, 3, 255]
    assert (scores["objects"]["found"], scores["area"]["error"]) == (0, pytest.approx(-0.2))
    assert json.loads((out / "scores.json").read_text())["pixels"] == scores["pixels"]
    assert len(list(out.iterdir())) == 3
    with pytest.raises(OutputError, match="--overwrite"):
        landslip.score(*pair, output=out)
    with pytest.raises(OptionError, match="--match-iou"):
        landslip.score(*pair, match_iou=50)


def test_evaluate_writes_a_map_for_each_image_and_the_curve(tmp_path):
    for group in ("east", "<west>"):
        write_dataset(tmp_path / "data" / group, 1)
    scores = landslip.evaluate(tmp_path / "data", output=tmp_path / "out")
    assert len(list(tmp_path.glob("out/*_image_0.agreement.tif"))) == 2
    assert scores["curve"]["best_iou"] >= scores["landslide"]["iou"] - 0.01
    page = (tmp_path / "out/scores.html").read_text(encoding="utf-8")
    assert "<polyline" in page
    assert "<west>" not in page
