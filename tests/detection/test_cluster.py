"""A real scheduler and real worker processes, on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import geopandas
import pytest
import rioxarray

import landslip
from landslip.detection import cluster
from landslip.errors import OptionError
from tests.helpers import UTM, pixel_box, write_polygons, write_raster

IN_BLOCKS = {"window": 64, "stride": 32, "block": 64, "precision": "fp32", "device": "cpu"}
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start(stack, log, *arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOCAL]
    process = stack.enter_context(
        subprocess.Popen(command, stderr=stack.enter_context(log.open("w")))
    )
    stack.callback(process.kill)
    return process


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def dask(tmp_path):
    """The address, and the workers' processes."""
    with ExitStack() as stack:
        file = tmp_path / "scheduler.json"
        start(stack, tmp_path / "scheduler.log", "scheduler", "--port", 0, "--scheduler-file", file)
        logs = [tmp_path / f"worker{number}.log" for number in (0, 1)]
        options = "--scheduler-file", file, "--no-nanny", "--nthreads", 1
        workers = [start(stack, log, "worker", *options) for log in logs]
        until(lambda: all("Registered to" in log.read_text() for log in logs))
        yield json.loads(file.read_text())["address"], workers


def test_the_result_is_a_local_runs_even_if_workers_die(tmp_path, hillside, dask, monkeypatch):
    address, workers = dask
    monkeypatch.chdir(tmp_path)  # which the workers do not share
    scenes = [write_raster(tmp_path / f"{n}.tif", hillside[0][:, n:]).name for n in (0, 1)]
    aoi = write_polygons(tmp_path / "aoi.gpkg", [pixel_box(0, 0, 450, 400)]).name

    def rasters(folder, scenes, **options):
        done = landslip.detect(scenes, folder, aoi=aoi, **IN_BLOCKS, **options)["scenes"]
        return [(s["files"]["probability.tif"], s["files"]["mask.tif"], s["count"]) for s in done]

    local = rasters("local", scenes)
    assert rasters("many", scenes, cluster=address) == local
    usual = {"precision": "fp32", "device": "cpu", "merge": True, "outputs": "mask,polygons"}
    merged = [
        landslip.detect(scenes, f"m{at}", cluster=own, **usual)
        for at, own in enumerate([None, address])
    ]
    here, there = ((s["files"]["mask.tif"], s["revision"]) for own in merged for s in own["scenes"])
    assert here == there
    with cluster.distributed.Client(address, set_as_default=False) as client:
        loads = client.run(
            lambda: (
                __import__("sys").modules["landslip.detection.remote"]._engine.cache_info().misses
            )
        )
    assert list(loads.values()) == [2, 2]  # once for each run's windowing

    with monkeypatch.context() as patch:
        patch.setattr(cluster, "__version__", "9.9")
        with pytest.raises(OptionError, match="scheduler needs Landslip 9"):
            rasters("other", scenes, cluster=address)

    def kill(number, at):
        return lambda stage, done, total: (
            (stage, done) == ("Detecting", at) and workers[number].kill()
        )

    assert rasters("killed", scenes[0], cluster=address, progress=kill(0, 10)) == local[:1]

    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 1)
    with pytest.raises(OptionError, match="no worker"):
        rasters("stopped", scenes[0], cluster=address, progress=kill(1, 10))
    (resumed,) = landslip.detect(scenes[0], "stopped", aoi=aoi, **IN_BLOCKS)["scenes"]
    assert resumed["resumed_blocks"] >= 10
    assert resumed["files"]["probability.tif"] == local[0][0]


def test_workers_get_tokens_and_what_is_in_memory(tmp_path, hillside, dask, server):
    file = write_raster(server.folder / "scene.tif", hillside[0])
    aoi, server.token = geopandas.GeoSeries([pixel_box(0, 0, 450, 400)], crs=UTM), "TOPSECRET"

    def rasters(folder, scenes, **options):
        done = landslip.detect(scenes, tmp_path / folder, aoi=aoi, **IN_BLOCKS, **options)["scenes"]
        return [summary["files"]["mask.tif"] for summary in done]

    scenes = [server.url("scene.tif"), rioxarray.open_rasterio(file)]
    assert rasters("many", scenes, cluster=dask[0]) == 2 * rasters("local", file)
    server.token = "renewedSECRET"
    assert rasters("again", server.url("scene.tif"), cluster=dask[0]) == rasters("local", file)
    assert not [log for log in tmp_path.glob("*.log") if "SECRET" in log.read_text()]


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:abc", "http://127.0.0.1:1"])
def test_a_malformed_address_is_refused(tmp_path, scene, address):
    with pytest.raises(OptionError, match="such as tcp://"):
        landslip.detect(scene, tmp_path / "out", cluster=address)


def test_a_scheduler_that_is_not_there_is_a_clear_error(tmp_path, scene, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(OptionError, match=f"{address}: no Dask scheduler answers"):
            landslip.detect(scene, tmp_path / "out", cluster=address)
    assert not (tmp_path / "out").exists()
