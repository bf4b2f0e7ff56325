"""Asset files as people have them: their layers, columns and encodings."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely

from landslip.errors import DatasetError
from landslip.exposure.sources import asset_layers
from tests.exposure.fixtures import box, line, moved, point, read, run, write

HIT, MISSED = point(120, 120), point(700, 900)
LONGITUDE, LATITUDE = (f"{own:.6f}" for own in moved(HIT, "EPSG:4326").coords[0])


def test_every_file_and_layer_gets_a_name_of_its_own(tmp_path):
    (tmp_path / "b").mkdir()
    osm = write(tmp_path / "osm.gpkg", [line((0, 150), (300, 150))], layer="roads")
    write(osm, [box(110, 110, 120, 120)], layer="houses")
    names = ["wells.shp", "b/Wells.gpkg", "zones.fgb", "gpkg x.shp", "wells_unknown.gpkg"]
    files = [write(tmp_path / name, [HIT, point(900, 0)]) for name in names]
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        for file in tmp_path.glob("wells.*"):
            archive.write(file, f"deep/{file.name}")
    picked = Path(f"{shutil.copy(osm, tmp_path / 'one.gpkg')}|layername=roads")
    zones = write(tmp_path / "z.gpkg", [box(0, 0, 9, 9)])
    impact, path = run(tmp_path, assets=[osm, *files, tmp_path / "packed.zip", picked], zones=zones)
    assert set(impact["assets"]) == {
        *"osm_roads osm_houses wells Wells_2 zones_2 wells_unknown packed one".split(),
        "assets_gpkg x",
    }
    assert impact["assets"]["wells"]["unknown_layer"] == "wells_unknown_2"
    assert impact["assets"]["one"]["length_m"] == pytest.approx(150, abs=0.01)
    assert {len(read(path, name)["shapes"]) for name in (*impact["assets"], "zones")} == {1}


def test_the_folders_of_a_kml_file_are_one_layer(tmp_path):
    mark = f"<Point><coordinates>{LONGITUDE},{LATITUDE},0</coordinates></Point>"
    folders = (
        f"<Folder><name>{n}</name><Placemark><name>{n}</name>{mark}</Placemark></Folder>"
        for n in ("école", "pont")
    )
    (tmp_path / "a.kml").write_bytes(f"<kml><Document>{''.join(folders)}</Document></kml>".encode())
    impact, path = run(tmp_path, assets=tmp_path / "a.kml")
    assert [own["name"] for own in impact["assets"]["a"]["worst"]] == ["école", "pont"]
    assert pyogrio.read_info(path, "a")["geometry_type"] == "Point Z"


def test_columns_keep_their_names_types_and_nulls(tmp_path):
    null = [False, True, False]
    fields = {
        "osm_id": np.array([50, 60, 70]),
        "cell": np.ma.array([2**60 + 1, 0, 5], mask=null),
        "open": np.ma.array([True, False, False], mask=null),
        "built": np.array(["1999-12-31", "NaT", "NaT"], "M8[D]"),
        "confirmed": ["by post", None, "no"],
        "geom": ["台9線", "b", "c"],
        "fid": ["x", "x", "x"],
    }
    keys = {"FID": "osm_id", "GEOMETRY_NAME": "shape"}
    assets = write(tmp_path / "a.gpkg", [HIT, HIT, MISSED], fields, layer_options=keys)
    _, path = run(tmp_path, assets=assets)
    before, after = pyogrio.read_info(assets), pyogrio.read_info(path, "a")
    assert list(after["fields"][1:7]) == list(before["fields"])
    assert list(after["dtypes"][1:7]) == list(before["dtypes"])
    assert after["geometry_type"] == "Point"
    keys, cells, *_ = pyogrio.raw.read(path, "a", where="cell IS NOT NULL")[3]
    assert (after["fields"][0], keys.tolist(), cells.tolist()) == ("osm_id", [50], [2**60 + 1])
    hit = read(path, "a")
    assert (hit["built"], hit["geom"]) == (["1999-12-31", None], ["台9線", "b"])
    assert (hit["confirmed"], hit["confirmed_2"]) == (["by post", None], [False, False])


def test_times_lists_and_names_that_differ_in_case(tmp_path):
    properties = {"at": "2024-04-03T07:58:00+08:00", "tags": ["a", "é"], "Ref": "x", "ref": "y"}
    geometry = shapely.geometry.mapping(moved(HIT, "EPSG:4326"))
    feature = {"type": "Feature", "properties": properties, "geometry": geometry}
    (tmp_path / "a.geojson").write_text(json.dumps(feature))
    hit = read(run(tmp_path, assets=tmp_path / "a.geojson")[1], "a")
    assert (hit["at"], json.loads(hit["tags"][0])) == (["2024-04-02T23:58:00Z"], ["a", "é"])
    assert (hit["Ref"], hit["ref_2"]) == (["x"], ["y"])


@pytest.mark.parametrize(
    ("encoding", "name", "stated"),
    [
        ("CP932", "輪島市立河井小学校", True),
        ("CP1251", "Школа", True),
        ("UTF-8", "花蓮縣", False),
    ],
)
def test_a_shapefile_is_read_in_its_true_encoding(tmp_path, encoding, name, stated):
    assets = write(tmp_path / "a.shp", [HIT], {"name": [name]}, encoding=encoding)
    if not stated:
        (tmp_path / "a.cpg").unlink()
    assert read(run(tmp_path, assets=assets)[1], "a")["name"] == [name]


def test_damage_is_an_error(tmp_path):
    assets = write(tmp_path / "a.shp", [HIT] * 9, {"name": ["École"] * 9}, encoding="CP1252")
    (tmp_path / "a.cpg").write_text("UTF-8")
    with pytest.raises(DatasetError, match=r"a\.shp has text that is not in the encoding"):
        run(tmp_path, assets=assets)
    assets.write_bytes(assets.read_bytes()[:-60])
    with pytest.raises(DatasetError, match="cut short"):
        run(tmp_path, assets=assets)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name,code,lon,lat\nÉcole,007,{x},{y}\nlost,1,NA,#N/A\n", "utf-8"),
        ("name,code,Longitude (°),Latitude (°)\r\nÉcole,007,{x}° E,{y}N\r\nlost\r\n", "utf-8-sig"),
        ("sep=;\nSchools;;;\n\nname;code;LAT;LONG\nÉcole;007;{y,};{x,}\n;;;\nlost;;;\n", "utf-8"),
        ("name\tcode\tX\tY\nÉcole\t007\t{x}\t{y}\nlost\t1\t\t\n", "utf-8"),
    ],
)
def test_points_as_spreadsheets_save_them(tmp_path, text, encoding):
    values = {"x": LONGITUDE, "y": LATITUDE}
    values |= {f"{name},": value.replace(".", ",") for name, value in values.items()}
    (tmp_path / "a.csv").write_bytes(text.format_map(values).encode(encoding))
    impact, path = run(tmp_path, assets=tmp_path / "a.csv")
    assert (read(path, "a")["name"], read(path, "a")["code"]) == (["École"], ["007"])
    assert (impact["assets"]["a"]["features"], read(path, "a_unknown")["name"]) == (2, ["lost"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,east,north\na,1,2", "no columns of coordinates"),
        ("", "no columns of coordinates"),
        ("lon,lat\n1,2\n30.7,106.9", "line 3: '106.9' is not a latitude"),
        ("x,y\n680120,3399880", "line 2: '680120' is not a longitude"),
        ("lon,lat\n10,5,30,7", "line 2, has more values"),
        ('lon,lat,name\n1,2,"open\n3,4,b', "not valid CSV"),
    ],
)
def test_a_csv_that_is_not_clear_is_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(DatasetError, match=cause):
        run(tmp_path, assets=tmp_path / "a.csv")


def test_text_in_an_encoding_that_nothing_states_is_refused_with_the_cure(tmp_path):
    (tmp_path / "a.csv").write_bytes("name,lon,lat\nÉcole,1,2\n".encode("cp1252"))
    with pytest.raises(DatasetError, match="Save it as CSV UTF-8"):
        asset_layers(tmp_path / "a.csv")[0][1]()
    assets = write(tmp_path / "b.shp", [HIT], {"name": ["かわい小学校"]}, encoding="CP932")
    (tmp_path / "b.cpg").unlink()
    with pytest.raises(DatasetError, match=r"\.cpg"):
        asset_layers(assets)[0][1]().take(np.array([0]))
