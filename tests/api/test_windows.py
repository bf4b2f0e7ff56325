"""What Windows does that Linux does not, simulated."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import landslip
from landslip.errors import OutputError
from landslip.files import LOCK, locked, working_in
from tests.helpers import write_dataset, write_raster

DESCRIPTORS = Path("/proc/self/fd")


@pytest.fixture
def open_files_stay(monkeypatch):
    """No open file, nor a folder that holds one, can be deleted, moved or replaced."""
    if not DESCRIPTORS.is_dir():
        pytest.skip("only Linux lists a process's open files")

    def guarded(call):
        def guard(*paths, **options):
            held = []
            for descriptor in DESCRIPTORS.iterdir():
                with suppress(OSError):
                    held.append(descriptor.readlink())
            base = Path() if options.get("dir_fd") is None else DESCRIPTORS / str(options["dir_fd"])
            for path in paths:
                if any(file.is_relative_to((base / path).resolve()) for file in held):
                    raise PermissionError(13, "It is being used by another process", str(path))
            return call(*paths, **options)

        return guard

    for name in ("unlink", "remove", "rename", "replace"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


def hidden(folder):
    return [path.name for path in folder.rglob(".*")]


@pytest.mark.usefixtures("open_files_stay")
def test_detect_leaves_no_work_folder(tmp_path, scene):
    landslip.detect(scene, tmp_path / "out")
    assert hidden(tmp_path) == []
    landslip.detect(scene, tmp_path / "out", threshold=0.7, overwrite=True)
    assert hidden(tmp_path) == []


@pytest.mark.usefixtures("open_files_stay")
def test_train_leaves_no_lock_or_draft(tmp_path):
    data = write_dataset(tmp_path / "data", 5, side=96)
    landslip.train(data, tmp_path / "run", steps=1, batch=2, set={"tile": 64}, device="cpu")
    assert hidden(tmp_path) == []


@pytest.mark.parametrize("windows", [False, True])
def test_a_work_folder_is_only_its_holders_to_delete(request, tmp_path, windows):
    if windows:
        request.getfixturevalue("open_files_stay")
    work = tmp_path / ".work"
    with working_in(work, tmp_path, keep=lambda: True):
        (work / "block").touch()
    with locked(work):
        with pytest.raises(OutputError, match="Another Landslip"), working_in(work, tmp_path):
            pass
        assert {path.name for path in work.iterdir()} == {"block", LOCK}
    with pytest.raises(KeyboardInterrupt), working_in(work, tmp_path):
        raise KeyboardInterrupt
    assert not work.exists()


def redirected(code_page, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "landslip", *map(str, arguments)],
        capture_output=True,
        check=False,
        env=os.environ | {"PYTHONIOENCODING": code_page},
    )
    return done.returncode, (done.stdout + done.stderr).decode()


@pytest.mark.parametrize("code_page", ["cp936", "cp932", "cp1251"])
def test_redirected_results_errors_and_json_hold_any_character(tmp_path, hillside, code_page):
    name = "滑坡 оползень 산사태"
    scene = write_raster(tmp_path / f"{name}.tif", hillside[0])
    status, text = redirected(code_page, "detect", scene, "-o", tmp_path)
    assert (status, name in text, "m²" in text) == (0, True, True)
    status, text = redirected(code_page, "inspect", scene, "--json")
    assert name in str(json.loads(text))
    status, text = redirected(code_page, "inspect", tmp_path / f"no {name}.tif")
    assert (status, name in text) == (2, True)
