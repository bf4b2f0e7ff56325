import inspect
import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import landslip
from landslip.api.docstrings import parameter_help
from landslip.cli.commands import app
from landslip.options import declared, flag
from scripts import options_page
from tests.helpers import pixel_box, write_dataset, write_polygons

WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "timm", "lightning", "safetensors", "matplotlib"]))
"""

WATCH_THE_NETWORK = """
import os, sys

def watch(event, arguments):
    if event.startswith(("socket.", "urllib.", "http.")) and event != "socket.__new__":
        os.write(2, f"NETWORK {event} {arguments}".encode())
        os._exit(99)

sys.addaudithook(watch)
"""


def invoke(*arguments):
    return CliRunner().invoke(
        app, list(map(str, arguments)), catch_exceptions=False, env={"COLUMNS": "200"}
    )


def process(prelude, *arguments, **options):
    code = f"{prelude}\nfrom landslip.cli import main\nmain()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def test_json_is_one_object_and_text_is_for_people(tmp_path, scene):
    dataset = write_dataset(tmp_path / "data", 1)
    result = tmp_path / "out" / "scene"
    commands = [
        (["detect", scene, "-o", result.parent, "--bands", "1,2,3", "--range", "0,255"], "count"),
        (["vectorize", result / "probability.tif", "-o", tmp_path / "v"], "count"),
        (["score", result, tmp_path / "v"], "kappa"),
        (["evaluate", dataset, "--window", "whole"], "kappa"),
        (["inspect", scene], "scaling"),
        (["inspect", dataset], "landslide_share"),
        (["inspect"], "windowing"),
    ]
    for arguments, key in commands:
        as_json, as_text = invoke(*arguments, "--json"), invoke(*arguments)
        assert as_json.exit_code == as_text.exit_code == 0
        assert key in json.loads(as_json.stdout)
        assert not as_text.stdout.startswith("{")


@pytest.mark.parametrize("content", [None, b"", b"not an image"])
def test_a_missing_or_unreadable_scene_is_exit_2_with_its_name(tmp_path, content):
    path = tmp_path / "[red] scene.tif"
    if content is not None:
        path.write_bytes(content)
    result = invoke("detect", path, "-o", tmp_path / "out")
    assert (result.exit_code, result.stdout) == (2, "")
    assert str(path) in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_batch_with_a_failure_reports_both_sides(tmp_path, scene):
    result = invoke("detect", tmp_path / "gone.tif", scene, "-o", tmp_path / "out", "--json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, len(printed["scenes"]), len(printed["failed"])) == (2, 1, 1)


def test_an_output_that_is_a_file_is_exit_2(scene):
    result = invoke("detect", scene, "-o", scene)
    assert result.exit_code == 2
    assert "cannot be written" in result.stderr


@pytest.mark.parametrize("name", [command.name for command in app.registered_commands])
def test_every_keyword_is_described_and_is_an_option_with_its_groups_default(name):
    operation, shown = getattr(landslip, name), invoke(name, "--help").stdout
    assert "None" not in parameter_help(operation).values()
    for keyword, parameter in inspect.signature(operation).parameters.items():
        assert keyword in parameter_help(operation)
        if parameter.kind is parameter.KEYWORD_ONLY and keyword not in ("output", "progress"):
            assert flag(keyword) in shown
            assert str(parameter.default or None) == str(declared()[keyword][1].default or None)


@pytest.mark.parametrize("twice", [["--threshold", 0.3, "--threshold", 0.6], ["-o", "elsewhere"]])
def test_an_option_that_takes_one_value_refuses_two(tmp_path, scene, twice):
    result = invoke("detect", scene, "-o", tmp_path / "out", *twice)
    assert result.exit_code == 2
    assert "takes one value" in result.stderr
    assert not (tmp_path / "out").exists()


def test_areas_of_interest_and_exclusions_add_up(tmp_path, scene):
    def area(name, *box):
        return write_polygons(tmp_path / f"{name}.gpkg", [pixel_box(*box)])

    options = ["--aoi", area("north", 0, 0, 100, 400), "--aoi", area("south", 400, 0, 500, 400)]
    options += [
        "--exclude",
        area("west", 0, 0, 500, 50),
        "--exclude",
        area("east", 0, 350, 500, 400),
    ]
    result = invoke("detect", scene, "-o", tmp_path, "--json", *options)
    assert json.loads(result.stdout)["scenes"][0]["mapped_pixels"] == 200 * 300


def test_the_manual_lists_the_options_as_they_are_declared():
    assert options_page.PAGE.read_text(encoding="utf-8") == options_page.page()
    assert set(options_page.COMMANDS) == {command.name for command in app.registered_commands}


def test_help_imports_nothing_heavy():
    blocked = "import sys; sys.modules.update(dict.fromkeys(['numpy', 'rasterio', 'openvino']))"
    assert process(blocked, "detect", "--help").returncode == 0


def test_without_pytorch_detect_works_and_train_names_the_install_line(tmp_path, scene):
    assert process(WITHOUT_TORCH, "detect", scene, "-o", tmp_path).returncode == 0
    for arguments in (["train", tmp_path], ["detect", scene, "--device", "cuda"]):
        result = process(WITHOUT_TORCH, *arguments, "-o", tmp_path / "run")
        assert result.returncode == 2
        assert 'pip install ".[train]"' in result.stderr


def test_detect_opens_no_connection(tmp_path, scene):
    # OpenVINO keeps quiet by itself in CI and under pytest, which would hide a leak.
    home = tmp_path / "home"
    home.mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    result = process(WATCH_THE_NETWORK, "detect", scene, "-o", tmp_path, env=environment)
    assert result.returncode == 0
    assert "NETWORK" not in result.stderr
    assert not list(home.glob("intel/*"))  # where its telemetry keeps an identifier


def test_a_terminal_gets_a_progress_bar(tmp_path, scene):
    result = process(
        "", "detect", scene, "-o", tmp_path, env=os.environ | {"FORCE_COLOR": "1", "TERM": "xterm"}
    )
    assert "Detecting" in result.stderr
    assert "Detecting" not in result.stdout


def test_assets_takes_several_files(tmp_path, scene):
    invoke("detect", scene, "-o", tmp_path)
    files = [write_polygons(tmp_path / f"{name}.gpkg", [pixel_box(0, 0, 9, 9)]) for name in "ab"]
    done = invoke("impact", tmp_path / "scene", "--assets", *files, "--buffer", 5, "--json")
    assert list(json.loads(done.stdout)["assets"]) == ["a", "b"]


@pytest.mark.parametrize("command", ["update", "sample", "review", "inspect --model"])
def test_a_url_in_place_of_a_local_path_is_refused_without_its_token(command):
    done = invoke(*command.split(), "http://bob:SECRET@127.0.0.1:9/out?sig=SECRET")
    assert (done.exit_code, "SECRET" in done.output) == (2, False)
    assert "must be on this computer" in done.output
