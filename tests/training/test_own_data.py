"""Training as users do it: on a corrected scene, on other bands, and on several processes."""

import numpy as np
import pytest
import torch
from rasterio.features import shapes
from shapely.geometry import shape

import landslip
from landslip import networks
from landslip.errors import DatasetError, OptionError, SceneError
from landslip.imagery.synthetic import draw_hillside
from landslip.model.convert import load_network
from landslip.model.file import load_model
from landslip.training.optim.optimisers import early_layers
from landslip.training.start import carry_over
from tests.helpers import (
    METRE,
    PLAIN,
    iou,
    mask_of,
    pixel_box,
    read_band,
    write_dataset,
    write_landslide4sense,
    write_polygons,
    write_raster,
)

QUICK = {"batch": 4, "device": "cpu"}
TILES = {"tile": 64, "other_tiles": []}


def test_the_loop_through_a_gis(tmp_path):
    """Here the dark patches are the landslides, and the pale ones are not."""
    pixels, pale = draw_hillside((512, 512), 3)
    dark = pale.T & ~pale
    pixels[:, dark] = np.uint8([[20], [30], [90]]) + pixels[:, dark] // 8
    scene = write_raster(tmp_path / "scene.tif", pixels)
    outlines = [shape(outline) for outline, _ in shapes(np.uint8(dark), dark, transform=METRE)]
    fixed = write_polygons(tmp_path / "fixed.gpkg", outlines)
    checked = write_polygons(tmp_path / "checked.gpkg", [pixel_box(0, 0, 512, 300)])
    changes = TILES | {"learning_rate": 3e-3}
    trained = landslip.train(
        scene, tmp_path / "run", labels=fixed, aoi=checked, steps=80, set=changes, **QUICK
    )
    before, after = (
        iou(mask_of(scene, model=model)[:, 300:], dark[:, 300:])
        for model in (None, trained["model"])
    )
    assert before < 0.2
    assert after > 0.7
    names = {path.name for path in (tmp_path / "run").iterdir()}
    assert names == {"model.landslip", "history.csv", "report.html", "run.json"}
    page = (tmp_path / "run" / "report.html").read_text()
    assert page.count("data:image/svg") == 3


@pytest.mark.slow
def test_all_of_landslide4senses_bands_and_its_own_split(tmp_path):
    for part, count in {"TrainData": 3, "ValidData": 2, "TestData": 1}.items():
        write_landslide4sense(tmp_path / "data" / part, count, seed=10 * count)
    options = {"steps": 2, "set": TILES | {"bands": "all"}} | QUICK
    model = landslip.train(tmp_path / "data", tmp_path / "run", **options)["model"]
    card = load_model(model).card
    assert (card.bands[1:4], card.bands[-2:]) == (("blue", "green", "red"), ("slope", "elevation"))
    assert card.ranges["elevation"] == pytest.approx((0.8, 3.2))
    assert (card.training["images"], card.training["validation_images"]) == ({"TrainData": 3}, 2)
    assert landslip.evaluate(tmp_path / "data" / "TestData", model=model)["landslide"]["iou"] > 0.3

    stack = np.ones((14, 64, 64), np.float32)
    stack[-1] = 2500  # metres, where the model knows another unit
    scene = write_raster(tmp_path / "scene.tif", stack, set={"descriptions": card.bands})
    with pytest.raises(SceneError, match="near 2500 in elevation"):
        landslip.detect(scene, tmp_path / "out", model=model)


@pytest.mark.slow
def test_a_model_remembers_the_bands_that_were_picked_by_number(tmp_path, hillside):
    pixels, scars = hillside
    scene = write_raster(tmp_path / "bgrn.tif", np.uint16(pixels[[2, 1, 0, 1]]) * 16)
    labels = write_raster(tmp_path / "labels.tif", np.uint8(scars))
    options = {"labels": labels, "bands": (3, 2, 1), "steps": 1, "set": TILES} | QUICK
    model = landslip.train(scene, tmp_path / "run", **options)["model"]
    assert landslip.inspect(scene, model=model)["bands"] == (3, 2, 1)
    assert landslip.inspect(write_raster(tmp_path / "rgb.tif", pixels), model=model)["bands"] == (
        1,
        2,
        3,
    )


def test_labels_that_are_also_the_area_of_interest_are_refused(tmp_path, scene):
    labels = write_polygons(tmp_path / "fixed.gpkg", [pixel_box(9, 9, 300, 300)])
    with pytest.raises(DatasetError, match="All is landslide"):
        landslip.train(scene, tmp_path / "run", labels=labels, aoi=labels, steps=1)


def test_added_bands_change_no_answer_and_lost_ones_are_made_up_for():
    card = load_model().card
    colour, image = load_network(load_model()), torch.rand(1, 4, 64, 64)

    def carried(*bands):
        network = networks.build(card.network, len(bands), **card.network_settings).eval()
        carry_over(colour, ("red", "green", "blue"), network, bands)
        return network

    wider = carried("blue", "green", "red", "nir")(image)
    torch.testing.assert_close(wider, colour(image[:, [2, 1, 0]]), atol=1e-3, rtol=1e-3)
    grey = carried("pan")(image[:, :1])
    torch.testing.assert_close(grey, colour(image[:, [0, 0, 0]]), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["mobilenetv4-fpn", "lights-b0", "van-uperattn-b0"])
def test_only_the_first_layers_freeze(name):
    network = networks.build(name)
    sizes = [
        sum(
            p.numel() for layer in early_layers(network, 3, stride) for p in layer.parameters(False)
        )
        for stride in (0, 4, 8)
    ]
    assert 0 == sizes[0] < sizes[1] < sizes[2] < networks.parameter_count(network.encoder) / 4


@pytest.mark.slow
def test_two_processes_train_one_model_and_the_same_one_each_time(tmp_path):
    data = write_dataset(tmp_path / "data", 5, side=96)
    options = {"network": "mobilenetv4-fpn", "pretrained": False, "steps": 30, "devices": 2}
    options |= QUICK | {
        "set": TILES | {"learning_rate": 5e-3, "averaging": 0, "validate_every": 15}
    }

    def interrupt(stage, done, total):
        if stage == "Training" and done > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        landslip.train(data, tmp_path / "broken", progress=interrupt, **options)
    steps = []
    options["progress"] = lambda stage, done, total: stage == "Training" and steps.append(done)
    runs = [landslip.train(data, tmp_path / n, resume=True, **options) for n in ("broken", "whole")]
    assert len(steps) == 15 + 30
    assert load_model(runs[0]["model"]).weights() == load_model(runs[1]["model"]).weights()
    assert runs[0]["validation_iou"] > 0.5


@pytest.mark.slow
def test_a_student_learns_from_its_teacher_and_inherits_its_terms(tmp_path):
    data = write_dataset(tmp_path / "data", 5, side=96)
    val = write_dataset(tmp_path / "val", 5, side=96, seed=20)
    for mask in tmp_path.glob("*/masks/*"):  # labels that would teach the opposite
        write_raster(mask, 255 - read_band(mask), **PLAIN)
    changes = {"teachers": ["bundled"], "teaching": 1, "learning_rate": 5e-3, "averaging": 0}
    options = {"network": "mobilenetv4-fpn", "pretrained": False, "steps": 60, "val": val}
    trained = landslip.train(
        data,
        tmp_path / "run",
        set=TILES | changes | {"threshold": 0.5, "augment": []},
        **options,
        **QUICK,
    )
    true = write_dataset(tmp_path / "true", 3, side=96, seed=50)
    assert landslip.evaluate(true, model=trained["model"])["landslide"]["iou"] > 0.3
    assert "image_0.png, from row 0" in (tmp_path / "run" / "report.html").read_text()
    card, teacher = load_model(trained["model"]).card, load_model().card
    assert (card.terms, card.pixel_size) == (teacher.terms, teacher.pixel_size)
    with pytest.raises(OptionError, match="same bands"):
        landslip.train(data, tmp_path / "other", bands=[1], set=TILES | changes, **options, **QUICK)
