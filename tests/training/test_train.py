import csv

import numpy as np
import pytest

import landslip
from landslip.errors import DatasetError, OutputError
from landslip.model.file import load_model
from tests.helpers import PLAIN, write_dataset, write_raster

SMALL = {"batch": 4, "set": {"tile": 64, "validate_every": 20}, "device": "cpu"}
ANEW = SMALL | {"network": "mobilenetv4-fpn", "pretrained": False}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data"), 5, side=96)


def test_a_new_network_learns_and_its_file_needs_no_option(tmp_path, dataset):
    val = write_dataset(tmp_path / "val", 2, side=96, seed=50)
    options = ANEW | {"set": SMALL["set"] | {"learning_rate": 5e-3, "averaging": 0}}
    trained = landslip.train(dataset, tmp_path / "run", val=val, steps=40, **options)
    assert load_model(trained["model"]).card.pixel_size == (1, 1)
    scores = landslip.evaluate(val, model=trained["model"])
    assert scores["landslide"]["iou"] == pytest.approx(trained["validation_iou"], abs=1e-4)
    assert scores["landslide"]["iou"] > 0.6
    with (tmp_path / "run" / "history.csv").open() as file:
        assert [row["step"] for row in csv.DictReader(file)] == ["20", "40"]
    with pytest.raises(OutputError, match="finished model"):
        landslip.train(dataset, tmp_path / "run", val=val, steps=40, **options)


@pytest.mark.slow
def test_a_run_with_no_choice_of_step_is_validated_only_as_a_file(tmp_path, dataset, monkeypatch):
    monkeypatch.delattr("landslip.training.trainer.TorchEngine")
    weights = []
    for steps in 1, 2:
        trained = landslip.train(dataset, tmp_path / str(steps), steps=steps, **ANEW)
        with (tmp_path / str(steps) / "history.csv").open() as file:
            (row,) = csv.DictReader(file)
        assert int(row["step"]) == trained["best_step"] == steps
        assert float(row["validation_iou"]) == pytest.approx(trained["validation_iou"], abs=1e-4)
        weights.append(load_model(trained["model"]).weights())
    assert weights[0] != weights[1]


def test_a_resumed_run_ends_in_the_weights_of_an_unbroken_one(tmp_path, dataset):
    options = ANEW | {"steps": 8, "set": {"tile": 64, "validate_every": 4}}

    def interrupt(stage, done, total):
        if stage == "Training" and done > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        landslip.train(dataset, tmp_path / "broken", progress=interrupt, **options)
    with pytest.raises(OutputError, match="--resume"):
        landslip.train(dataset, tmp_path / "broken", **options)
    with pytest.raises(OutputError, match="changed: seed"):
        landslip.train(dataset, tmp_path / "broken", resume=True, seed=1, **options)
    steps = []
    options["progress"] = lambda stage, done, total: stage == "Training" and steps.append(8 * done)
    runs = [
        landslip.train(dataset, tmp_path / name, resume=True, **options)
        for name in ("broken", "whole")
    ]
    assert steps == [*range(5, 9), *range(1, 9)]
    assert load_model(runs[0]["model"]).weights() == load_model(runs[1]["model"]).weights()


@pytest.mark.slow
def test_fine_tuning_that_does_harm_gives_back_the_starting_model(tmp_path, dataset):
    harmful = SMALL | {"set": {"tile": 64, "learning_rate": 0.3, "averaging": 0}}
    trained = landslip.train(dataset, tmp_path, steps=3, **harmful)
    with (tmp_path / "history.csv").open() as file:
        first, last = (float(row["validation_iou"]) for row in csv.DictReader(file))
    assert last < first - 0.05
    model, bundled = load_model(trained["model"]), load_model()
    assert (trained["best_step"], model.weights()) == (0, bundled.weights())
    assert (model.card.windowing, model.card.terms) == (bundled.card.windowing, bundled.card.terms)


def test_labels_with_no_landslide_are_refused(tmp_path):
    for mask in (write_dataset(tmp_path, 2) / "masks").iterdir():
        write_raster(mask, np.zeros((128, 128), np.uint8), **PLAIN)
    with pytest.raises(DatasetError, match=r"no landslide in .*mask_0\.png"):
        landslip.train(tmp_path, tmp_path / "run", steps=1, **ANEW)
