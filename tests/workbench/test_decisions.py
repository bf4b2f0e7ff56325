"""What decisions leave in the GeoPackage, and that the update which follows agrees."""

import json
import random
import threading

import numpy as np
import pytest
import shapely
from scipy import ndimage

import landslip
from landslip.workbench import orders
from tests.gis import Gis
from tests.helpers import pixel_box, read_band
from tests.workbench.client import reviewing, shape_of, statuses, stored


def across(outline, share=0.5):
    left, top, right, bottom = shape_of(outline).bounds
    return [[x, top + share * (bottom - top)] for x in (left - 5, right + 5)]


def inventory(result):
    return {row["id"]: (row["status"], round(row["shape"].area)) for row in stored(result)}


def test_a_split_keeps_the_users_columns_and_the_id_of_the_larger_part(result):
    with Gis(result) as gis:
        gis.add_column("kind")
        gis.sql.execute("UPDATE landslides SET kind = 'flow'")
    with reviewing(result) as client:
        whole = client.outlines()[0]
        parts = client.decide("split", whole, points=across(whole, 0.7))
        assert max(parts, key=lambda part: part["pixels"])["key"] == whole["key"]
        assert sum(part["pixels"] for part in parts) == pytest.approx(whole["pixels"], abs=3)
        client.decide("reject", parts[0])
        client.decide("note", parts[0], text="a road")
        client.decide("restore", parts[0])
    rows = {row["id"]: row for row in stored(result)}
    assert [rows[part["key"]]["kind"] for part in parts] == ["flow", "flow"]
    assert rows[parts[0]["key"]]["note"] == "a road"


def test_an_outline_drawn_in_place_of_a_rejected_one_stays(result):
    with reviewing(result) as client:
        first = client.outlines()[0]
        client.decide("reject", first)
        (drawn,) = client.decide("draw", shape=shape_of(first).buffer(2))
    assert statuses(result)[drawn["key"]] == "drawn"
    assert statuses(result)[first["key"]] == "rejected"


@pytest.mark.parametrize("seed", range(4))
def test_the_update_changes_nothing_that_any_run_of_decisions_left(result, seed):
    chance = random.Random(seed)
    with reviewing(result) as client:
        for _ in range(60):
            outlines = client.outlines()
            one, state = chance.choice(outlines), client.get("state")
            shape = shape_of(one)
            near = [own for own in outlines if shape_of(own).distance(shape) < 20]
            blob = shapely.Point(chance.choice(shape.exterior.coords)).buffer(chance.uniform(4, 25))
            do = chance.choice(
                "confirm reject restore restore split merge extend trim draw undo redo".split()
            )
            if do in ("undo", "redo"):
                assert not state[do] or client.retrace(do)
                continue
            if do == "draw":
                blob = chance.choice([blob, shape.buffer(1)])
            targets = {"merge": chance.sample(near, min(2, len(near))), "draw": []}.get(do, [one])
            asked = {
                "do": do,
                "frame": client.facts["frame"],
                "targets": [{key: own[key] for key in ("key", "stamp")} for own in targets],
                "polygons": [[list(blob.exterior.coords)]],
                "points": across(one, chance.uniform(0.1, 0.9)),
            }
            assert client.ask("decide", asked)[0] in (200, 400, 409)
            if chance.random() < 0.03:
                assert client.run("finish")["state"] == "done"
        before = inventory(result)
        shown = {own["key"] for own in client.outlines() if own["status"] != "rejected"}
    after = inventory(result)
    assert shown == set(before) == set(after)
    for id, (status, area) in before.items():
        assert (status == "unchecked", area) == (after[id][0] == "unchecked", after[id][1])


def test_undo_goes_back_through_every_step_and_redo_forward(client, result):
    first, second, third, *_ = client.outlines()
    states = [inventory(result)]
    for step in (
        lambda: client.decide("reject", first),
        lambda: client.decide("split", second, points=across(second)),
        lambda: client.decide("note", third, text="adds a column"),
        lambda: client.decide("check", shape=shapely.box(0, 0, 576, 512)),
    ):
        step()
        states.append(inventory(result))
    assert "unchecked" not in statuses(result).values()
    for way, expected in (("undo", states[-2::-1]), ("redo", states[1:])):
        for state in expected:
            client.retrace(way)
            assert inventory(result) == state
        assert client.get("state")[way] is None
        assert len(stored(result, "checked")) == (way == "redo")
    client.run("finish")
    assert client.get("state")["undo"] is None


def test_what_a_gis_changed_meanwhile_is_not_decided_on_or_undone(client, result):
    first, second, *_ = client.outlines()
    client.decide("confirm", second)
    step = client.get("state")["undo"]["step"]
    with Gis(result) as gis:
        for outline, top in ((first, 0), (second, 20)):
            gis.set(outline["key"], shape=pixel_box(top, 0, top + 9, 9))
    assert "changed elsewhere" in client.decide("reject", first, status=409)
    assert "changed elsewhere" in client.get("undo", {"step": step}, 409)["error"]
    assert inventory(result)[first["key"]] == ("unchecked", 81)
    assert inventory(result)[second["key"]] == ("confirmed", 81)


def test_a_lagging_tab_does_not_undo_what_it_has_not_seen(client, result):
    first, second, *_ = client.outlines()
    client.decide("confirm", first)
    step = client.get("state")["undo"]["step"]
    client.decide("confirm", second)
    client.get("undo", {"step": step}, 409)
    assert list(statuses(result).values()).count("confirmed") == 2


def test_rows_that_a_gis_adds_are_taken_in_and_another_update_is_noticed(client, result):
    count, draft = len(client.outlines()), client.get("state")["draft"]
    with Gis(result) as gis:
        gis.draw(pixel_box(0, 0, 9, 9))
    assert client.ended()["state"] == "done"
    assert {own["key"]: own["status"] for own in client.outlines()}[count + 1] == "drawn"
    landslip.update(result, threshold=1)
    assert client.get("state")["draft"] == draft + 2
    assert {own["key"] for own in client.outlines()} == set(statuses(result))


@pytest.fixture
def redraft(monkeypatch):
    """Finish becomes a new draft at a higher threshold, which waits once at the gate."""
    waiting, gate, runs = threading.Event(), threading.Event(), []

    def work(bench, job):
        def draft(progress):
            def slowly(stage, done, total):
                waiting.set()
                assert gate.wait(60)
                progress(stage, done, total)

            runs.append(1)
            landslip.update(bench.folder, threshold=0.97, progress=slowly)

        bench.update(draft, job.progress)

    monkeypatch.setattr(orders, "_finish", work)
    monkeypatch.setattr("landslip.workbench.bench.PAUSE", 0.01)
    yield waiting, gate, runs
    gate.set()


def test_decisions_during_a_redraft_and_overtaken_by_it_both_count(client, result, redraft):
    (waiting, gate, runs), (first, second, third, *_) = redraft, client.outlines()
    client.get("start", {"job": "finish"})
    assert waiting.wait(60)
    client.decide("confirm", first)
    assert "still running" in client.get("start", {"job": "learn"}, 409)["error"]
    gate.set()
    assert client.ended()["state"] == "done"
    assert len(runs) == 2
    assert second["stamp"] not in [own["stamp"] for own in client.outlines()]
    (confirmed,) = client.decide("confirm", second)
    assert (confirmed["key"], confirmed["stamp"]) == (second["key"], second["stamp"])
    client.decide("reject", third)
    client.decide("confirm", third, status=409)
    now = statuses(result)
    assert [now[own["key"]] for own in (first, second, third)] == ["confirmed"] * 2 + ["rejected"]


def test_stopped_work_changes_nothing(client, result, redraft):
    before = inventory(result)
    client.get("start", {"job": "finish"})
    client.get("stop", {})
    redraft[1].set()
    assert client.ended()["state"] == "stopped"
    assert inventory(result) == before


def test_the_queues_are_in_their_order_and_leave_out_what_is_decided(client):
    outlines = client.outlines()
    client.decide("confirm", outlines[0])
    largest = [item["outline"] for item in client.get("queues/largest")["items"]]
    assert [own["key"] for own in largest] == [own["key"] for own in outlines[1:]]
    doubtful = client.get("queues/doubtful")["items"][0]["outline"]
    larger_half = largest[: (len(largest) + 1) // 2]
    assert doubtful["confidence"] == min(own["confidence"] for own in larger_half)
    square = client.get("queues/squares")["items"][0]
    client.decide("check", shape=shapely.box(*square["bounds"]))
    assert square not in client.get("queues/squares")["items"]
    assert client.get("state")["checked"]["pixels"] == shapely.box(*square["bounds"]).area


def test_a_missed_scar_is_queued_and_its_outline_proposed(result, slopes):
    landslip.update(result, min_area=1e6)
    with reviewing(result) as client:
        assert client.outlines() == []
        x, y = client.get("queues/misses")["items"][0]["point"]
        proposal = client.get(f"proposal?x={x}&y={y}")
        sizes = [size["pixels"] for size in proposal["sizes"]]
        assert len(sizes) > 1
        assert sizes == sorted(sizes)
        client.decide("draw", shape=shape_of(proposal["sizes"][proposal["best"]]))
        assert [x, y] not in [item["point"] for item in client.get("queues/misses")["items"]]
        assert "mapped already" in client.get(f"proposal?x={x}&y={y}", status=400)["error"]

    labels = ndimage.label(slopes[1])[0]
    scar, drawn = labels == labels[int(y), int(x)], read_band(result / "mask.tif") == 1
    assert np.sum(scar & drawn) / np.sum(scar | drawn) > 0.8


def test_the_judge_is_told_nothing_and_the_estimate_is_the_updates(client, result, slopes):
    assert client.get("sample") == {"points": []}
    assert client.run("sample", points=60)["state"] == "done"
    points = client.get("sample")["points"]
    assert [point["key"] for point in points] == list(range(1, 61))
    assert set(points[0]) == {"key", "stamp", "point", "verdict"}
    assert client.get("estimate")["estimate"] is None
    for point in points:
        client.decide("judge", point, verdict=int(slopes[1][*map(int, point["point"][::-1])]))
    assert "estimate" not in json.dumps([client.get("state"), client.get("facts")])
    live = client.get("estimate")["estimate"]
    assert "judged" in client.run("sample")["error"]
    client.run("finish")
    assert live == json.loads((result / "summary.json").read_text())["estimate"]


def test_learning_previews_the_view_and_redraws_only_unchecked_ground(client, result, monkeypatch):
    assert "no landslide" in client.run("learn")["error"]
    outlines, previews, redrawn = client.outlines(), [], orders._redrawn
    monkeypatch.setattr(orders, "_redrawn", lambda *a: previews.append(redrawn(*a)))
    for outline in outlines:
        if shape_of(outline).bounds[0] < 384:
            client.decide("reshape", outline, shape=shape_of(outline).buffer(4))
    client.decide("check", shape=shapely.box(0, 0, 384, 512))
    before = inventory(result)
    job = client.run("learn", view={"left": 0, "top": 0, "right": 576, "bottom": 512})
    assert job["outcome"]["iou_after"] > job["outcome"]["iou_before"], job
    after = inventory(result)
    assert all(after[id] == row for id, row in before.items() if row[0] != "unchecked")
    old, new = (sum(a for s, a in own.values() if s == "unchecked") for own in (before, after))
    assert new > 1.05 * old
    assert shape_of({"polygons": previews[0]}).area == pytest.approx(new, rel=0.05)
    assert (result / "model.landslip").exists()


@pytest.mark.slow
def test_fine_tuning_trains_in_a_process_and_applies_its_model(client, result, monkeypatch):
    assert "checked" in client.run("tune")["error"]
    monkeypatch.setattr(orders, "MINUTES", 0.02)
    client.decide("check", shape=shapely.box(0, 0, 576, 512))
    job = client.run("tune")
    assert job["state"] == "done", job
    model = json.loads((result / "summary.json").read_text())["model"]["file"]
    assert model == job["outcome"]["model"] == str(result.parent / "event-run-1/model.landslip")
