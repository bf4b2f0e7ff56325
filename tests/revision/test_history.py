"""Nothing is lost: under undo, a kill, an open GIS, and any order of these."""

import errno
import json
import random
import shutil
import threading
from pathlib import Path

import pytest
import shapely
from shapely import affinity

import landslip
from landslip.errors import OutputError
from landslip.files import sha256
from landslip.inventory.geopackage import GeoPackage
from tests.gis import Gis
from tests.helpers import by_id, pixel_box, read_layer

FOREST = pixel_box(2, 2, 22, 32)


def state(result):
    files = {p.name: sha256(p) for p in result.iterdir() if p.is_file() and ".gpkg" not in p.name}
    return files, *(
        repr(read_layer(result, layer)) for layer in ("landslides", "rejected", "checked")
    )


def test_undo_goes_back_step_by_step_and_no_id_is_given_twice(result):
    with Gis(result) as gis:
        gis.delete(1)
        gis.draw(FOREST)
    states = [state(result)]
    landslip.update(result, format="csv")
    states.append(state(result))
    landslip.update(result, model=landslip.inspect()["file"], threshold=0.9, format="shp")
    for earlier in reversed(states):
        landslip.update(result, undo=True)
        assert state(result) == earlier
    with pytest.raises(OutputError, match="no update to undo"):
        landslip.update(result, undo=True)
    landslip.update(result)
    assert (list(by_id(result)), list(by_id(result, "rejected"))) == ([2, 3, 4, 5, 6, 8], [1])


def test_edits_since_the_last_update_outlive_its_undoing(result):
    landslip.update(result, threshold=0.9)
    with Gis(result) as gis:
        gis.draw(FOREST)
    landslip.update(result, undo=True)
    assert len(read_layer(result)) == 6
    shutil.copy(result / "landslides.edited-1.gpkg", result.parent / "landslides.gpkg")
    assert read_layer(result.parent)[-1]["shape"] == FOREST


def test_a_gis_that_has_the_file_open_sees_the_update_and_goes_on_editing(result):
    with Gis(result) as gis:
        gis.draw(FOREST)
        landslip.update(result)
        assert gis.sql.execute("SELECT status FROM landslides WHERE id = 7").fetchall() == [
            ("drawn",)
        ]
        gis.delete(7)
        landslip.update(result)
        assert gis.sql.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert gis.sql.execute("SELECT count(*) FROM rtree_landslides_geom").fetchall() == [(6,)]
    assert list(by_id(result, "rejected")) == [7]


def test_an_edit_that_is_saved_during_an_update_is_not_lost(result):
    with Gis(result) as gis:

        def progress(stage, done, total):
            if (stage, done) == ("Writing", 1):
                gis.draw(FOREST)

        with pytest.raises(OutputError, match="edited while"):
            landslip.update(result, threshold=0.9, progress=progress)
    summary = landslip.update(result)
    assert (summary["threshold"], summary["statuses"]["drawn"]) == (0.25, 1)


def test_a_gis_that_holds_the_write_lock_is_named(result, monkeypatch):
    monkeypatch.setattr("landslip.inventory.geopackage.PATIENCE", 0.05)
    before = state(result)
    with Gis(result) as gis:
        gis.sql.execute("BEGIN IMMEDIATE")
        with pytest.raises(OutputError, match="Another program is writing"):
            landslip.update(result, threshold=0.9)
    assert state(result) == before


def frozen_at_each_step(monkeypatch, folder, work):
    """Copies of a folder as a kill would leave it, before each step of `work` that changes it."""
    copies, turn = [], threading.RLock()  # another thread writes the mask meanwhile

    def watched(real):
        def call(*arguments, **options):
            with turn:
                if threading.current_thread() is threading.main_thread():
                    copies.append(shutil.copytree(folder, folder.with_name(f"kill-{len(copies)}")))
                return real(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for owner, name in (
            (Path, "replace"),
            (Path, "rename"),
            (Path, "unlink"),
            (GeoPackage, "copy_to"),
        ):
            patch.setattr(owner, name, watched(getattr(owner, name)))
        work()
    return copies


@pytest.mark.parametrize("undo", [False, True])
def test_an_update_is_whole_or_not_at_all_under_a_kill(draft, tmp_path, monkeypatch, undo):
    result = shutil.copytree(draft, tmp_path / "out/event")
    with Gis(result) as gis:
        gis.delete(1)
    if undo:
        landslip.update(result, threshold=0.9, format="shp")
    before = state(result)
    options = {"undo": True} if undo else {"threshold": 0.9, "format": "shp"}
    copies = frozen_at_each_step(
        monkeypatch, result.parent, lambda: landslip.update(result, **options)
    )
    after, outcomes = state(result), []
    for copy in copies:
        landslip.open(copy / "event")
        files, *layers = state(copy / "event")
        outcomes.append([before[1:], after[1:]].index(tuple(layers)))
        expected = [before, after][outcomes[-1]][0]
        assert files | {"summary.json": ""} == expected | {"summary.json": ""}
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}
    for copy in copies[outcomes.index(1) - 1 :: 4]:
        assert landslip.update(copy / "event")["rejected_count"] == 1


def test_a_kill_while_vectorize_swaps_loses_no_format(tmp_path, scene, monkeypatch):
    landslip.detect(scene, tmp_path / "out", format="shp,geojson")
    result, options = tmp_path / "out/scene", {"threshold": 0.6, "overwrite": True}
    copies = frozen_at_each_step(
        monkeypatch, result.parent, lambda: landslip.vectorize(result, result, **options)
    )
    assert any(not (copy / "scene/summary.json").exists() for copy in copies)
    for copy in copies:
        assert {"landslides.shp", "landslides.geojson"} <= {
            path.name for path in (copy / "scene").iterdir()
        }
    for copy in [copy for copy in copies if not (copy / "scene/summary.json").exists()][::4]:
        summary = landslip.vectorize(copy / "scene", copy / "scene", **options)
        assert {path.name for path in (copy / "scene").iterdir()} == {
            *summary["files"],
            "summary.json",
        }
        assert {"landslides.dbf", "landslides.geojson", "probability.tif"} <= set(summary["files"])


def test_a_full_disk_changes_nothing(result, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = state(result)
    monkeypatch.setattr(shutil, "copy2", full)
    with pytest.raises(OutputError, match="No space"):
        landslip.update(result, threshold=0.9)
    assert state(result) == before


@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_of_edits_updates_and_undos_loses_a_decision_or_reuses_an_id(result, seed):
    rng = random.Random(seed)
    places = {id: row["shape"] for id, row in by_id(result).items()}
    """Where each id that was ever given has been."""
    decided, earlier, spots = [], [], [pixel_box(232, x, 250, x + 20) for x in range(5, 550, 25)]
    with Gis(result) as gis:
        gis.add_column("note")

    def edit(rows, gis):
        ids = [row["id"] for row in rows]
        row = rng.choice(
            [row for row in rows if ids.count(row["id"]) == 1 and row["id"] > 0] or [None]
        )
        kind = rng.choice(["delete", "confirm", "reshape", "split", "paste", "draw", "check"])
        if kind == "draw" or row is None:
            gis.draw(shape := spots.pop(), note="drawn")
            return decided.append(("landslide", shape))
        id, shape = row["id"], row["shape"]
        left, bottom, right, top = shape.bounds
        parts = [
            shape & shapely.box(left, y, right, y + (top - bottom) / 2)
            for y in (bottom, (top + bottom) / 2)
        ]
        if kind == "paste":
            gis.paste(id, shape := spots.pop())
            return decided.append(("landslide", shape))
        decided[:] = [own for own in decided if not own[1].equals(shape)]
        if kind == "delete":
            gis.delete(id)
            if row["fid"] in settled:
                decided.append(("none", shape))
        elif kind == "confirm":
            gis.set(id, status="confirmed")
            decided.append(("landslide", shape))
        elif kind == "check":
            gis.draw(shape.buffer(2), "checked")
            decided.append(("landslide", shape))
        elif kind == "split":
            gis.set(id, shape=parts[0])
            gis.paste(id, parts[1])
            decided.extend(("landslide", part) for part in parts)
        else:
            gis.set(id, shape=(smaller := affinity.scale(parts[0], 0.99, 0.99)))
            decided.append(("landslide", smaller))
        return None

    settled = {row["fid"] for row in read_layer(result)}
    for _ in range(9):
        if earlier and rng.random() < 0.3:
            landslip.update(result, undo=True)
            was, decided, settled = earlier.pop()
            assert state(result) == was
            for aside in result.glob("*.edited-*"):
                aside.unlink()
            continue
        for _ in range(rng.randrange(3)):
            rows = read_layer(result)
            with Gis(result) as gis:
                edit(rows, gis)
        earlier.append((state(result), list(decided), settled))
        landslip.update(result, threshold=rng.choice([None, 0.05, 0.25, 0.7, 1]))

        rows = read_layer(result)
        settled = {row["fid"] for row in rows}
        for verdict, shape in decided:
            if verdict == "none":
                assert all((row["shape"] & shape).area < 0.1 * shape.area for row in rows)
            else:
                (row,) = [row for row in rows if row["shape"].equals(shape)]
                assert row["status"] != "unchecked"
        every = rows + read_layer(result, "rejected")
        assert len({row["id"] for row in every}) == len(every)
        for row in every:
            assert places.setdefault(row["id"], row["shape"]).intersects(row["shape"])
            places[row["id"]] |= row["shape"]
        assert json.loads((result / "summary.json").read_text())["count"] == len(rows)
