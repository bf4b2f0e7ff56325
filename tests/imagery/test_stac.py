"""STAC items, catalogues and APIs, on the disk and on a real server on loopback."""

import json
import logging
import socket
import traceback
from datetime import date

import numpy as np
import pytest
import shapely
from pydantic import TypeAdapter
from rasterio.warp import transform_geom

import landslip
from landslip.api.inputs import as_paths
from landslip.errors import OptionError, SceneError
from landslip.imagery.products import find_sources
from landslip.imagery.scene import open_scene
from landslip.imagery.source import Source
from landslip.imagery.stac import Choice
from tests.helpers import EAST, UTM, metres, pixel_box, read_whole, write_polygons, write_raster

COLOURS = "red", "green", "blue"
DAYS = "2024-04-01", "2024-04-04", "2024-04-05", "2024-04-07", "2024-04-10"


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


def item_of(name, assets, day=DAYS[0], east=0, **properties):
    geometry = transform_geom(UTM, "EPSG:4326", pixel_box(0, east, 500, east + 400))
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": name,
        "geometry": geometry,
        "bbox": shapely.geometry.shape(geometry).bounds,
        "properties": {"datetime": f"{day}T23:30:00Z", **properties},
        "assets": assets,
        "links": [],
    }


def band_assets(folder, pixels, added=1000, east=0):
    """In files whose names mislead. Reflectance is (value - `added`) / 8,500."""
    assets = {}
    for colour, name, band in zip(COLOURS, ("B02", "B04", "B03"), pixels, strict=True):
        values = band * np.uint16(10) + np.uint16(added)
        write_raster(folder / f"{name}.tif", values, transform=metres(east=EAST + east))
        assets[f"a{name}"] = {
            "href": f"{folder.name}/{name}.tif",
            "eo:bands": [{"name": "x", "common_name": colour}],
            "raster:bands": [{"scale": 1 / 8500, "offset": -1000 / 8500, "nodata": 7}],
        }
    return assets


def chosen(where, aoi=(), dates=None):
    with as_paths({"scenes": where}) as given:
        return [source.name for source in find_sources(given["scenes"], dates, aoi)]


@pytest.fixture
def items(server, hillside):
    """Five dates of one place, and one of another."""
    here = band_assets(server.folder / "here", hillside[0])
    there = band_assets(server.folder / "there", hillside[0], east=9000)
    listed = [item_of(day, here, day) for day in DAYS] + [item_of("far", there, DAYS[2], 9000)]
    links = [{"rel": "item", "href": f"{n}.json"} for n in range(len(listed))]
    for link, item in zip(links, listed, strict=True):
        write_json(server.folder / link["href"], item)
    root = {"type": "Catalog", "stac_version": "1.0.0", "id": "all"}
    down, back = ([{"rel": "child", "href": name}] for name in ("./inner.json", "catalog.json"))
    write_json(server.folder / "inner.json", root | {"links": links + back})
    write_json(server.folder / "catalog.json", root | {"links": down})
    write_json(server.folder / "page.geojson", {"type": "FeatureCollection", "features": listed})
    server.items = json.loads(json.dumps(listed).replace('"href": "', '"href": "/'))
    return listed


@pytest.fixture
def aoi(tmp_path):
    return [write_polygons(tmp_path / "aoi.gpkg", [pixel_box(0, 0, 250, 400)])]


@pytest.mark.parametrize("form", ["1.0", "1.1", "offset applied", "one file", "visual"])
def test_bands_and_values_come_from_the_item(tmp_path, hillside, form):
    pixels = hillside[0]
    assets = band_assets(tmp_path / "a", pixels, added=0 if form == "offset applied" else 1000)
    stated = {"raster:scale": 1 / 8500, "raster:offset": -1000 / 8500}
    if form == "1.1":
        assets = {
            key: {"href": own["href"], "bands": [{"eo:common_name": colour}], **stated}
            for colour, (key, own) in zip(COLOURS, assets.items(), strict=True)
        }
    if form == "one file":
        write_raster(tmp_path / "all.tif", pixels[[2, 1, 0, 0]] * np.uint16(10) + np.uint16(1000))
        bands = [{"eo:common_name": name} for name in ("blue", "green", "red", "nir")]
        assets = {"analytic": {"href": "all.tif", "bands": bands, **stated}}
    write_raster(tmp_path / "picture.tif", pixels if form == "visual" else pixels // 2)
    assets = {"visual": {"href": "picture.tif"}} | ({} if form == "visual" else assets)
    assets["thumbnail"] = {"href": "gone.jpg", "roles": ["thumbnail"]}
    applied = {"earthsearch:boa_offset_applied": form == "offset applied"}
    file = write_json(tmp_path / "item.json", item_of("../a/b:c", assets, **applied))
    (source,) = find_sources([file])
    assert source.name == "_a_b_c"
    stored = TypeAdapter(Source).dump_json(source)
    assert (again := TypeAdapter(Source).validate_json(stored)) == source
    assert np.array_equal(read_whole(again).pixels, pixels)
    assert open_scene(again).spec.date == DAYS[0]


@pytest.mark.parametrize(
    ("key", "stated", "cloud", "clear"),
    [
        ("scl", {}, 9, 5),
        ("qa_pixel", {}, 1 << 3, 1 << 6),
        (
            "q",
            {
                "classification:classes": [
                    {"value": 2, "name": "cloud"},
                    {"value": 1, "name": "no_cloud"},
                ]
            },
            2,
            1,
        ),
        (
            "q",
            {
                "raster:bands": [
                    {
                        "classification:bitfields": [
                            {"name": "cloud_shadow", "offset": 2, "length": 1},
                            {"name": "snow", "offset": 0, "length": 1},
                        ]
                    }
                ]
            },
            5,
            1,
        ),
    ],
)
def test_cloud_and_nodata_come_from_the_item(tmp_path, hillside, key, stated, cloud, clear):
    assets = band_assets(tmp_path / "a", hillside[0]) | {key: {"href": "m.tif", **stated}}
    red = hillside[0][0] * np.uint16(10) + np.uint16(1000)
    red[200:210, 200:210] = 7
    write_raster(tmp_path / "a" / "B02.tif", red)
    classes = np.full((250, 200), clear, np.uint16)
    classes[:50] = cloud
    write_raster(tmp_path / "m.tif", classes, transform=metres(2))
    file = write_json(tmp_path / "item.json", item_of("a", assets))
    (summary,) = landslip.detect(file, tmp_path / "out", outputs="mask")["scenes"]
    assert (summary["cloud_pixels"], summary["mapped_pixels"]) == (100 * 400, 400 * 400 - 100)


@pytest.mark.parametrize(
    "name",
    ["", "catalog.json", "page.geojson", "api", "api POST", "api/collections/c", "api/search"],
)
def test_items_are_chosen_by_place_and_date(server, items, aoi, name):
    name, _, method = name.partition(" ")
    server.token, server.search_method = "SECRET", method or "GET"
    days = date(2024, 4, 4), date(2024, 4, 7)
    for where in server.url(name), *[server.folder / name] * ("api" not in name):
        assert chosen(where, aoi) == list(DAYS)
        assert chosen(where, aoi, days) == list(DAYS[1:4])
        assert chosen(where, aoi, (days[1], None)) == list(DAYS[3:])
        with pytest.raises(SceneError, match=f"2024-04-02/2024-04-03.*{', '.join(DAYS)}") as caught:
            chosen(where, aoi, (date(2024, 4, 2), date(2024, 4, 3)))
        assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_what_cannot_be_chosen_says_why(tmp_path, server, items):
    for name in "api", "api/search":
        with pytest.raises(OptionError, match="--aoi"):
            chosen(server.url(name))
    elsewhere = write_polygons(tmp_path / "aoi.gpkg", [pixel_box(5000, 0, 5100, 100)])
    with pytest.raises(SceneError, match=r"no item that meets --aoi.*2024-04-01"):
        chosen(server.folder, [elsewhere])
    wrong = {
        "red, green and blue.*vv": item_of("radar", {"vv": {"href": "vv.tif"}}),
        "not valid STAC": items[0] | {"properties": {}},
        "links to a local file": item_of("a", {"visual": {"href": (tmp_path / "a.tif").as_uri()}}),
    }
    for cause, item in wrong.items():
        write_json(server.folder / "wrong.json", item)
        with pytest.raises(SceneError, match=cause):
            chosen(server.url("wrong.json"))


def test_an_api_gives_the_local_map_through_faults_and_says_the_cost_first(
    tmp_path, server, items, aoi, caplog
):
    caplog.set_level(logging.DEBUG)
    options = {"aoi": aoi, "dates": DAYS[2], "outputs": "mask"}
    (local,) = landslip.detect(server.folder, tmp_path / "local", **options)["scenes"]
    caplog.clear()
    faults, server.token = iter([503, None, None, "cut", 429]), "TOPSECRET"
    said = []

    def fault(request):
        if not (request.range or "bytes=0-").startswith("bytes=0-"):  # past a header
            said.append(caplog.text)
        return next(faults, None)

    server.fault = fault
    (remote,) = landslip.detect(server.url("api"), tmp_path / "remote", **options)["scenes"]
    assert local["count"]
    assert (remote["files"], remote["date"]) == (local["files"], DAYS[2])
    assert "Reading 1 scene: about 1.2 MB" in said[0]  # three files of 400 kB, and small
    assert "SECRET" not in caplog.text + json.dumps(remote)
    assert landslip.inspect(server.url("api"), aoi=aoi, dates=DAYS[2])["name"] == DAYS[2]


def test_local_inputs_make_no_connection(tmp_path, server, items, aoi, scene, monkeypatch):
    """Python's sockets are watched, and GDAL's would reach the server."""
    links = [{"rel": rel, "href": server.url("catalog.json")} for rel in ("root", "parent", "self")]
    more = {"links": links, "stac_extensions": [server.url("schema.json")]}
    write_json(server.folder / "0.json", items[0] | more)
    root = json.loads((server.folder / "catalog.json").read_text())
    root["links"] += [*links, {"rel": "search", "href": server.url("api/search")}]
    write_json(server.folder / "catalog.json", root)
    tried = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: tried.append(address))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: tried.append(address))
    done = landslip.detect([server.folder, scene], tmp_path / "out", aoi=aoi, dates=DAYS[0])
    assert (len(done["scenes"]), tried, server.requests) == (2, [], [])


def test_an_area_across_the_antimeridian(tmp_path):
    across = shapely.box(790_000, 8_100_000, 850_000, 8_150_000)
    choice = Choice(None, [write_polygons(tmp_path / "fiji.gpkg", [across], "EPSG:32760")])
    west, _, east, _ = choice.bounds
    assert 179 < west < 180
    assert -180 < east < -179
    assert choice.area.area < 1


def test_a_real_catalogue(shared):
    folder, name = shared / "scenes" / "stac", "S2A_33TWL_20230815_0_L2A"
    assert chosen(folder) == chosen(folder / "catalog.json") == chosen(sorted(folder.iterdir()))
    assert len(chosen(folder)) == 3
    facts, by_names = (landslip.inspect(folder / name / end) for end in (f"{name}.json", ""))
    assert (facts["name"], facts["date"], facts["cloud_mask"]) == (name, "2023-08-15", "SCL.tif")
    assert facts["scaling"] == by_names["scaling"]
    assert facts["scaling"]["black"] == (0, 0, 0)
