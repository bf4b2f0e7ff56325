import re

import numpy as np
import pytest

import landslip
from landslip.errors import OutputError, SceneError
from tests.helpers import PLAIN, read_band, read_polygons, write_raster


def test_it_repeats_detect_from_the_tags_alone(tmp_path, hillside):
    path = write_raster(tmp_path / "a.png", hillside[0], **PLAIN)
    landslip.detect(path, tmp_path, threshold=0.3, min_area=9000, pixel_size=2)
    moved = (tmp_path / "a" / "probability.tif").rename(tmp_path / "p.tif")
    summary = landslip.vectorize(moved, tmp_path / "again")
    assert (summary["threshold"], summary["min_area_m2"]) == (0.3, 9000)
    first, second = (read_polygons(tmp_path / name / "landslides.gpkg") for name in ("a", "again"))
    assert len(first[0]) > 0
    np.testing.assert_equal(first, second)
    np.testing.assert_equal(*(read_band(tmp_path / name / "mask.tif") for name in ("a", "again")))
    assert str(tmp_path).encode() not in moved.read_bytes()


def test_in_place_it_needs_overwrite_and_keeps_the_probability(tmp_path, scene):
    before = landslip.detect(scene, tmp_path)["area_m2"]
    folder = tmp_path / "scene"
    probability = (folder / "probability.tif").read_bytes()
    with pytest.raises(OutputError, match="--overwrite"):
        landslip.vectorize(folder, folder, threshold=0.1)
    after = landslip.vectorize(folder, folder, threshold=0.1, overwrite=True)["area_m2"]
    assert after > before
    assert (folder / "probability.tif").read_bytes() == probability
    assert f"{after:,.0f} m²" in (folder / "report.html").read_text(encoding="utf-8")


def test_its_report_needs_only_the_stored_result(tmp_path, scene):
    def page(folder):
        text = (tmp_path / folder / "report.html").read_text(encoding="utf-8")
        return re.findall(r'<img id="picture".*|<img id="heat".*|<script id="data".*', text), text

    landslip.detect(scene, tmp_path)
    landslip.vectorize(tmp_path / "scene", tmp_path / "again")
    assert page("again") == page("scene")
    scene.unlink()
    count = landslip.vectorize(tmp_path / "scene", tmp_path / "without")["count"]
    layers, text = page("without")
    assert len(layers) == 3
    assert layers == page("scene")[0]
    assert text.count('<img alt="Landslide') == count > 0


@pytest.mark.parametrize("values", [np.uint8([[49, 50, 255]]), np.float32([[0.4, 0.7, np.nan]])])
def test_another_tools_probability(tmp_path, values):
    path = write_raster(tmp_path / "p.tif", values, nodata=values[0, 2])
    landslip.vectorize(path, tmp_path / "out")
    assert read_band(tmp_path / "out" / "mask.tif").tolist() == [[0, 1, 255]]
    assert "Landslides in p" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_what_is_not_a_probability_is_refused(tmp_path, scene):
    landslip.detect(scene, tmp_path)
    bytes_to_255 = write_raster(tmp_path / "p.tif", np.uint8([[0, 200]]))
    for path in (scene, tmp_path / "scene" / "mask.tif", bytes_to_255):
        with pytest.raises(SceneError, match="not a probability"):
            landslip.vectorize(path, tmp_path / "out")
