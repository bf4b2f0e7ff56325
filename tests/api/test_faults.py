"""Finished results, edits, kills and full disks: nothing is lost, and nothing is mixed."""

import errno
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import landslip
from landslip.errors import OptionError, OutputError, SceneError
from landslip.pipeline.batch import BatchError
from tests.helpers import read_band, read_polygons, write_raster

IN_BLOCKS = {"window": 64, "stride": 64, "block": 128, "workers": 1}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def interrupt(scene, output, **options):
    def progress(stage, done, total):
        if stage == "Detecting" and done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        landslip.detect(scene, output, progress=progress, **IN_BLOCKS | options)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_finished_scene_is_skipped_if_the_settings_match_and_refused_if_not(scene, out, hillside):
    landslip.detect(scene, out)
    before = contents(out / "scene")
    assert landslip.detect(scene, out, workers=1, outputs="mask")["scenes"][0]["skipped"]
    with pytest.raises(OutputError, match=r"threshold.*--overwrite"):
        landslip.detect(scene, out, threshold=0.123)
    write_raster(scene, hillside[0][:, ::-1])
    with pytest.raises(OutputError, match="differs in: scene"):
        landslip.detect(scene, out)
    assert contents(out / "scene") == before
    assert [path.name for path in out.iterdir()] == ["scene"]


def test_overwrite_replaces_our_files_and_keeps_the_users(scene, out):
    landslip.detect(scene, out)
    folder = out / "scene"
    (folder / "project.qgz").write_text("mine")
    with closing(sqlite3.connect(folder / "landslides.gpkg")) as database, database:
        database.execute("DELETE FROM landslides WHERE id = 1")
    edited = (folder / "landslides.gpkg").read_bytes()

    for threshold in (0.3, 0.4):
        landslip.detect(scene, out, threshold=threshold, overwrite=True, outputs="mask,polygons")
    after = contents(folder)
    assert after.pop("landslides.edited-1.gpkg") == edited
    assert set(after) == {"project.qgz", "mask.tif", "landslides.gpkg", "summary.json"}


def test_edits_that_are_still_in_sqlites_journal_move_with_their_file(scene, out):
    count = landslip.detect(scene, out)["count"]
    edit = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]);"
        "db.execute('PRAGMA journal_mode=WAL'); db.execute('DELETE FROM landslides WHERE id = 1');"
        "db.commit(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", edit, out / "scene" / "landslides.gpkg"], check=True)
    landslip.detect(scene, out, overwrite=True)
    assert len(read_polygons(out / "scene" / "landslides.edited-1.gpkg")[0]) == count - 1
    assert len(read_polygons(out / "scene" / "landslides.gpkg")[0]) == count


def test_a_strangers_file_is_never_replaced(scene, out):
    (out / "scene").mkdir(parents=True)
    (out / "scene" / "summary.json").write_text("[1]")
    with pytest.raises(OutputError, match="from no finished run"):
        landslip.detect(scene, out)
    landslip.detect(scene, out, overwrite=True)
    assert (out / "scene" / "summary.edited-1.json").read_text() == "[1]"


def test_an_input_is_never_replaced(scene, out):
    landslip.detect(scene, out)
    with pytest.raises(OutputError, match="is an input"):
        landslip.detect(scene, out, exclude=out / "scene" / "mask.tif", overwrite=True)


def test_a_killed_run_resumes_to_the_identical_result(tmp_path, scene, out):
    kill = (
        "import os, sys, landslip;"
        f"landslip.detect(*sys.argv[1:], **{IN_BLOCKS},"
        " progress=lambda stage, done, total: done == 5 and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", kill, scene, out], check=False).returncode == 9
    assert not (out / "scene").exists()
    (resumed,) = landslip.detect(scene, out, **IN_BLOCKS | {"workers": 2})["scenes"]
    (unbroken,) = landslip.detect(scene, tmp_path / "unbroken", **IN_BLOCKS)["scenes"]
    assert (resumed["resumed_blocks"], unbroken["resumed_blocks"]) == (5, 0)
    for name in ("probability.tif", "mask.tif"):
        assert resumed["files"][name] == unbroken["files"][name]
    assert [path.name for path in out.iterdir()] == ["scene"]


def test_a_block_that_a_power_cut_left_empty_is_done_again(scene, out):
    interrupt(scene, out)
    next(out.glob(".scene.work/blocks/*.block")).write_bytes(b"")
    (summary,) = landslip.detect(scene, out, **IN_BLOCKS)["scenes"]
    assert (summary["resumed_blocks"], summary["mapped_pixels"]) == (4, 200_000)


def test_blocks_of_other_settings_or_another_scene_are_not_reused(tmp_path, scene, hillside):
    interrupt(scene, tmp_path / "a", range=(0, 100))
    interrupt(scene, tmp_path / "b")
    assert landslip.detect(scene, tmp_path / "a", **IN_BLOCKS)["scenes"][0]["resumed_blocks"] == 0
    write_raster(scene, hillside[0][:, ::-1])
    assert landslip.detect(scene, tmp_path / "b", **IN_BLOCKS)["scenes"][0]["resumed_blocks"] == 0


@pytest.mark.parametrize("survivors", range(6))
def test_a_failure_while_replacing_a_result_is_mended_by_running_again(
    scene, out, monkeypatch, survivors
):
    landslip.detect(scene, out, threshold=0.9)
    budget = iter(range(survivors + 1))

    def failing(real):
        def call(path, *more, **options):
            if (
                out / "scene" in [Path(p).parent for p in (path, *more)]
                and next(budget) == survivors
            ):
                raise OSError(errno.EIO, "Input/output error")
            return real(path, *more, **options)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", failing(Path.unlink))
        patch.setattr(Path, "replace", failing(Path.replace))
        with pytest.raises(OutputError):
            landslip.detect(scene, out, overwrite=True)
    assert survivors == 0 or not (out / "scene" / "summary.json").exists()
    (summary,) = landslip.detect(scene, out, overwrite=True)["scenes"]
    assert set(contents(out / "scene")) == {*summary["files"], "summary.json"}


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
@pytest.mark.parametrize("limit", [3_000, 15_000, 60_000])
def test_a_full_disk_leaves_no_result_and_the_rerun_is_right(tmp_path, scene, out, limit):
    limited = (
        "import resource; from landslip.cli import main;"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit})); main()"
    )
    options = [f"--{key}={value}" for key, value in IN_BLOCKS.items()]
    command = [sys.executable, "-B", "-c", limited, "detect", scene, "-o", out, *options]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 2
    assert "cannot be written" in run.stderr
    assert not (out / "scene").exists()
    for folder in (out, tmp_path / "clean"):
        landslip.detect(scene, folder, **IN_BLOCKS)
    rasters = [
        read_band(folder / "scene" / "probability.tif") for folder in (out, tmp_path / "clean")
    ]
    np.testing.assert_array_equal(*rasters)


def test_a_second_run_on_the_same_folder_is_turned_away(scene, out):
    refusals = []

    def second_run(stage, done, total):
        if stage == "Saving" and not done:
            with pytest.raises(OutputError, match="Another Landslip") as refusal:
                landslip.detect(scene, out, overwrite=True)
            refusals.append(refusal)

    assert landslip.detect(scene, out, progress=second_run)["count"] > 0
    assert len(refusals) == 1


@pytest.mark.parametrize("name", ["cut.tif", "cut.png", "cut.jpg", "cut.jp2", "cut.bil"])
def test_a_truncated_scene_is_refused_and_the_rest_of_the_batch_finishes(
    tmp_path, scene, out, hillside, name
):
    cut = write_raster(tmp_path / name, hillside[0])
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    with pytest.raises(SceneError, match=name):
        landslip.detect(cut, out)
    with pytest.raises(BatchError, match=name) as batch:
        landslip.detect([cut, scene], out)
    assert [summary["name"] for summary in batch.value.result["scenes"]] == ["scene"]
    assert not (out / "cut").exists()


def test_georeferencing_that_was_mended_in_a_sidecar_is_a_change(tmp_path, out, hillside):
    path = write_raster(tmp_path / "a.png", hillside[0])
    landslip.detect(path, out)
    sidecar = tmp_path / "a.png.aux.xml"
    sidecar.write_text(sidecar.read_text().replace("1.0000000000000000e+00", "2"))
    with pytest.raises(OutputError, match="georeferencing"):
        landslip.detect(path, out)


def test_an_empty_folder_does_not_stop_a_batch(tmp_path, scene, out):
    (tmp_path / "empty").mkdir()
    with pytest.raises(BatchError, match="empty holds no raster"):
        landslip.detect([tmp_path / "empty", scene], out)
    assert (out / "scene" / "summary.json").exists()


@pytest.mark.skipif(os.name != "posix", reason="pyogrio leaves Windows paths alone")
def test_an_exclamation_mark_is_fine_in_a_scene_and_refused_in_the_output(tmp_path, scene, out):
    assert landslip.detect(scene.rename(tmp_path / "look!.tif"), out)["count"] > 0
    with pytest.raises(OptionError, match="Rename"):
        landslip.detect(tmp_path / "look!.tif", tmp_path / "look!" / "out")
