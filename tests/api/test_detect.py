import json

import numpy as np
import pyogrio
import pytest
import rasterio
from rasterio.features import rasterize

import landslip
from landslip.errors import OptionError, SceneError
from tests.helpers import METRE, PLAIN, UTM, iou, mask_of, read_band, read_polygons, write_raster

FIELDS = ["id", "area_m2", "perimeter_m", "length_m", "width_m", "confidence", "truncated"]
FIELDS += ["status", "scene", "first_seen"]


def test_all_five_outputs_show_the_same_landslides(tmp_path, scene, hillside):
    result = landslip.detect(scene, tmp_path / "out")
    folder = tmp_path / "out" / "scene"
    assert sorted(path.name for path in (tmp_path / "out").rglob("*")) == [
        "landslides.gpkg",
        "mask.tif",
        "probability.tif",
        "report.html",
        "scene",
        "summary.json",
    ]
    for name in ("probability.tif", "mask.tif"):
        with rasterio.open(folder / name) as file:
            assert (file.shape, file.transform, file.crs) == ((500, 400), METRE, UTM)
            assert (file.dtypes, file.nodata) == (("uint8",), 255)
            assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
            assert name != "mask.tif" or file.colormap(1)[1][:3] != file.colormap(1)[0][:3]
    mask = read_band(folder / "mask.tif")
    assert iou(mask, hillside[1]) > 0.7

    polygons, fields = read_polygons(folder / "landslides.gpkg")
    assert list(fields) == FIELDS
    assert pyogrio.read_info(folder / "landslides.gpkg", "landslides")["crs"] == UTM
    np.testing.assert_array_equal(rasterize(polygons, mask.shape, transform=METRE), mask)

    summary = json.loads((folder / "summary.json").read_text())
    assert result["scenes"] == [summary | {"folder": str(folder), "skipped": False}]
    assert summary["count"] == result["count"] == len(polygons)
    assert summary["area_m2"] == pytest.approx(fields["area_m2"].sum())
    assert summary["mapped_area_m2"] == pytest.approx(200_000, rel=1e-4)
    assert (
        read_band(folder / "probability.tif")[mask == 1].min() >= 100 * summary["threshold"] - 1e-9
    )


def test_the_real_engine_gives_the_same_bits_for_any_block_and_workers(tmp_path, scene):
    rasters = []
    for block, workers in [(2048, 1), (100, 2), (300, 3)]:
        folder = tmp_path / str(block)
        landslip.detect(scene, folder, window=128, block=block, workers=workers, device="cpu")
        rasters.append(read_band(folder / "scene" / "probability.tif"))
    np.testing.assert_array_equal(rasters[1:], [rasters[0]] * 2)


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (33, 2), (31, 400)])
def test_tiny_scenes_are_covered(tmp_path, hillside, shape):
    path = write_raster(tmp_path / "a.tif", hillside[0][:, : shape[0], : shape[1]])
    mask = mask_of(path)
    assert mask.shape == shape
    assert mask.max() <= 1


def test_no_landslide_is_an_empty_layer_with_its_fields(tmp_path, scene):
    assert landslip.detect(scene, tmp_path / "out", min_area=1e9)["count"] == 0
    polygons, fields = read_polygons(tmp_path / "out" / "scene" / "landslides.gpkg")
    assert (len(polygons), list(fields)) == (0, FIELDS)


@pytest.mark.parametrize("outputs", ["probability", "mask", "polygons", "report"])
def test_each_output_alone(tmp_path, scene, outputs):
    (summary,) = landslip.detect(scene, tmp_path, outputs=[outputs])["scenes"]
    assert len(summary["files"]) == 1
    assert {path.name for path in (tmp_path / "scene").iterdir()} == {
        *summary["files"],
        "summary.json",
    }
    assert summary["count"] > 0


def test_a_plain_image_works_in_pixels_and_says_so(tmp_path, hillside):
    path = write_raster(tmp_path / "a.png", hillside[0], **PLAIN)
    (summary,) = landslip.detect(path, tmp_path / "out")["scenes"]
    assert summary["area_m2"] is summary["working_pixel_size_m"] is None
    assert "--pixel-size" in summary["warnings"][0]
    with pytest.raises(SceneError, match="--min-area needs"):
        landslip.detect(path, tmp_path / "other", min_area=5)
    (sized,) = landslip.detect(path, tmp_path / "sized", pixel_size=2)["scenes"]
    assert sized["area_m2"] == 4 * sized["landslide_pixels"]


@pytest.mark.parametrize(
    "option",
    [
        {"threshold": 50},
        {"threshold": float("nan")},
        {"min_area": -1},
        {"outputs": "masks"},
        {"pixel_size": 0},
        {"range": (9, 1)},
        {"window": 100},
        {"window": 64, "stride": 65},
        {"workers": 0},
        {"device": "tpu"},
    ],
    ids=str,
)
def test_an_impossible_option_is_refused_before_anything_is_written(tmp_path, scene, option):
    with pytest.raises(OptionError, match=next(iter(option)).replace("_", ".")):
        landslip.detect(scene, tmp_path / "out", **option)
    assert not (tmp_path / "out").exists()


def test_the_demo_finds_what_it_drew_and_is_marked_as_synthetic(tmp_path):
    (summary,) = landslip.demo(tmp_path)["scenes"]
    assert 30 <= summary["count"] <= 55
    assert "synthetic" in summary["warnings"][0]
    assert "This scene is synthetic" in (tmp_path / "synthetic" / "report.html").read_text()
    assert landslip.demo(tmp_path)["scenes"][0]["skipped"]
