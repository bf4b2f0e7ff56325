import numpy as np
import pytest
from PIL import Image

import landslip
from landslip.detection.scale import steadiest_shape
from landslip.imagery.scene import open_scene
from tests.helpers import PLAIN, ArrayProbability, texture, write_raster


@pytest.mark.parametrize(("steady", "side"), [((512, 256), 512), ((128, 64), 128), ((), 512)])
def test_the_finer_of_two_scales_that_agree_is_taken(tmp_path, steady, side):
    scene = open_scene(write_raster(tmp_path / "plain.tif", texture(512, 0), **PLAIN))

    def predict(shape, places):
        percent = np.zeros(scene.grid.shape, np.uint8)
        top = 0 if shape[0] in steady else shape[0] - 50
        percent[top : top + 40, :100] = 90
        return ArrayProbability(percent)

    assert steadiest_shape(scene, predict) == (side, side)


def test_the_trial_goes_where_there_is_data(tmp_path):
    pixels = np.zeros((3, 16, 8 * 2048), np.uint8)
    pixels[..., 2048:4096] = 90
    asked = []

    def predict(shape, places):
        asked.extend(places)
        return ArrayProbability(pixels[0])

    steadiest_shape(
        open_scene(write_raster(tmp_path / "a.tif", pixels, nodata=0, **PLAIN)), predict
    )
    assert {box.left for box in asked} == {2048}


def test_a_fine_photograph_with_no_pixel_size_is_mapped_well(tmp_path, shared):
    images = sorted((shared / "landslides/val/sichuan/images").iterdir())
    (tmp_path / "images").mkdir()
    (tmp_path / "masks").symlink_to(shared / "landslides/val/sichuan/masks")
    for image in images:
        Image.open(image).save(tmp_path / "images" / f"{image.stem}.tif")
    assert landslip.evaluate(tmp_path)["landslide"]["iou"] > 0.53
