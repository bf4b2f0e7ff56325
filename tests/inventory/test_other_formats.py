"""GeoJSON, Shapefile, CSV and KMZ from a GeoPackage to which a user has added columns."""

import csv
import json
import sqlite3
import zipfile
from contextlib import closing
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

from landslip.errors import SceneError
from landslip.imagery.grid import Grid
from landslip.inventory.formats import distinct, write_formats
from tests.helpers import METRE, UTM, pixel_box

GRID = Grid((100, 100), METRE, CRS.from_string(UTM))
FILES = [f"landslides.{end}" for end in ("geojson", "shp", "csv", "kmz")]
POLYGONS = [
    pixel_box(0, 0, 30, 30) - pixel_box(5, 5, 25, 25),
    pixel_box(40, 0, 50, 10) | pixel_box(40, 20, 50, 30),
    pixel_box(60, 0, 70, 10),
]
MARKUP = '<img src=x> & "]]>" $[name]\r\nsecond line'
TO_MAP = pyproj.Transformer.from_crs(4326, UTM, always_xy=True).transform


def texts(*values):
    return np.array(values, object)


def write_layer(path, fields, polygons=POLYGONS, crs=UTM):
    pyogrio.raw.write(
        path,
        shapely.to_wkb(np.array(polygons, object)),
        [np.ma.getdata(column) for column in fields.values()],
        list(fields),
        field_mask=[np.ma.getmaskarray(column) for column in fields.values()],
        layer="landslides",
        geometry_type="Unknown",
        crs=crs,
        layer_options={"GEOMETRY_NAME": "the shape"},
    )
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    fields = {
        "id": np.array([3, 7, 9]),
        "area_m2": np.array([1500.123456, 200, np.nan]),
        "perimeter_m": np.array([200.0, 80, 40]),
        "truncated": np.ma.array([True, False, False], mask=[0, 0, 1]),
        "status": texts("unchecked", "confirmed", "drawn"),
        "first_seen": np.array(["2024-04-03", "NaT", "NaT"], "M8[D]"),
        'the "note"': texts(MARKUP, "=1+1", "-5"),
        "=sum": texts("@a", "\tb", "-c\r=d"),
        "崩壊の種類と規模": texts("土石流", None, "+1"),
        "observation one": np.ma.array([2**60 + 1, -4, 0], mask=[0, 0, 1]),
        "observation two": np.array([-1e-7, 1, 2]),
        "Longitude": texts("east", "west", None),
        "geom": texts("a", "b", "c"),
        "visited": np.array(["2024-04-05T10:30", "NaT", "NaT"], "M8[ms]"),
    }
    path = write_layer(folder / "landslides.gpkg", fields)
    with closing(sqlite3.connect(path)) as database:
        database.execute("ALTER TABLE landslides ADD COLUMN photo BLOB DEFAULT x'00ff'")
    write_formats(path, GRID, folder, FILES)
    return folder


def test_geojson_keeps_every_name_and_value(folder):
    first, second, third = json.loads((folder / FILES[0]).read_bytes())["features"]
    own = first["properties"]
    assert (own['the "note"'], own["崩壊の種類と規模"], own["geom"]) == (MARKUP, "土石流", "a")
    assert (own["observation one"], own["photo"]) == (2**60 + 1, "00FF")
    assert (own["first_seen"], own["visited"][:16]) == ("2024-04-03", "2024-04-05T10:30")
    assert second["geometry"]["type"] == "MultiPolygon"
    assert third["properties"]["truncated"] is None


def test_a_shapefile_has_every_column_under_a_short_name_of_its_own(folder):
    meta, _, geometry, columns = pyogrio.raw.read(folder / FILES[1])
    fields = dict(zip(meta["fields"], columns, strict=True))
    assert shapely.equals(shapely.from_wkb(geometry), POLYGONS).all()
    assert len(fields) == 15
    assert (fields["崩壊の"][0], fields["perim_m"][0]) == ("土石流", 200)
    assert (fields["observatio"][1], fields["observat_2"][1]) == (-4, 1)
    assert str(fields["first_seen"][0]) == "2024-04-03"


def test_csv_holds_no_formula_and_loses_no_value(folder):
    assert (folder / FILES[2]).read_bytes().startswith(b"\xef\xbb\xbfid,")
    with (folder / FILES[2]).open(encoding="utf-8-sig", newline="") as file:
        table = {name: values for name, *values in zip(*csv.reader(file), strict=True)}
    assert table['the "note"'] == [MARKUP, "'=1+1", "-5"]
    assert table["'=sum"] == ["'@a", "'\tb", "'-c\n=d"]
    assert table["崩壊の種類と規模"] == ["土石流", "", "'+1"]
    assert table["observation one"] == [str(2**60 + 1), "-4", ""]
    assert float(table["observation two"][0]) == -1e-7
    assert (table["area_m2"], table["truncated"]) == (["1500.1235", "200", ""], ["1", "0", ""])
    assert table["Longitude_2"] == ["east", "west", ""]
    x, y = TO_MAP(*np.array([table["longitude"], table["latitude"]], float))
    assert shapely.contains_xy(POLYGONS, x, y).all()


class Balloon(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.cells = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.cells.append(data)


def test_kmz_is_coloured_by_status_and_shows_text_as_text(folder):
    with zipfile.ZipFile(folder / FILES[3]) as archive:
        root = ElementTree.fromstring(archive.read("doc.kml"))
    marks = root.findall(".//{*}Placemark")
    assert [mark.findtext("{*}name") for mark in marks] == ["3", "7", "9"]
    styles = [root.find(f".//*[@id='{mark.findtext('{*}styleUrl')[1:]}']") for mark in marks]
    colours = [style.findtext("{*}LineStyle/{*}color") for style in styles]
    assert colours == ["ff552dff", "ff76e600", "ffffc800"]
    balloon = Balloon(marks[0].findtext("{*}description"))
    rows = dict(zip(balloon.cells[::2], balloon.cells[1::2], strict=True))
    assert balloon.tags == {"table", "tr", "th", "td"}
    assert rows['the "note"'] == MARKUP.replace("\r", "")
    assert (rows["Area"], rows["May be larger"]) == ("1,500.1 m²", "yes")

    read = shapely.from_wkb(pyogrio.raw.read(folder / FILES[3], columns=[])[2])
    assert read[0].exterior.is_ccw
    mapped = shapely.transform(read, TO_MAP, interleaved=False)
    assert shapely.hausdorff_distance(mapped, POLYGONS).max() < 0.002


def test_only_the_named_files_are_written_and_plain_csv_has_no_mark(tmp_path):
    path = write_layer(tmp_path / "a.gpkg", {"id": np.arange(2)}, [POLYGONS[2], None], None)
    plain = Grid(GRID.shape, METRE)
    write_formats(path, plain, tmp_path, ["mask.tif", "landslides.csv"])
    assert {own.name for own in tmp_path.iterdir()} == {"a.gpkg", "landslides.csv"}
    lines = (tmp_path / "landslides.csv").read_bytes().splitlines()
    assert lines == [b"id,x,y", b"0,680005,3399935", b"1,,"]
    with pytest.raises(SceneError, match="KMZ"):
        write_formats(path, plain, tmp_path, FILES[3:])


def test_no_landslides_give_empty_files(tmp_path):
    path = write_layer(tmp_path / "a.gpkg", {"id": np.arange(0)}, [])
    write_formats(path, GRID, tmp_path, FILES)
    assert [pyogrio.read_info(tmp_path / name)["features"] for name in FILES[:3]] == [0, 0, 0]
    with zipfile.ZipFile(tmp_path / FILES[3]) as archive:
        assert not ElementTree.fromstring(archive.read("doc.kml")).findall(".//{*}Placemark")


@given(st.lists(st.text("aA_2崩", min_size=1, max_size=12), max_size=30))
def test_short_names_fit_and_differ(names):
    short = distinct(names, most=10)
    assert len({name.lower() for name in short}) == len(names)
    assert all(len(name.encode()) <= 10 for name in short)
    fitting = {name.lower() for name in names if len(name.encode()) <= 10}
    assert fitting <= {name.lower() for name in short}
