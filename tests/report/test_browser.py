"""The report as a person uses it, in headless Chromium."""

import shutil

import numpy as np
import pytest
from affine import Affine
from playwright.sync_api import sync_playwright

import landslip
from landslip.report import scene as report
from tests.helpers import EAST, NORTH, PLAIN, UTM, read_polygons, texture, write_raster

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a scene's report. The test fails if the page errs or asks for anything."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on(
        "request",
        lambda r: r.url.startswith("data:") or r.is_navigation_request() or faults.append(r.url),
    )

    def go(scene, **options):
        landslip.detect(scene, tmp_path, **options)
        page.goto((tmp_path / scene.stem / "report.html").as_uri())
        return page

    yield go
    page.close()
    assert faults == []


def listed_ids(page):
    return [int(text) for text in page.locator("#rows td:first-child").all_inner_texts()]


def test_the_table_sorts_and_is_tied_to_the_map(visit, tmp_path, scene):
    page = visit(scene)
    _, fields = read_polygons(tmp_path / "scene/landslides.gpkg")
    by_area = fields["id"][np.argsort(fields["area_m2"])].tolist()
    assert listed_ids(page) == by_area[::-1]
    page.get_by_role("button", name="Area").click()
    assert listed_ids(page) == by_area

    scale, before = page.locator(".leaflet-control-scale-line"), page.evaluate("map.getZoom()")
    metres, unit = scale.inner_text().split()
    picture = page.locator(".leaflet-image-layer").first.bounding_box()
    assert unit == "m"
    assert scale.bounding_box()["width"] == pytest.approx(
        int(metres) / 400 * picture["width"], abs=2
    )

    page.locator("#rows tr").first.click()
    assert page.evaluate("map.getZoom()") > before
    page.check("#visible")
    assert by_area[0] in listed_ids(page)
    assert len(listed_ids(page)) < len(by_area)
    page.locator("#map").click()  # the landslide now lies in its middle
    assert page.locator(".leaflet-popup dd").first.inner_text() == str(by_area[0])
    page.check("#probability")
    assert page.locator(".leaflet-image-layer[src^='data:image/png']").is_visible()


def test_it_fits_a_phone_and_prints(visit, scene):
    page = visit(scene, before=scene)
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 4


def test_a_scenes_name_stays_text(visit, tmp_path, hillside):
    name = "<img src=x onerror=alert(1)> {{7}} 滑坡"
    page = visit(write_raster(tmp_path / f"{name}.tif", hillside[0], **PLAIN))
    assert page.locator("h1").inner_text() == f"Landslides in {name}"
    assert page.locator(".leaflet-control-scale-line").inner_text().endswith(" px")


def test_a_scene_stored_south_up_is_shown_north_up(visit, tmp_path, scene, hillside):
    corners = "outlines.map((each) => each.getBounds().toBBoxString()).sort()"
    upright = visit(scene).evaluate(f"[{corners}, byId('picture').src, byId('heat').src]")
    flipped = write_raster(
        tmp_path / "f.tif", hillside[0][:, ::-1], UTM, Affine(1, 0, EAST, 0, 1, NORTH - 500)
    )
    page = visit(flipped)
    shown = page.evaluate(f"[{corners}, byId('picture').src, byId('heat').src]")
    assert shown[1:] == upright[1:]
    bounds = (np.array([box.split(",") for box in own[0]], float) for own in (shown, upright))
    np.testing.assert_allclose(*bounds, atol=0.01)


def test_with_no_landslide_there_is_still_a_map(visit, tmp_path):
    page = visit(write_raster(tmp_path / "forest.tif", texture(64, 0)), threshold=1)
    assert page.locator(".leaflet-image-layer").is_visible()


def test_past_the_limit_it_says_that_only_the_largest_are_drawn(visit, scene, monkeypatch):
    monkeypatch.setattr(report, "MOST_LISTED", 2)
    monkeypatch.setattr(report, "CLOSE_UPS", 1)
    page = visit(scene)
    assert len(listed_ids(page)) == 2
    assert page.get_by_text("The largest 2 landslides").is_visible()
