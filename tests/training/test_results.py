"""Training on a result's checked ground, and on several scenes under one file of labels."""

import json

import numpy as np
import pytest
import shapely
from rasterio.features import shapes

import landslip
from landslip.datasets.folders import DatasetSettings
from landslip.datasets.scenes import scene_examples
from landslip.errors import DatasetError, OptionError
from landslip.imagery.bands import COLOUR
from landslip.imagery.synthetic import draw_hillside
from landslip.inventory.result import open_result
from landslip.training.data.checked import checked_examples
from landslip.training.data.samples import Sample
from tests.gis import Gis
from tests.helpers import (
    EAST,
    METRE,
    UTM,
    by_id,
    metres,
    pixel_box,
    texture,
    warped,
    write_polygons,
    write_raster,
)


@pytest.fixture
def scenes(tmp_path):
    """Two halves of a hillside in two zones, a forest farther east, and the scars' outlines."""
    pixels, scars = draw_hillside((512, 768), seed=2)
    folder = tmp_path / "scenes"
    write_raster(folder / "west.tif", pixels[..., :384])
    east = write_raster(tmp_path / "east.tif", pixels[..., 384:], UTM, metres(1, EAST + 384))
    warped(folder / "east.tif", east, "EPSG:32649")
    write_raster(folder / "forest.tif", texture(128, 0), UTM, metres(1, EAST + 900))
    outlines = [
        shapely.geometry.shape(own) for own, _ in shapes(np.uint8(scars), scars, transform=METRE)
    ]
    return folder, write_polygons(tmp_path / "labels.gpkg", outlines), scars


def counted(examples):
    """For each scene, its labelled pixels and its landslide pixels."""
    samples = (Sample(example, COLOUR, lambda grid: grid.shape, None) for example in examples)
    return {own.example.source.name: (own.known, own.landslide) for own in samples}


def test_one_file_labels_scenes_in_any_crs(scenes, tmp_path):
    folder, labels, scars = scenes
    assert counted(scene_examples([folder], labels, DatasetSettings())) == {
        "west": (512 * 384, scars[:, :384].sum()),
        "east": pytest.approx((512 * 384, scars[:, 384:].sum()), rel=0.01),
        "forest": (128 * 128, 0),
    }
    aoi = write_polygons(tmp_path / "checked.gpkg", [pixel_box(0, 0, 100, 300)])
    assert list(counted(scene_examples([folder], labels, DatasetSettings(aoi=aoi)))) == ["west"]
    with pytest.raises(DatasetError, match="wholly outside"):
        scene_examples([folder / "forest.tif"], labels, DatasetSettings())

    paths = [folder / "west.tif", folder / "east.tif"]
    landslip.train(paths, tmp_path / "run", labels=labels, all_checked=True, steps=2, batch=2)
    assert landslip.inspect(tmp_path / "run/model.landslip")["training"]["images"] == {"": 2}


def test_a_result_teaches_its_checked_ground_as_it_was_corrected(scenes, tmp_path):
    landslip.detect(scenes[0], tmp_path, merge=True)
    result = tmp_path / "merged"
    with pytest.raises(OptionError, match="no checked ground"):
        landslip.train(result, tmp_path / "run")
    ground, drawn = pixel_box(0, 0, 512, 600), pixel_box(2, 2, 22, 32)
    rows = by_id(result)
    with Gis(result) as gis:
        gis.draw(ground, "checked")
        gis.draw(drawn)
        gis.delete(min(rows, key=lambda id: rows[id]["shape"].centroid.x))
    landslip.update(result)
    with open_result(result) as opened:
        known, landslide = np.sum(
            list(counted(checked_examples(opened, tmp_path)).values()), axis=0
        )
    expected = sum((row["shape"] & ground).area for row in by_id(result).values())
    assert (known, landslide) == pytest.approx((ground.area, expected), rel=0.01)

    trained = landslip.train(result, tmp_path / "run", steps=2, batch=2)
    before = by_id(result)
    summary = landslip.update(result, model=trained["model"])
    assert shapely.from_wkt(summary["model"]["trained_on"]).area > 0.5 * ground.area
    decided = [id for id, row in before.items() if row["status"] != "unchecked"]
    assert [by_id(result)[id]["shape"] for id in decided] == [before[id]["shape"] for id in decided]
    assert json.loads((result / "summary.json").read_text())["model"]["file"] == trained["model"]
