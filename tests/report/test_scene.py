import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

import landslip
from landslip.files import sha256
from landslip.imagery.grid import Grid
from landslip.imagery.warping import frame
from landslip.inventory.result import open_result
from landslip.model.file import BUNDLED
from landslip.report import layers, pages
from landslip.report.charts import size_density
from landslip.report.place import place_of
from landslip.report.scene import kept_thumbnail, write_report
from landslip.report.trust import NEW_EVENTS
from tests.helpers import write_raster


def test_the_page_is_self_contained_and_shows_the_totals(tmp_path, scene):
    result = landslip.detect(scene, tmp_path)
    page = (tmp_path / "scene" / "report.html").read_text(encoding="utf-8")
    markup = page.partition("<script")[0]
    assert markup.count("data-box=") == result["count"]
    assert f"{result['area_m2']:,.0f} m²" in markup
    assert set(re.findall(r'(?:src|href)="(\w+):', markup)) == {"data"}


def test_the_density_of_a_power_law_has_its_exponent():
    areas = 100 * (1 + np.random.default_rng(0).pareto(1.4, 200_000))
    middles, counts, density = size_density(areas)
    full = counts > 200
    assert np.polyfit(np.log(middles[full]), np.log(density[full]), 1)[0] == pytest.approx(
        -2.4, abs=0.05
    )
    assert density[0] == pytest.approx(1.4 / 100 * (middles[0] / 100) ** -2.4, rel=0.03)


def test_a_picture_of_noise_is_shrunk_to_its_budget(monkeypatch):
    monkeypatch.setattr(layers, "THUMBNAIL_BYTES", 20_000)
    noise = np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8)
    assert 5_000 < len(layers.as_thumbnail(noise, Grid((500, 500)))) <= 20_000


@given(st.integers(50, 2000))
def test_outlines_keep_to_their_budget_and_every_landslide_keeps_its_shell(most):
    holes = shapely.buffer(shapely.points(np.mgrid[-50:50:10, -50:50:10].reshape(2, -1).T), 1)
    sieve = shapely.Point(0, 0).buffer(100, 200) - shapely.union_all(holes)
    rings = layers.Rings.of(np.array([sieve, shapely.Point(200, 0).buffer(1)]), most)
    assert len(rings.points) == rings.sizes.sum() <= 1.3 * most + 20
    assert (rings.counts >= 1).all()
    assert len(rings.sizes) == rings.counts.sum()
    assert shapely.Polygon(rings.points[: rings.sizes[0]]).area > 0.95 * np.pi * 100**2


def test_a_result_with_everything_names_no_folder(busy):
    assert busy.parent.name not in (busy / "report.html").read_text(encoding="utf-8")


def test_the_figure_on_new_events_is_the_bundled_models_and_the_manuals():
    figures = json.loads(NEW_EVENTS.read_text())
    assert figures["sha256"] == sha256(BUNDLED)
    manual = (Path(__file__).parents[2] / "docs/model.md").read_text(encoding="utf-8")
    table = manual.partition("| Event |")[2].partition("\n\n")[0]
    each = np.array(re.findall(r" m \| ([\d.]+) \|", table), float)
    stated = [figures[key] for key in ("events", "mean_iou", "least_iou", "most_iou")]
    assert stated == pytest.approx([len(each), each.mean(), each.min(), each.max()], abs=0.0051)


@pytest.mark.parametrize(
    ("other", "changes", "said", "unsaid"),
    [
        (False, {}, "56 %", "threshold|coarser"),
        (False, {"threshold": 0.4}, "56 %.* threshold of 0.25, and this map's is 0.4", "coarser"),
        (False, {"pixel_size_m": 10}, "56 %.* much coarser", "threshold"),
        (True, {}, "Nothing is known", "%"),
        (True, {"learning": {"iou_before": 0.4, "iou_after": 0.7}}, "70 %.*40 % before", "56"),
        (True, {"learning": {"iou_before": None, "iou_after": 0.7}}, "70 %", "before"),
        (True, {"learning": {"iou_before": None, "iou_after": None}}, "Too little", "%"),
    ],
)
def test_a_figure_is_given_only_for_the_model_that_it_is_of(draft, other, changes, said, unsaid):
    with open_result(draft) as result:
        model = result.summary["model"] | ({"sha256": "0" * 64} if other else {})
        write_report(replace(result, summary=result.summary | changes | {"model": model}))
    page = (draft / "report.html").read_text(encoding="utf-8")
    trust = " ".join(re.search('(?s)id="trust".*?</section>', page)[0].split())
    assert re.search(said, trust)
    assert not re.search(unsaid, trust)


def brightness(jpeg):
    return np.median(PIL.Image.open(io.BytesIO(jpeg)))


def test_a_kept_picture_is_brightened_once(tmp_path, hillside):
    landslip.detect(write_raster(tmp_path / "night.tif", hillside[0] // 20), tmp_path)
    first = kept_thumbnail(tmp_path / "night")
    assert 25 < brightness(first) < 60  # brightened as far as is allowed, and still dark
    landslip.update(tmp_path / "night")
    assert kept_thumbnail(tmp_path / "night") == first


def test_a_dark_picture_of_an_old_report_is_brightened_once(hillside):
    plain = pages.encoded(PIL.Image.fromarray(np.dstack(list(hillside[0] // 3))))
    once = layers.lit(plain)
    assert brightness(once[0]) > 3 * brightness(plain)
    assert layers.lit(once[0]) == once


def test_a_place_across_the_antimeridian():
    grid = Grid((100, 100), Affine(0.01, 0, 179.75, 0, -0.01, -16), CRS.from_epsg(4326))
    place = place_of(frame(grid.box), grid)
    assert [" ".join(own.split()) for own in place] == [
        "16.5000° S, 179.7500° W",
        "17.0000° S to 16.0000° S",
        "179.7500° E to 179.2500° W",
    ]


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0"), (1e-6, "under 0.01"), (0.0172, "1.7"), (0.999, "over 99"), (1, "100")],
)
def test_a_little_is_not_shown_as_none_nor_nearly_all_as_all(share, text):
    assert pages.percent_text(share) == f"{text}\N{NO-BREAK SPACE}%"


@pytest.mark.parametrize("writable", [True, False])
def test_compiled_templates_are_kept_if_they_can_be(tmp_path, monkeypatch, writable):
    if writable:
        (tmp_path / "__pycache__").mkdir()
    monkeypatch.setattr(pages, "TEMPLATES", tmp_path / "templates")
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    first, second = (pages._environment.__wrapped__() for _ in range(2))
    first.get_template("chart.html")
    if writable:
        second.compile = None
    assert second.get_template("chart.html").module.draw
