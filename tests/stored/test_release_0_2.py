"""What release 0.2.0 stored still opens. `make.py` says how that release wrote these files."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

import landslip
from landslip.errors import OutputError
from landslip.imagery.source import Source
from landslip.model.file import load_model
from landslip.training.optim.optimisers import make_optimiser, migrated
from landslip.training.recipe import load_recipe
from tests.gis import Gis
from tests.helpers import by_id, read_band, read_polygons

MODEL, RESULT = Path("finished/model.landslip"), Path("out/scene")
POLYGONS = "landslides.gpkg"
AS_IT_WAS_MAPPED = {"dem": "dem.tif", "before": "earlier.tif", "format": "csv", "precision": "fp32"}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).with_name("0.2.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def _among_the_files(unpacked, tmp_path, monkeypatch):
    """A result knows its inputs by path and time, so it is told where they now are."""
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / "stored"))
    summary = json.loads((RESULT / "summary.json").read_text())
    settings = summary["settings"]
    settings["scene"], settings["dem"], settings["before"]["scene"] = (
        Source.of(Path(f"{name}.tif")).fingerprint() for name in ("scene", "dem", "earlier")
    )
    summary["scene"], summary["dem"] = [settings["scene"][0][0]], settings["dem"][0][0]
    (RESULT / "summary.json").write_text(json.dumps(summary))


def test_its_model_file_maps_as_it_did():
    landslip.detect("scene.tif", "again", model=MODEL, **AS_IT_WAS_MAPPED)
    then, now = (read_band(f"{name}/scene/probability.tif") for name in ("out", "again"))
    assert then.min() < 10
    assert then.max() > 90
    assert np.abs(now.astype(int) - then).max() <= 1  # processors differ in the last bit
    assert landslip.inspect(MODEL)["outputs"] == ["landslide"]


@pytest.mark.slow
def test_its_model_file_can_be_trained_further_and_exported():
    trained = landslip.train("data", "run", from_model=MODEL, steps=2, batch=2, set={"tile": 64})
    assert trained["validation_iou"] > 0.9
    assert float(Path("run/history.csv").read_text().split()[-1].split(",")[2]) > 0  # its loss
    assert landslip.export(MODEL, "model.onnx")["difference"] < 0.05


def test_its_result_counts_as_finished_and_as_unedited():
    options = AS_IT_WAS_MAPPED | {"model": MODEL}
    (summary,) = landslip.detect("scene.tif", "out", **options)["scenes"]
    assert (summary["skipped"], summary["version"], summary["count"]) == (True, "0.2.0", 2)
    landslip.detect("scene.tif", "out", overwrite=True, **options)
    assert not list(RESULT.glob("*edited*"))


def test_its_result_is_vectorized_with_a_report_and_scored():
    summary = landslip.vectorize(RESULT, "again")
    (outlines, fields), stored = map(read_polygons, ("again/landslides.gpkg", RESULT / POLYGONS))
    # The edge of an old scar now has some slack, so a little less is new.
    assert (
        0.8 < min(share := fields["new_fraction"] / stored[1].pop("new_fraction")) <= max(share) < 1
    )
    np.testing.assert_equal((outlines, {name: fields[name] for name in stored[1]}), stored)
    assert (summary["new_count"], summary["uncovered_count"]) == (2, 0)
    then, now = (Path(at, "report.html").read_text(encoding="utf-8") for at in (RESULT, "again"))
    assert re.search('<img id="picture".*', then)[0] in now
    assert landslip.score(RESULT, "again")["landslide"]["iou"] == 1


def test_its_result_takes_edits_and_a_sample_and_goes_back():
    result, stored = Path(shutil.move(RESULT, "moved")), read_polygons(Path("moved", POLYGONS))
    files = {path.name: path.read_bytes() for path in result.iterdir() if path.name != POLYGONS}
    assert landslip.open(result).summary["version"] == "0.2.0"
    with Gis(result) as gis:
        gis.delete(1)
        gis.draw(stored[0][1].envelope.buffer(3), id=2)
    summary = landslip.update(result)
    assert summary["statuses"] == {"unchecked": 1, "confirmed": 0, "edited": 0, "drawn": 1}
    rows = by_id(result)
    assert {name: rows[2][name] for name in stored[1]} == {
        n: own[1] for n, own in stored[1].items()
    }
    assert (rows[2]["scene"], rows[3]["slope_deg"] > 0) == ("scene", True)
    assert by_id(result, "rejected")[1]["shape"].equals(stored[0][0])
    assert landslip.sample(result, 50)["sample"]["points"] == 50
    assert landslip.update(result, model=MODEL)["rejected_count"] == 1
    for _ in range(3):
        landslip.update(result, undo=True)
    assert {name: (result / name).read_bytes() for name in files} == files


def test_a_result_that_it_vectorized_is_whole_without_a_report():
    summary = landslip.vectorize(RESULT, "again") | {"version": "0.2.0"}
    del summary["files"]["report.html"]
    Path("again/report.html").unlink()
    Path("again/summary.json").write_text(json.dumps(summary))
    assert landslip.vectorize(RESULT, "again")["skipped"]


def test_its_own_muons_momentum_goes_on_in_timms():
    stored = torch.load("muon/checkpoint.pt")["optimiser"]
    recipe = load_recipe("finetune", {"optimiser": "muon"})
    optimiser = make_optimiser(landslip.networks.build("mobilenetv4-fpn"), recipe)
    optimiser.load_state_dict(migrated(stored, optimiser))
    loaded = optimiser.state_dict()["state"]
    moving = {at: s["momentum"] for at, s in stored["state"].items() if "momentum" in s}
    assert any(momentum.any() for momentum in moving.values())
    torch.testing.assert_close({at: loaded[at]["momentum_buffer"] for at in moving}, moving)


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_its_unfinished_run_goes_on_from_the_model_and_the_recipe_that_it_had(optimiser):
    options = {"steps": 8, "batch": 2, "resume": True, "device": "cpu"}
    options["set"] = {"tile": 64, "validate_every": 4, "optimiser": optimiser}
    with pytest.raises(OutputError, match="changed: seed"):
        landslip.train("data", optimiser, seed=1, **options)
    before = Path(optimiser, "history.csv").read_text()
    trained = landslip.train("data", optimiser, **options)
    card = load_model(trained["model"]).card
    assert (card.network, card.pixel_size, trained["steps"]) == ("mobilenetv4-fpn", (1, 5), 8)
    assert card.training["recipe"]["augment"] == [
        "flips",
        "gamma",
        "sensor",
        "blur",
        "noise",
        "gaps",
    ]
    history = Path(optimiser, "history.csv").read_text()
    assert history.startswith(before)
    assert float(history.split()[-1].split(",")[3]) > 0.9
