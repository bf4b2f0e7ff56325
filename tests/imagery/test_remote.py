"""Scenes on a real server, on loopback."""

import json
import logging
import os
import shutil
import subprocess
import sys
import traceback
import zipfile
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from pydantic import TypeAdapter

import landslip
from landslip.api.inputs import as_paths
from landslip.errors import OptionError, SceneError
from landslip.imagery.archives import gdal_name
from landslip.imagery.products import find_sources
from landslip.imagery.scene import open_scene
from landslip.imagery.source import Source
from landslip.imagery.urls import linked, path_of
from landslip.imagery.vsicurl import forget_cached
from landslip.options import ReadOptions
from tests.helpers import (
    PLAIN,
    iou,
    mask_of,
    pixel_box,
    read_band,
    read_whole,
    write_polygons,
    write_raster,
)

TILED = {"tiled": True, "blockxsize": 128, "blockysize": 128, "compress": "deflate"}
IN_BLOCKS = {"window": 128, "stride": 96, "block": 128, "workers": 1, "precision": "fp32"}
TOKEN, LOGIN = "TOPSECRET/alsoSECRET%3D", "ann:SECRETword"


def one(scene, output, **options):
    (summary,) = landslip.detect(scene, output, **options)["scenes"]
    return summary


def maps(summary):
    return summary["files"]["probability.tif"], summary["files"]["mask.tif"]


def pixels_at(url):
    with as_paths({"scenes": url}) as given:
        (source,) = find_sources(given["scenes"])
        return read_whole(source)


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


@pytest.fixture
def served(server, hillside):
    return write_raster(server.folder / "scene.tif", hillside[0], **TILED)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("https://host/a/b.tif", "/vsicurl/https://host/a/b.tif"),
        (Path("https://host/a/b.tif"), "/vsicurl/https://host/a/b.tif"),
        (
            "/vsicurl/https://u:p@host:8/a b.tif?k=1#top",
            "/vsicurl/https://u:p@host:8/a%20b.tif?k=1",
        ),
        ("/vsicurl?url=https%3A%2F%2Fhost%2Fb.tif", "/vsicurl/https://host/b.tif"),
        ("s3://bucket/a/b.tif", "/vsis3/bucket/a/b.tif"),
        ("/vsigs/bucket/b.tif", "/vsigs/bucket/b.tif"),
        ("/vsizip//vsicurl/http://host/a.zip/b.tif", "/vsizip/{/vsicurl/http://host/a.zip}/b.tif"),
        ("http://host/a.zip/b.tif?k=1", "/vsizip/{/vsicurl/http://host/a.zip?k=1}/b.tif"),
        ("/vsigzip//data/b.tif.gz", "/vsigzip//data/b.tif.gz"),
    ],
)
def test_gdal_gets_the_whole_address_and_the_path_has_no_token(given, name):
    with as_paths({"dem": given}) as keywords:
        path = keywords["dem"]
        assert gdal_name(path) == gdal_name(path_of(str(path.resolve()))) == name
    assert not set("?@") & set(str(path) + gdal_name(path))


def test_a_token_goes_only_to_its_own_server():
    base = "https://u:p@host/stac/catalog.json?sig=1"
    assert linked("a/b.tif", base) == "https://u:p@host/stac/a/b.tif?sig=1"
    assert linked("https://host/b.tif?sig=2", base) == "https://u:p@host/b.tif?sig=2"
    for other in "https://other/b.tif", "http://host/b.tif", "https://host:8/b.tif":
        assert linked(other, base) == other


@pytest.mark.parametrize("url", ["ftp://ann:SECRET@host/a.tif", "http://ann:SECRET/x@host/a.tif"])
def test_an_address_that_cannot_serve_is_refused(url, tmp_path):
    with pytest.raises(OptionError) as caught:
        landslip.detect(url, tmp_path)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_every_input_may_be_remote(tmp_path, server, served, hillside):
    folder = server.folder
    write_raster(folder / "before.tif", hillside[0][:, ::-1])
    write_raster(folder / "dem.tif", np.indices((500, 400), np.float32)[0] / 2 + 100)
    write_raster(folder / "exclude.tif", np.uint8(np.indices((500, 400))[1] < 30))
    write_polygons(folder / "aoi.shp", [pixel_box(0, 0, 450, 400)])
    names = {"before": "before.tif", "dem": "dem.tif", "exclude": "exclude.tif", "aoi": "aoi.shp"}
    local = one(served, tmp_path / "local", **{k: folder / v for k, v in names.items()})
    server.token = TOKEN
    urls = {keyword: server.url(name) for keyword, name in names.items()}
    remote = one(server.url("scene.tif"), tmp_path / "remote", **urls)
    assert local["count"]
    assert maps(remote) == maps(local)
    for key in "name", "count", "area_m2", "mapped_area_m2", "new_count", "uncovered_count":
        assert remote[key] == local[key]
    assert one(server.url("scene.tif"), tmp_path / "remote", **urls)["skipped"]
    truth = write_raster(folder / "truth.tif", np.uint8(hillside[1]))
    scores = [landslip.score(local["folder"], own) for own in (truth, server.url("truth.tif"))]
    assert scores[0]["landslide"]["iou"] == scores[1]["landslide"]["iou"] > 0


def test_sidecars_zips_band_files_and_mosaics(server, hillside, caplog):
    pixels, folder = hillside[0], server.folder
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        file = write_raster(folder / "masked.tif", pixels, mask=~hillside[1])
    assert file.with_suffix(".tif.msk").exists()
    assert same(pixels_at(server.url("masked.tif")), read_whole(file))
    write_raster(folder / "placed.png", pixels)
    cuts = iter(["cut"] * 3)
    server.fault = lambda r: next(cuts, None) if r.path.endswith("g.aux.xml") and r.range else None
    assert landslip.inspect(server.url("placed.png"))["pixel_size_m"] == pytest.approx(1, 0.01)

    names = [f"T48RUU_20240403T033539_{band}.tif" for band in ("B04", "B03", "B02")]
    with zipfile.ZipFile(folder / "product.zip", "w") as archive:
        for name, band in zip(names, pixels, strict=True):
            archive.write(write_raster(folder / name, band * np.uint16(10)), f"inner/{name}")
    expected = pixels_at(folder / "product.zip")
    (source,) = find_sources([folder / name for name in names])
    with source.open() as dataset:
        rasterio.shutil.copy(dataset, folder / "stack.vrt", driver="VRT")
    assert same(pixels_at(server.url("stack.vrt")), expected)
    server.token = TOKEN
    pixels_at(server.url("masked.tif"))
    assert "masked.tif.msk beside it, which cannot be read with a token" in caplog.text
    assert same(pixels_at(server.url("product.zip")), expected)
    assert same(pixels_at([server.url(name) for name in names]), expected)


def test_urls_that_differ_only_in_their_query_are_two_scenes(server, served):
    with as_paths(
        {"scenes": [server.url("scene.tif?id=1"), server.url("scene.tif?id=2")]}
    ) as given:
        assert [gdal_name(s.path)[-4:] for s in find_sources(given["scenes"])] == ["id=1", "id=2"]


def test_other_vsi_paths(tmp_path, hillside, scene):
    with rasterio.MemoryFile(scene.read_bytes(), filename="scene.tif") as file:
        assert maps(one(file.name, tmp_path / "a")) == maps(one(scene, tmp_path / "b"))
        assert one(file.name, tmp_path / "a")["skipped"]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(scene, "b.tif")
    assert np.array_equal(pixels_at(f"/vsizip/{tmp_path}/a.zip/b.tif").pixels, hillside[0])


@pytest.mark.parametrize(
    ("kind", "overviews"),
    [("8-bit", "auto"), ("16-bit", "none"), ("alpha", "none"), ("16-bit", "added")],
)
def test_a_sixteenth_costs_under_a_third(tmp_path, server, hillside, kind, overviews):
    pixels = np.tile(hillside[0], (1, 5, 6))[:, :2048, :2048]
    if kind == "16-bit":
        pixels = pixels * np.uint16(11) + np.random.default_rng(0).integers(
            9, size=pixels.shape, dtype="u2"
        )
    if kind == "alpha":
        pixels = np.concatenate([pixels, np.full_like(pixels[:1], 255)])
    file, plain = server.folder / "large.tif", write_raster(tmp_path / "plain.tif", pixels)
    if overviews == "added":
        rasterio.shutil.copy(plain, file, tiled=True, compress="deflate")
        with rasterio.open(file, "r+") as dataset:
            dataset.build_overviews([2, 4, 8])
    else:
        rasterio.shutil.copy(plain, file, driver="COG", blocksize=256, overviews=overviews)
    aoi = write_polygons(tmp_path / "aoi.gpkg", [pixel_box(700, 900, 1212, 1412)])
    options = {"aoi": aoi, "outputs": "probability,mask" + ",report" * (kind != "alpha")}
    remote = one(server.url("large.tif"), tmp_path / "remote", **options)
    assert remote["count"]
    assert server.sent < file.stat().st_size / 3
    assert maps(remote) == maps(one(file, tmp_path / "local", **options))

    with closing(open_scene(path_of(server.url("large.tif")), options=ReadOptions(aoi=aoi))) as own:
        stored = TypeAdapter(Source).dump_json(own.spec.source)
    with as_paths({}):  # which empties GDAL's cache
        server.sent = 0
        with closing(open_scene(TypeAdapter(Source).validate_json(stored))) as again:
            assert again.spec.scaling == own.spec.scaling
    assert server.sent < file.stat().st_size / 3


def test_a_small_area_is_mapped_as_in_the_whole_scene_collar_and_all(tmp_path, hillside):
    pixels = np.tile(hillside[0], (1, 3, 3))
    pixels[:, :, :350] = 0
    file = write_raster(tmp_path / "large.tif", pixels)
    aoi = write_polygons(tmp_path / "aoi.gpkg", [pixel_box(500, 300, 1000, 800)])
    assert open_scene(file, options=ReadOptions(aoi=aoi)).spec.source.focus[0] in (499, 500)
    whole, part = (mask_of(file, **options)[500:1000, 300:800] for options in ({}, {"aoi": aoi}))
    assert np.array_equal(whole == 255, part == 255)
    assert iou(whole, part) > 0.99


@pytest.mark.parametrize("fault", ["cut", pytest.param(429, marks=pytest.mark.slow), 503])
def test_no_failure_of_any_one_request_changes_a_pixel(server, hillside, fault):
    file = write_raster(server.folder / "scene.tif", hillside[0], mask=~hillside[1], **TILED)
    expected = read_whole(file)
    assert same(pixels_at(server.url("scene.tif")), expected)
    for failing in range(sum(request.path == "/scene.tif" for request in server.requests)):
        seen = count()
        server.fault = lambda r, seen=seen, at=failing: (
            fault
            if r.path == "/scene.tif" and at <= next(seen) < at + 5 ** (fault != "cut")
            else None
        )
        assert same(pixels_at(server.url("scene.tif")), expected)


def test_a_server_that_refuses_head_serves(server, served):
    server.fault = lambda request: 403 if request.method == "HEAD" else None
    assert same(pixels_at(server.url("scene.tif")), read_whole(served))


@pytest.mark.parametrize(
    ("ending", "cause"),
    [("stop", "does not answer"), ("expire", "has expired"), ("cut", "breaks off")],
)
def test_it_resumes_and_never_tells_the_token(
    tmp_path, server, served, caplog, capfd, ending, cause
):
    caplog.set_level(logging.DEBUG)
    server.token, server.login = TOKEN, LOGIN

    def end(stage, done, total):
        if (stage, done) == ("Detecting", 5):
            forget_cached()  # as if the scene were too large for GDAL to have read it all ahead
            server.token = "renewedSECRET" if ending == "expire" else TOKEN
            server.fault = lambda request: "cut" if ending == "cut" else None
            if ending == "stop":
                server.stop()

    with pytest.raises(SceneError, match=rf"scene\.tif .*{cause}.*blocks are kept") as caught:
        one(server.url("scene.tif"), tmp_path / "out", progress=end, **IN_BLOCKS)
    told, error = [], caught.value
    while error:
        told, error = [*told, repr(error)], error.__cause__ or error.__context__

    def written():
        files = sorted((tmp_path / "out").rglob("*"))
        return [f"{file} {file.read_bytes() if file.is_file() else ''}" for file in files]

    told += written()
    server.stop()
    server.start().token, server.fault = "renewedSECRET", lambda request: None
    summary = one(server.url("scene.tif"), tmp_path / "out", **IN_BLOCKS)
    assert summary["resumed_blocks"] >= 5
    assert maps(summary) == maps(one(served, tmp_path / "local", **IN_BLOCKS))
    told += [*written(), json.dumps(summary), caplog.text, *capfd.readouterr()]
    assert "scene.tif" in caplog.text
    assert not [text for text in told if "SECRET" in text]


def test_the_command_never_prints_the_token(tmp_path, server, served):
    server.token, server.login = TOKEN, LOGIN
    urls = server.url("scene.tif"), server.url("missing.tif")
    command = sys.executable, "-m", "landslip", "detect", *urls, "-o", tmp_path / "out", "--json"
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, len(json.loads(done.stdout)["scenes"])) == (2, 1)
    assert "missing.tif does not exist on its server (404)" in done.stderr
    assert "SECRET" not in done.stdout + done.stderr


def test_a_changed_file_is_noticed_and_a_stored_scene_opens_again(
    tmp_path, server, served, hillside
):
    first = one(server.url("scene.tif"), tmp_path / "out")
    assert one(server.url("scene.tif"), tmp_path / "out")["skipped"]
    assert np.array_equal(read_whole(Path(first["scene"][0])).pixels, hillside[0])
    size = served.stat().st_size
    os.utime(served, (1e9, 1e9))
    with pytest.raises(landslip.LandslipError, match="--overwrite"):
        one(server.url("scene.tif"), tmp_path / "out")
    write_raster(served, hillside[0][:, :, ::-1], **TILED)
    again = one(server.url("scene.tif"), tmp_path / "out", overwrite=True)
    assert again["settings"]["scene"][0][1] == served.stat().st_size != size
    assert np.array_equal(read_band(Path(again["folder"], "mask.tif")), mask_of(served))


def test_what_cannot_be_read_says_why(tmp_path, server, served):
    (server.folder / "page.tif").write_text("<html>Please sign in</html>")
    shutil.copy(served, server.folder / "short.tif")
    os.truncate(server.folder / "short.tif", served.stat().st_size // 2)
    write_raster(server.folder / "raw.img", np.ones((3, 9, 9), np.uint8), driver="ENVI", **PLAIN)
    causes = {"page.tif": "not of a page", "short.tif": "damaged", "raw.img": "Download it"}
    for name, cause in causes.items():
        with pytest.raises(SceneError, match=f"{name}.*{cause}"):
            one(server.url(name), tmp_path / "out")
    server.ranges = False
    with pytest.raises(SceneError, match="range requests"):
        one(server.url("scene.tif"), tmp_path / "out")


@pytest.mark.parametrize(
    ("tags", "date"),
    [
        ({"ns": "IMAGERY", "ACQUISITIONDATETIME": "2024-04-03 02:15:00"}, "2024-04-03"),
        ({"ACQUISITION_DATE": "20240403"}, "2024-04-03"),
        ({"ACQUISITION_DATE": "2024-13-40"}, None),
        ({"TIFFTAG_DATETIME": "2024:04:03 02:15:00"}, None),
    ],
)
def test_a_file_may_state_its_date(scene, tags, date):
    with rasterio.open(scene, "r+") as dataset:
        dataset.update_tags(**tags)
    assert landslip.inspect(scene)["date"] == date
