import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

import landslip
from landslip.errors import DatasetError, OptionError
from landslip.experiments import trials
from landslip.experiments.plan import PAPERS, load_plan
from tests.helpers import write_dataset

EXPERIMENT = """
data = "data"
test = ["Far"]
recipe = "van-uperattn"

[set]
pretrained = false
steps = 1
batch = 2
tile = 64
windowing = { size = 64, stride = 32 }

[[runs]]
name = "=VAN | $b0"
network = "van-uperattn-b0"
set = { sampler = "resize", network_settings = { width = 16, cbam = false } }

[[runs]]
name = "Lights"
recipe = "lights-transformer"
network = "lights-b0"

[[runs]]
name = "Lights, whole"
recipe = "lights-transformer"
network = "lights-b0"
window = "whole"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    write_dataset(folder / "data" / "near", 4, side=96)
    write_dataset(folder / "data" / "far", 1, side=96, seed=9)
    (folder / "trial.toml").write_text(EXPERIMENT)
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return landslip.compare(folder / "trial.toml", folder / "out", device="cpu")


def test_one_table_holds_every_run_and_region(folder, result):
    assert all(Path(file).stat().st_size for file in result["files"])
    with (folder / "out" / "trial.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(row["run"], row["region"]) for row in rows[:3]] == [
        ("'=VAN | $b0", "validation"),
        ("'=VAN | $b0", "Far"),
        ("Lights", "validation"),
    ]
    table = (folder / "out" / "trial.md").read_text(encoding="utf-8")
    assert table.count("\n|") == 2 + 6
    assert r"| Far | =VAN \| $b0 |" in table
    assert result["rows"][2]["parameters"] == pytest.approx(3.44e6, rel=0.01)


def test_the_figures_are_those_of_evaluate(folder, result):
    row = result["rows"][3]
    scores = landslip.evaluate(folder / "data" / "far", model=row["model"], device="cpu")
    assert scores["pixels"] == {key: row[key] for key in scores["pixels"]}


def test_runs_share_the_split_and_those_that_differ_in_windowing_share_the_model(folder, result):
    records = [json.loads(path.read_text()) for path in folder.glob("out/runs/*/run.json")]
    assert len(records) == 2
    assert records[0]["validation"] == records[1]["validation"]
    assert "far" not in Path(records[0]["validation"][0]).parts


def test_a_second_run_trains_and_scores_nothing(folder, result, monkeypatch):
    monkeypatch.setattr(trials, "Run", None)
    monkeypatch.setattr(trials, "open_engine", None)
    assert landslip.compare(folder / "trial.toml", folder / "out", device="cpu") == result


def test_both_papers_models_detect_without_pytorch(folder, result, scene):
    code = (
        "import sys, landslip; sys.modules['torch'] = None\n"
        "for n, model in enumerate(sys.argv[2:]):"
        " landslip.detect(sys.argv[1], f'{sys.argv[1]}-{n}', model=model, outputs='mask')"
    )
    models = {row["model"] for row in result["rows"]}
    subprocess.run([sys.executable, "-c", code, scene, *models], check=True)
    assert len(list(scene.parent.glob("*/scene/mask.tif"))) == 2


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ('"Far"', '"Mars"', DatasetError, "far, near"),
        ('window = "whole"', "window = 50", OptionError, "multiple of 32"),
        ('window = "whole"', 'windw = "whole"', OptionError, "did you mean 'window'"),
        ('window = "whole"', "steps = 3", OptionError, "as set.steps"),
        ('window = "whole"', "set.seed = 3", OptionError, "`seeds`"),
        ('window = "whole"', 'set.pretrained = "gone.pt"', OptionError, "gone.pt does not exist"),
        ("lights-b0", "lights-b9", OptionError, "lights-b5"),
    ],
)
def test_a_mistake_anywhere_stops_it_before_any_training(folder, old, new, error, message):
    (folder / "wrong.toml").write_text(EXPERIMENT.replace(old, new))
    with pytest.raises(error, match=message):
        landslip.compare(folder / "wrong.toml", folder / "never")
    assert not (folder / "never").exists()


def test_another_network_keeps_the_ablations_and_the_baselines():
    ablations = load_plan("lights-table8", {"network": "lights-b0"}).trials
    assert {trial.recipe.network for trial in ablations} == {"lights-b0"}
    assert ablations[0].recipe.network_settings == {"reduction": False}
    baselines = load_plan("van-table7", {"network": "van-uperattn-b0"}).trials
    assert [baselines[n].recipe.network for n in (0, -1)] == ["unet-resnet34", "van-uperattn-b0"]
    with pytest.raises(OptionError, match="the same run"):
        load_plan("van-table8", {"loss": "dice"})


@pytest.mark.parametrize("file", sorted(PAPERS.glob("*.toml")), ids=lambda file: file.stem)
def test_each_shipped_experiment_has_distinct_runs(file):
    plan = load_plan(file.stem, {})
    rows = {(t.recipe.model_dump_json(), t.run.window, t.run.blur) for t in plan.trials}
    assert len(rows) == len(plan.trials) >= 3
