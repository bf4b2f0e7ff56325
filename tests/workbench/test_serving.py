"""The command, its guards, and the kinds of result that it opens."""

import json
import shutil
import signal
import socket
import tarfile
from pathlib import Path

import numpy as np
import pytest
from affine import Affine

import landslip
from landslip.errors import OptionError, OutputError
from landslip.inventory.pending import has_edits
from landslip.workbench import tiles
from tests.helpers import EAST, NORTH, PLAIN, UTM, metres, write_raster
from tests.workbench.client import Client, command, reviewing, statuses

NO_TORCH = "import sys; sys.modules.update(dict.fromkeys(['torch', 'timm', 'lightning']))"


@pytest.fixture(scope="module")
def guarded(draft, tmp_path_factory):
    """Nothing that is asked of it may change the result."""
    result = shutil.copytree(draft, tmp_path_factory.mktemp("guarded") / "event")
    with reviewing(result) as client:
        yield client
        assert not has_edits(result)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_the_decisions_taken_in(result, number):
    with command(result, NO_TORCH) as (process, url):
        client = Client(url)
        assert not client.facts["canTune"]
        client.decide("reject", client.outlines()[0])
        with pytest.raises(OutputError, match="under review already"):
            landslip.review(result)
        process.send_signal(number)
        assert process.communicate(timeout=60)[0] == b""
        assert process.returncode == 0
    assert json.loads((result / "summary.json").read_text())["rejected_count"] == 1
    assert not has_edits(result)


def test_the_function_opens_a_browser_and_returns_the_summary(result, monkeypatch, capsys):
    def browse(url):
        try:
            client = Client(url)
            client.decide("confirm", client.outlines()[0])
        finally:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("webbrowser.open", browse)
    assert landslip.review(result)["statuses"]["confirmed"] == 1
    assert capsys.readouterr().out.startswith("http://127.0.0.1:")


def test_a_port_in_use_is_an_error_that_names_it(result):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(OptionError, match=f"Port {port} cannot be used.*--port"):
            landslip.review(result, port=port)


@pytest.mark.parametrize("path", ["", "state", "tiles/later/0/0/0", "report", "static/main.js"])
def test_everything_needs_the_secret_the_host_and_the_origin(guarded, path):
    status, headers, _ = guarded.ask(path)
    assert status == 200
    assert headers["Referrer-Policy"] == "no-referrer"
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "Set-Cookie" not in headers
    root, port = guarded.parts.path, guarded.parts.port
    for wrong in ("/", f"{root[:-2]}/", f"{root[:-1]}x/", "/%FF/"):
        assert guarded.ask(wrong + path)[0] == 403
    for host in (f"example.test:{port}", "127.0.0.1"):
        assert guarded.ask(path, Host=host)[0] == 403
    for origin in ("null", "http://example.test", f"http://127.0.0.1:{port + 1}"):
        assert guarded.ask(path, Origin=origin)[0] == 403


@pytest.mark.parametrize(
    "path",
    [
        "static/../routes.py",
        "static/%2e%2e/routes.py",
        "static/leaflet/../page.html",
        "summary.json",
        "tiles/other/0/0/0",
        "queues/other",
        "outlines/999",
    ],
)
def test_it_serves_only_what_is_its_own(guarded, path):
    assert guarded.get(path, status=404)["error"]


def test_bad_requests_get_a_reason(guarded):
    first, second, *_ = guarded.outlines()
    far = max(guarded.outlines(), key=lambda own: abs(own["key"] - first["key"]))
    for do, outlines, details, reason in [
        ("delete", [first], {}, "do"),
        ("_take_in", [first], {}, "do"),
        ("confirm", [], {}, "select an outline"),
        ("split", [first, second], {}, "exactly one"),
        ("split", [first], {"points": [[0, 0], [0, 0]]}, "does not divide"),
        ("merge", [first], {}, "two landslides"),
        ("merge", [first, far], {}, "px apart"),
        ("draw", [], {"polygons": [[[[0, 0], [5, 5], [9, 9]]]]}, "encloses no pixel"),
        ("draw", [], {"polygons": [[[[-9, 0], [-5, 9], [-1, 0]]]]}, "encloses no pixel"),
        ("draw", [], {"polygons": [[[[0, 0], [9, float("nan")], [9, 0]]]]}, "finite"),
        ("trim", [first], {"polygons": [[[[-9, -9], [2e3, -9], [-9, 2e3]]]]}, "reject it"),
        ("uncheck", [], {}, "No checked ground"),
        ("note", [first], {"text": "x" * 2001}, "2000"),
        ("note", [first], {"text": "\ud800"}, "text"),
        ("judge", [first], {"verdict": 2}, "verdict"),
    ]:
        assert reason in guarded.decide(do, *outlines, status=400, **details)
    for do, outline, details in [
        ("restore", first, {}),
        ("judge", first, {}),
        ("confirm", first | {"key": 999}, {}),
        ("confirm", first, {"frame": "other"}),
    ]:
        guarded.decide(do, outline, status=409, **details)
    for body in ("{", "[]", "[" * 100_000, b"\xff"):
        guarded.get("decide", body, 400)
    for path in ("view?left=x", "proposal?x=-1&y=0", "tiles/later/0/9/0", "estimate"):
        guarded.get(path, status=400)
    guarded.get("start", {"job": "sample", "points": 1}, 400)
    guarded.get("undo", {"step": 1}, 409)
    assert guarded.get("view?left=9&top=9&right=0&bottom=0")["outlines"] == []
    assert guarded.get("lasso", {"ring": [[0, 0]] * 3})["outlines"] == []
    assert guarded.ask("stop", "{}", **{"Content-Type": "text/plain"})[0] == 415
    assert guarded.ask("stop", "{}", **{"Content-Length": "9000000"})[0] == 413
    assert guarded.ask("decide")[0] == 405


def likeness(tile, plane):
    return np.corrcoef(tile[: plane.shape[0], : plane.shape[1]].ravel(), plane.ravel())[0, 1]


@pytest.mark.parametrize("kind", ["plain", "south-up", "merged", "gone", "dark"])
def test_any_result_shows_upright_and_takes_a_decision(tmp_path, hillside, kind, monkeypatch):
    (pixels, scars), path, options = hillside, tmp_path / "in" / "a.tif", {}
    if kind == "south-up":
        write_raster(path, pixels[:, ::-1], UTM, Affine(1, 0, EAST, 0, 1, NORTH - 500))
    elif kind == "merged":
        write_raster(path, pixels[:, :, :250])
        write_raster(path.with_stem("b"), pixels[:, :, 200:], transform=metres(east=EAST + 200))
        options = {"merge": True}
    elif kind == "dark":
        write_raster(path, pixels // 3)
        options = {"threshold": 0.1, "range": (0, 255)}
    else:
        write_raster(path, pixels, **PLAIN if kind == "plain" else {})
    landslip.detect(sorted(path.parent.iterdir()), tmp_path, name="result", **options)
    if kind == "gone":
        path.unlink()
    monkeypatch.setattr(tiles, "COARSE", 1)
    with reviewing(tmp_path / "result") as client:
        assert client.facts["imagery"] == ("thumbnail" if kind == "gone" else "whole")
        tile = client.tile("later/0/0/0")
        assert likeness(tile[..., 0], pixels[0]) > 0.95
        assert tile[:500, :400, 0][scars].mean() > 170
        assert tile[..., 3].sum() == 255 * 500 * 400
        assert likeness(client.tile("later/1/0/0")[..., 0], pixels[0, ::2, ::2]) > 0.9
        assert likeness(client.tile("probability/0/0/0")[..., 3], scars) > 0.6
        (confirmed,) = client.decide("confirm", client.outlines()[0])
    assert statuses(tmp_path / "result")[confirmed["key"]] == "confirmed"


def test_a_result_of_release_0_2_opens(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with reviewing(tmp_path / "out" / "scene") as client:
        (confirmed,) = client.decide("confirm", client.outlines()[0])
    assert statuses(tmp_path / "out" / "scene")[confirmed["key"]] == "confirmed"
