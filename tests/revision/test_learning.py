"""`update --learn`, on ground where the bundled model takes bare fields for scars."""

import numpy as np
import pytest
import shapely
from rasterio.features import shapes

import landslip
from landslip.errors import OptionError
from landslip.imagery.box import Box
from landslip.imagery.synthetic import draw_hillside
from landslip.inventory.result import open_result
from landslip.model.file import load_model
from landslip.revision.learning import preview
from tests.helpers import METRE, iou, pixel_box, read_band, write_polygons, write_raster


@pytest.fixture
def taught(tmp_path):
    """A result whose western half is corrected, and the truth."""
    pixels, scars = draw_hillside((768, 1152), seed=4)
    other, fields = (np.swapaxes(own, -1, -2) for own in draw_hillside((1152, 768), seed=9))
    fields &= ~scars
    pixels = np.where(fields, np.uint8(other * np.array([1, 0.8, 0.6])[:, None, None]), pixels)
    landslip.detect(write_raster(tmp_path / "scene.tif", pixels), tmp_path)
    outlines = [
        shapely.geometry.shape(own) for own, _ in shapes(np.uint8(scars), scars, transform=METRE)
    ]
    files = {"edits": outlines, "checked": [pixel_box(0, 0, 768, 576)]}
    landslip.update(
        tmp_path / "scene",
        **{n: write_polygons(tmp_path / f"{n}.gpkg", own) for n, own in files.items()},
    )
    return tmp_path / "scene", scars


def test_it_redraws_only_the_unchecked_ground_with_a_model_that_detect_takes(taught, tmp_path):
    result, scars = taught
    before = read_band(result / "mask.tif")
    summary = landslip.update(result, learn=True)
    after = read_band(result / "mask.tif")
    assert summary["learnt"]["iou_after"] > summary["learnt"]["iou_before"]
    np.testing.assert_array_equal(after[:, :576], before[:, :576])
    assert iou(after[:, 576:], scars[:, 576:]) > iou(before[:, 576:], scars[:, 576:]) + 0.1

    assert summary["model"]["file"] == str(result / "model.landslip")
    landslip.detect(tmp_path / "scene.tif", tmp_path / "again", model=summary["model"]["file"])
    probability = read_band(result / "probability.tif")
    np.testing.assert_array_equal(read_band(tmp_path / "again/scene/probability.tif"), probability)
    with open_result(result) as opened:
        part = preview(opened, load_model(summary["model"]["file"]), Box(100, 700, 400, 1100), 1)
    np.testing.assert_array_equal(part, probability[100:400, 700:1100])

    assert landslip.update(result, learn=True)["learnt"] == summary["learnt"]
    for _ in range(2):
        landslip.update(result, undo=True)
    np.testing.assert_array_equal(read_band(result / "mask.tif"), before)
    assert not (result / "model.landslip").exists()


def test_with_nothing_to_learn_from_it_says_what_to_do(result):
    with pytest.raises(OptionError, match=r"[Cc]heck"):
        landslip.update(result, learn=True)
