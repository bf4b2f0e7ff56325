"""A result's impact, which every update keeps current."""

import shutil

import geopandas
import pytest
import shapely

import landslip
from landslip.errors import OptionError
from tests.gis import Gis
from tests.helpers import EAST, NORTH, UTM, by_id, pixel_box, write_polygons


@pytest.fixture
def houses(result):
    """One in each of two landslides, one in the forest, and one beyond the imagery."""
    inside = [by_id(result)[id]["shape"].point_on_surface() for id in (1, 2)]
    others = shapely.points([(EAST + 5, NORTH - 5), (EAST - 500, NORTH)])
    return geopandas.GeoDataFrame({"name": list("abcd")}, geometry=[*inside, *others], crs=UTM)


def counts(impact, name):
    return [impact["assets"][name][key] for key in ("hit", "confirmed", "unknown")]


def test_it_follows_edits_and_undo_and_moves_with_the_result(result, houses, tmp_path):
    zones = write_polygons(tmp_path / "zones.gpkg", [pixel_box(0, 0, 512, 1152)])
    impact = landslip.impact(result, assets=houses, zones=zones)
    assert counts(impact, "assets") == [2, 0, 1]
    assert (impact["zones"][0]["count"], impact["zones"][0]["mapped_share"]) == (
        6,
        pytest.approx(0.5, 1e-3),
    )

    result = shutil.move(result, tmp_path / "moved")
    with Gis(result) as gis:
        gis.delete(1)
        gis.set(2, status="confirmed")
    assert counts(landslip.update(result)["impact"], "assets") == [1, 1, 1]
    assert list(geopandas.read_file(result / "impact.gpkg", layer="assets")["name"]) == ["b"]
    assert counts(landslip.update(result, undo=True)["impact"], "assets") == [2, 0, 1]
    assert len(geopandas.read_file(result / "impact.gpkg", layer="assets")) == 2


def test_it_is_withdrawn_while_its_files_are_away(result, houses, tmp_path, caplog):
    (file := tmp_path / "far/away/houses.gpkg").parent.mkdir(parents=True)
    houses.to_file(file)
    landslip.impact(result, assets=file)
    hidden = file.rename(file.with_suffix(".away"))
    assert "impact" not in landslip.update(result)
    assert "withdrawn" in caplog.text
    assert not (result / "impact.gpkg").exists()
    hidden.rename(file)
    assert counts(landslip.update(result)["impact"], "houses") == [2, 0, 1]


def test_any_other_inventory_needs_a_folder(result, houses, tmp_path):
    theirs = write_polygons(tmp_path / "theirs.gpkg", [by_id(result)[1]["shape"]])
    with pytest.raises(OptionError, match="as -o"):
        landslip.impact(theirs, assets=houses)
    assert counts(landslip.impact(theirs, tmp_path / "out", assets=houses), "assets") == [
        1,
        None,
        None,
    ]
    assert counts(landslip.impact(result, tmp_path / "out", assets=houses), "assets") == [2, 0, 1]
    assert not (result / "impact.gpkg").exists()


def test_options_that_are_not_given_again_stay(result, houses):
    landslip.impact(result, assets=houses)
    impact = landslip.impact(result, buffer=400)
    assert (impact["buffer_m"], impact["assets"]["assets"]["hit"]) == (400, 3)
