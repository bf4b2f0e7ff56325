"""Which ground is learnt from, and how a model remembers it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine

import landslip
from landslip.cli import text
from landslip.datasets.folders import DatasetSettings, find_examples
from landslip.datasets.ground import KEY, MOST_BYTES, Ground
from landslip.errors import DatasetError, OptionError
from landslip.imagery.bands import COLOUR
from landslip.imagery.box import Box
from landslip.imagery.overlay import PolygonOverlay
from landslip.model.file import load_model, save_model
from landslip.progress import silent
from landslip.training.data.footprints import ground_of
from landslip.training.data.samples import load_samples
from landslip.training.data.split import RULES, choose_split
from landslip.training.optim.losses import IGNORE
from landslip.training.recipe import load_recipe
from landslip.training.record import RECORD, claim, write_record
from landslip.training.trainer import CHECKPOINT
from tests.helpers import (
    EAST,
    PLAIN,
    metres,
    pixel_box,
    texture,
    write_dataset,
    write_polygons,
    write_raster,
)

QUICK = {"steps": 1, "batch": 2, "device": "cpu", "set": {"tile": 64, "other_tiles": []}}


def load(examples, keep=True):
    return load_samples(examples, COLOUR, lambda grid: grid.shape, None, 1, silent)


def write_pair(folder, name, side, seed, **where):
    mask = np.uint8(np.outer(*[np.arange(side) % 48 < 12] * 2))
    write_raster(folder / "images" / f"{name}.tif", texture(side, seed), **where)
    write_raster(folder / "masks" / f"{name}.tif", mask, **where)


def chosen(folder, rules=RULES):
    return choose_split(find_examples(folder), None, load_recipe("finetune"), load, rules)


def remembering(path, ground):
    model = load_model()
    card = model.card.model_copy(update={"training": {KEY: ground.packed()}})
    return save_model(path, card, model.weights(), model.graph()).path


def test_polygons_for_one_scene_need_the_checked_ground(tmp_path, scene):
    everything = write_polygons(tmp_path / "a.gpkg", [pixel_box(0, 0, 500, 400)])
    with pytest.raises(OptionError, match=r"a\.gpkg.*--aoi.*--all-checked"):
        landslip.train(scene, tmp_path / "run", labels=everything, **QUICK)
    with pytest.raises(DatasetError, match="All is landslide"):
        landslip.train(scene, tmp_path / "run", labels=everything, all_checked=True, **QUICK)


@pytest.mark.parametrize("placed", [True, False])
def test_tiles_that_validation_shows_and_test_folders_are_not_trained_on(tmp_path, placed):
    def write(folder, name, number):
        where = {"transform": metres(1, EAST + 200 * number)} if placed else PLAIN
        write_pair(tmp_path / folder, name, 96, number, **where)

    for number in range(5):
        write("north", f"g4_test{number}", number)
    write("val", "copy", 0)
    write("test_south", "far", 9)
    now, then = ([s.example.image.stem for s in chosen(tmp_path, n).training] for n in (RULES, 1))
    assert now == [f"g4_test{number}" for number in range(1, 5)]
    assert then == ["g4_test0", *now, "far"]


def test_a_crop_that_overlaps_validation_is_not_trained_on(tmp_path):
    ground, mask = texture(480, 1), np.uint8(np.tri(128))
    for name, left in {"train/0": 0, "train/1": 200, "val/2": 241}.items():
        folder, file = tmp_path / Path(name).parent, f"{Path(name).name}.png"
        write_raster(folder / "images" / file, ground[:, :128, left : left + 128], **PLAIN)
        write_raster(folder / "masks" / file, mask, **PLAIN)
    assert [sample.example.image.stem for sample in chosen(tmp_path).training] == ["0"]


def test_a_scene_gives_up_only_the_ground_that_validation_has_labels_for(tmp_path):
    write_pair(tmp_path / "train", "a", 512, 0)
    write_pair(tmp_path / "val", "a", 512, 0)
    with pytest.raises(DatasetError, match="Validation shows all"):
        chosen(tmp_path)
    write_polygons(tmp_path / "val" / "aoi.gpkg", [pixel_box(128, 256, 256, 448)])
    (tmp_path / "val" / "dataset.toml").write_text('aoi = "aoi.gpkg"')
    (sample,) = chosen(tmp_path).training
    expected = np.zeros((512, 512), bool)
    expected[120:264, 248:456] = True
    np.testing.assert_array_equal(sample.labels(Box.of((512, 512))) == IGNORE, expected)


def test_a_run_resumes_under_the_rules_that_split_it(tmp_path):
    recipe = load_recipe("finetune")
    write_record(tmp_path, recipe, "data", [])
    (tmp_path / CHECKPOINT).touch()
    assert claim(tmp_path, recipe, "data", True).split_rules == RULES
    record = json.loads((tmp_path / RECORD).read_text())
    del record["split_rules"]
    (tmp_path / RECORD).write_text(json.dumps(record))
    assert claim(tmp_path, recipe, "data", True).split_rules == 1


@pytest.mark.parametrize(
    "where",
    [{}, PLAIN, {"crs": "EPSG:4326", "transform": Affine(1e-5, 0, 179.9995, 0, -1e-5, -17)}],
    ids=["projected", "no CRS", "across 180°"],
)
def test_the_remembered_ground_is_the_checked_ground(tmp_path, where):
    write_pair(tmp_path, "a", 128, 0, **where)
    checked = np.uint8(np.tri(128))
    aoi = write_raster(tmp_path / "aoi.tif", checked, **where)
    (sample,) = load(find_examples(tmp_path, None, DatasetSettings(aoi=aoi)))
    ground, grid = Ground.of({KEY: ground_of([sample]).packed()}), sample.grid
    image = sample.example.image
    remembered = PolygonOverlay.of(ground.within(image, grid), grid.crs, grid, image).read(grid.box)
    assert remembered[checked == 1].all()
    assert not np.triu(remembered[9:-9, 9:-9], 4).any()


def test_the_ground_of_thousands_of_images_fits_a_card(monkeypatch):
    rng = np.random.default_rng(0)
    corners = rng.uniform(30, 31, (7000, 1, 2)) + rng.normal(0, 1e-5, (7000, 4, 2))
    tiles = shapely.polygons(corners + 0.002 * np.array([(0, 0), (1, 0), (1, 1), (0, 1)]))
    ground = Ground(tuple(tiles), dict.fromkeys(rng.bytes(6).hex() for _ in range(7000)))
    assert len(ground.packed()) < MOST_BYTES / 1.3
    monkeypatch.setattr("landslip.datasets.ground.MOST_BYTES", 10_000)
    packed = Ground(tuple(tiles[:1000])).packed()
    assert len(packed) <= 10_000
    assert shapely.union_all(Ground.of({KEY: packed}).footprints).covers(tiles[:1000]).all()


@pytest.fixture
def half_trained(tmp_path, scene, hillside):
    truth = write_raster(tmp_path / "truth.tif", np.uint8(hillside[1]))
    west = write_polygons(tmp_path / "west.gpkg", [pixel_box(0, 0, 500, 199)])
    ground = ground_of(load(find_examples(scene, truth, DatasetSettings(aoi=west))))
    return remembering(tmp_path / "model.landslip", ground), truth, west


def test_ground_that_was_trained_on_is_scored_apart(tmp_path, scene, half_trained):
    model, truth, _ = half_trained
    scores = landslip.evaluate(scene, labels=truth, model=model, output=tmp_path / "scores")
    landslip.detect(scene, tmp_path / "out", model=model)
    model.unlink()
    landslip.detect(scene, tmp_path / "plain")
    seen = write_polygons(tmp_path / "seen.gpkg", [pixel_box(0, 0, 500, 200)])
    off, on = (landslip.score(tmp_path / "plain", truth, **{k: seen}) for k in ("exclude", "aoi"))
    for key in ("pixels", "objects", "curve"):
        assert (scores[key], scores["trained_on"][key]) == (off[key], on[key])
    assert (scores["unscored_pixels"], "trained_on" in off) == (0, False)
    for name in ("", "probability.tif", "landslides.gpkg"):
        stored = landslip.score(tmp_path / "out" / "scene" / name, truth)
        assert (stored["pixels"], stored["trained_on"]["pixels"]) == (off["pixels"], on["pixels"])
    for shown in (text.scores(scores), Path(scores["report"]).read_text(encoding="utf-8")):
        assert "On ground that the model was trained on" in shown


def test_there_is_no_headline_where_all_was_trained_on(tmp_path, scene, half_trained, caplog):
    model, truth, west = half_trained
    scores = landslip.evaluate(scene, labels=truth, model=model, aoi=west, output=tmp_path / "o")
    assert (scores["landslide"]["iou"], scores["images"]) == (None, 0)
    assert sum(scores["trained_on"]["pixels"].values()) == 500 * 199
    assert "not trained on" not in text.scores(scores)
    for shown in (caplog.text, Path(scores["report"]).read_text(encoding="utf-8")):
        assert "trained on all of this ground" in shown


def test_a_result_that_states_its_trained_ground_needs_no_model(tmp_path, scene, half_trained):
    model, truth, _ = half_trained
    landslip.detect(scene, tmp_path / "out", model=model, outputs="mask")
    model.unlink()
    file = tmp_path / "out" / "scene" / "summary.json"
    summary = json.loads(file.read_text())
    summary["model"]["trained_on"] = pixel_box(0, 0, 10, 20).wkt
    file.write_text(json.dumps(summary))
    assert sum(landslip.score(file.parent, truth)["trained_on"]["pixels"].values()) == 200


@pytest.mark.slow
def test_a_model_knows_its_images_and_those_of_its_start_and_its_teachers(tmp_path):
    sets = {
        name: write_dataset(tmp_path / "data" / name, 2, side=96, seed=20 * number)
        for number, name in enumerate(["own", "start", "teacher", "unseen"])
    }
    start, teacher = (
        remembering(tmp_path / f"{name}.landslip", ground_of(load(find_examples(sets[name]))))
        for name in ("start", "teacher")
    )
    options = QUICK | {"set": QUICK["set"] | {"teachers": [str(teacher)]}}
    run = landslip.train(
        sets["own"], tmp_path / "r", val=sets["unseen"], from_model=start, **options
    )
    scores = landslip.evaluate(
        shutil.move(tmp_path / "data", tmp_path / "moved"), model=run["model"]
    )
    assert list(scores["groups"]) == ["unseen"]
    assert list(scores["trained_on"]["groups"]) == ["own", "start", "teacher"]
    assert landslip.inspect(run["model"])["training"][KEY]["images"] == 6
