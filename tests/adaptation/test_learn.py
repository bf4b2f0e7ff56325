import json
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import shapely
from affine import Affine
from rasterio.features import shapes
from scipy import ndimage
from threadpoolctl import threadpool_limits

import landslip
from landslip.adaptation import fitting, learn
from landslip.datasets.ground import Ground
from landslip.detection.openvino_engine import OpenVinoEngine
from landslip.detection.torch_engine import TorchEngine
from landslip.errors import OptionError
from landslip.imagery.scene import open_scene
from landslip.model.convert import load_network
from landslip.model.file import load_model
from tests.helpers import EAST, NORTH, PLAIN, iou, mask_of, pixel_box, write_polygons, write_raster

NONE = np.array([], object)


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(fitting, "STEPS", 30)
    monkeypatch.setattr(fitting, "AVERAGED", 10)


def rest_iou(region, file, **options):
    return iou(mask_of(file, **options)[region.CHECKED :], region.truth[region.CHECKED :])


def answer(model, pixels):
    return OpenVinoEngine(model, None, 1, "fp32")(pixels[None])[0]


def test_checked_ground_mends_the_rest(learnt, region, file):
    said, model = learnt
    before, after = rest_iou(region, file, threshold=0.3), rest_iou(region, file, model=model.path)
    assert before < 0.65
    assert after > 0.85
    assert (said["helped"], said["reason"]) == (True, None)
    assert said["iou_before"] == pytest.approx(
        iou(mask_of(file, threshold=0.3)[:500], region.truth[:500]), abs=0.02
    )
    assert said["iou_after"] == pytest.approx(after, abs=0.1)
    assert said["threshold"] == model.card.threshold == 0.3
    assert said["learnt_from"]["checked_pixels"] == pytest.approx(500 * 760, rel=0.01)
    assert json.loads(json.dumps(said)) == said


@pytest.mark.slow
def test_pytorch_and_onnx_see_what_was_learnt(learnt, region, tmp_path):
    model, pixels = learnt[1], region.pixels[:, :256, :384].copy()
    graph = answer(model, pixels)
    weights = TorchEngine(load_network(model), model.card, "cpu", "fp32")(pixels[None])[0]
    assert np.abs(graph - answer(load_model(), pixels)).max() > 0.5
    assert np.abs(graph - weights).max() < 0.02
    landslip.export(model.path, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    exported = session.run(None, {"image": np.float32(pixels[None] / 255)})[0][0]
    assert np.abs(exported[0] - graph[0]).max() < 0.02


def test_the_graph_has_the_same_operations(learnt):
    def operations(model):
        lines = model.graph().xml.splitlines()
        return sorted(line.split(b" type=")[1] for line in lines if b"<layer " in line)

    assert operations(learnt[1]) == operations(load_model())


def test_cloud_is_found_as_before(learnt, region):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(480, 736)), 25)
    cover = np.clip(0.7 * noise / noise.std(), 0, 1)
    pixels = np.uint8(region.pixels[:, 500:980, :736] * (1 - cover) + 235 * cover)
    before, after = (answer(model, pixels)[1] > 0.5 for model in (load_model(), learnt[1]))
    assert before.mean() > 0.1
    assert iou(before, after) > 0.9


def test_the_card_remembers_the_ground_and_score_sets_it_apart(learnt, region, file, tmp_path):
    model, scene = learnt[1], open_scene(file)
    ground, original = (Ground.of(own.card.training) for own in (model, load_model()))
    assert ground.within(file, scene.grid).symmetric_difference(pixel_box(0, 0, 500, 760)).area < 50
    assert ground.images.keys() == original.images.keys()
    assert model.card.training["started_from"]["sha256"] == load_model().sha256
    landslip.detect(file, tmp_path, model=model.path, outputs="mask")
    reference = write_polygons(tmp_path / "reference.gpkg", [pixel_box(450, 0, 550, 100)])
    scored = landslip.score(tmp_path / "region", reference)
    assert sum(scored["trained_on"]["pixels"].values()) == 500 * 760


def test_any_number_of_workers_gives_the_same_bytes(learnt, region, file, tmp_path):
    stages = []
    lessons, path = [region.lesson(file)], tmp_path / "new" / "again.landslip"
    with threadpool_limits(2):
        said = learn(load_model(), lessons, path, 0.3, 2, lambda *step: stages.append(step))
    assert (said, path.read_bytes()) == (learnt[0], learnt[1].path.read_bytes())
    assert stages[-1] == ("Learning", 4, 4)


def test_decisions_alone_can_help_but_give_no_iou(region, file, tmp_path, brief):
    said = learn(load_model(), [region.decisions(file)], tmp_path / "m.landslip", 0.25)
    assert (said["helped"], said["iou_before"], said["iou_after"]) == (True, None, None)
    assert "check at least 3 squares" in said["reason"]
    assert (said["learnt_from"]["confirmed"], said["learnt_from"]["rejected"]) == (4, 4)
    assert rest_iou(region, file, model=tmp_path / "m.landslip") > rest_iou(region, file) + 0.1


def test_labels_that_teach_nothing_write_no_file(region, file, tmp_path, brief):
    """They are the draft's own, which no fit can better."""
    draft = mask_of(file)
    own = [shapely.geometry.shape(shape) for shape, _ in shapes(draft, draft == 1)]
    lesson = region.lesson(file, landslides=np.array(own))
    said = learn(load_model(), [lesson], tmp_path / "m.landslip", 0.25)
    assert not said["helped"]
    assert said["iou_after"] < said["iou_before"] + 0.01
    assert "no better" in said["reason"]
    assert not list(tmp_path.iterdir())


def test_one_square_is_too_little_to_tell(region, file, tmp_path):
    square = shapely.box(32, 64, 160, 192)
    lesson = region.lesson(file, checked=np.array([square]))
    lesson = replace(lesson, landslides=shapely.intersection(lesson.landslides, square))
    said = learn(load_model(), [lesson], tmp_path / "m.landslip", 0.25)
    assert (said["helped"], said["iou_after"]) == (False, None)
    assert "only 1 of the squares" in said["reason"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "cure"),
    [
        ({"checked": NONE, "landslides": NONE}, "Confirm or draw some"),
        ({"landslides": NONE}, "Confirm or draw some"),
        ({"checked": NONE}, "reject some false outlines"),
    ],
)
def test_one_kind_of_ground_is_refused(region, file, tmp_path, changes, cure):
    with pytest.raises(OptionError, match=cure):
        learn(load_model(), [region.lesson(file, **changes)], tmp_path / "m.landslip", 0.25)


def test_a_south_up_scene_is_remembered_where_it_lies(region, tmp_path, brief):
    place = Affine(1, 0, EAST, 0, 1, NORTH - 1000)
    file = write_raster(tmp_path / "up.tif", region.pixels[:, ::-1], transform=place)
    lesson = region.lesson(file)
    checked, landslides = (
        shapely.transform(own, lambda points: points * [1, -1] + [0, 1000])
        for own in (lesson.checked, lesson.landslides)
    )
    lesson = replace(lesson, checked=checked, landslides=landslides)
    assert learn(load_model(), [lesson], tmp_path / "m.landslip", 0.25)["iou_after"] > 0.7
    ground = Ground.of(load_model(tmp_path / "m.landslip").card.training)
    assert ground.within(file, lesson.scene.grid).hausdorff_distance(pixel_box(0, 0, 500, 760)) < 1


def test_a_learnt_model_learns_again_from_a_scene_with_no_place(learnt, region, tmp_path, brief):
    file = write_raster(tmp_path / "plain.tif", region.pixels[:, :500], **PLAIN)
    lesson = region.lesson(file, landslides=region.decisions(file).stable)
    assert learn(learnt[1], [lesson], tmp_path / "m.landslip", 0.3)["helped"]
    card = load_model(tmp_path / "m.landslip").card
    ground = Ground.of(card.training)
    assert card.name == learnt[1].card.name
    assert ground.within(file, lesson.scene.grid).area == pytest.approx(500 * 760)
    assert ground.footprints


def test_a_model_of_release_0_2_learns(region, file, tmp_path, brief):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old, path = load_model(tmp_path / "finished" / "model.landslip"), tmp_path / "m.landslip"
    assert learn(old, [region.lesson(file)], path, 0.5)["helped"]
    assert rest_iou(region, file, model=path) > rest_iou(region, file, model=old.path) + 0.15
    new, pixels = load_model(path), region.pixels[:, :256, :256].copy()
    weights = TorchEngine(load_network(new), new.card, "cpu", "fp32")(pixels[None])[0]
    assert np.abs(answer(new, pixels) - weights).max() < 0.02


def test_learning_needs_no_pytorch():
    code = "import sys, landslip.adaptation; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
