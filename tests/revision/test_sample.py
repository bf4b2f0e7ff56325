"""`sample`, and the estimate as the points are judged and the map changes."""

import numpy as np
import pytest
import shapely

import landslip
from landslip.errors import DatasetError, OptionError
from tests.gis import Gis
from tests.helpers import EAST, NORTH, by_id, pixel_box, read_band, read_layer, write_raster


def judge(result, scars, wanted=lambda row, real: True):
    rows = read_layer(result, "sample")
    with Gis(result) as gis:
        for row in rows:
            real = scars[int(NORTH - row["shape"].y), int(row["shape"].x - EAST)]
            if wanted(row, real):
                gis.set(row["id"], "sample", reference=int(real))


@pytest.fixture
def sampled(result):
    landslip.sample(result, 400, seed=1)
    return result


def test_the_estimate_holds_the_truth_and_follows_the_map(sampled, slopes):
    rows, scars = read_layer(sampled, "sample"), slopes[1]
    assert [row["id"] for row in rows] == list(range(1, 401))
    assert {row["stratum"] for row in rows[:60]} == {"landslide", "near", "possible", "stable"}
    judge(sampled, scars)
    first = landslip.update(sampled)["estimate"]
    assert first["low_m2"] < scars.sum() < first["high_m2"] < 1.2 * scars.sum()

    with Gis(sampled) as gis:
        for id in (1, 2, 3):
            gis.delete(id)
    later, mask = (
        landslip.update(sampled, threshold=0.6)["estimate"],
        read_band(sampled / "mask.tif"),
    )
    assert later["area_m2"] == first["area_m2"]
    assert later["recall"] == pytest.approx(np.sum(scars & (mask == 1)) / scars.sum(), abs=0.08)
    assert later["recall"] < first["recall"] - 0.3

    with pytest.raises(OptionError, match=r"400 points are judged.*--overwrite"):
        landslip.sample(sampled)
    assert "estimate" not in landslip.sample(sampled, overwrite=True)


def test_half_in_order_gives_a_wider_interval_and_a_chosen_half_gives_none(sampled, slopes):
    judge(sampled, slopes[1], lambda row, real: real or row["stratum"] == "near")
    summary = landslip.update(sampled)
    assert "estimate" not in summary
    assert "in the order of their ids" in summary["sample"]["withheld"]
    judge(sampled, slopes[1], lambda row, real: row["id"] <= 200)
    half = landslip.update(sampled)["estimate"]
    assert 200 <= half["points"] < 240
    assert half["low_m2"] < slopes[1].sum() < half["high_m2"]


def test_it_is_withdrawn_if_the_map_is_mended_at_the_points_or_newer_imagery_comes(
    sampled, slopes, tmp_path
):
    judge(sampled, np.ones_like(slopes[1]))
    landslip.update(sampled)
    missed = [row["shape"] for row in read_layer(sampled, "sample") if row["stratum"] == "stable"]
    with Gis(sampled) as gis:
        for point in missed[:12]:
            gis.draw(point.buffer(1.2))
    assert "just where the judged points lie" in landslip.update(sampled)["sample"]["withheld"]
    landslip.update(sampled, undo=True)
    with Gis(sampled) as gis:
        gis.sql.execute("DELETE FROM landslides WHERE id IS NULL")
        gis.draw(pixel_box(0, 0, 100, 576))
    assert "estimate" in landslip.update(sampled)
    summary = landslip.update(sampled, write_raster(tmp_path / "later.tif", slopes[0]))
    assert "estimate" not in summary
    assert "Newer imagery" in summary["sample"]["withheld"]


def test_points_that_were_moved_or_deleted_come_back_unjudged(sampled, slopes):
    drawn = by_id(sampled, "sample")
    judge(sampled, slopes[1])
    with Gis(sampled) as gis:
        gis.delete(1, "sample")
        gis.set(2, "sample", shape=shapely.Point(EAST + 5, NORTH - 5))
        gis.set(3, "sample", stratum="mine", reference=2)
    with pytest.raises(DatasetError, match="Point 3 of the sample has the reference 2"):
        landslip.update(sampled)
    with Gis(sampled) as gis:
        gis.set(3, "sample", reference=1)
    assert landslip.update(sampled)["estimate"]["points"] == 398
    for id, row in by_id(sampled, "sample").items():
        assert (row["shape"], row["stratum"]) == (drawn[id]["shape"], drawn[id]["stratum"])
