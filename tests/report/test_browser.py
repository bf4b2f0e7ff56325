"""The pages as a person uses them, in headless Chromium."""

import io
import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import PIL.Image
import pyproj
import pytest
import shapely
from affine import Affine
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

import landslip
from landslip.cli.commands import app
from landslip.imagery.demo.files import GRID
from landslip.inventory import style
from landslip.inventory.result import open_result
from landslip.report import scene as report
from landslip.report.pages import area_text
from tests.gis import Gis
from tests.helpers import CHROMIUM, EAST, NORTH, PLAIN, UTM, by_id, pixel_box, texture, write_raster

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 740}
A4_WITHIN_MARGINS = round(182 / 25.4 * 96)
TO_DEGREES = pyproj.Transformer.from_crs(str(GRID.crs), 4326).transform


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a folder's page. The test fails if the page errs or asks for anything."""
    page, faults = browser.new_page(offline=True), []
    page.set_default_timeout(15_000)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on(
        "request",
        lambda r: r.url.startswith("data:") or r.is_navigation_request() or faults.append(r.url),
    )

    def go(folder, screen=DESKTOP, name="report.html"):
        page.set_viewport_size(screen)
        page.goto((folder / name).as_uri())
        return page

    yield go
    page.close()
    assert faults == []


@pytest.fixture
def mapped(visit, tmp_path):
    def go(scene, **options):
        landslip.detect(scene, tmp_path, **options)
        return visit(tmp_path / scene.stem)

    return go


def summary_of(result):
    return json.loads((result / "summary.json").read_text(encoding="utf-8"))


def words(page, selector):
    return " ".join(page.locator(selector).inner_text().split())


def cells(page, selector):
    """Each row's texts, after its first."""
    rows = page.locator(f"{selector} tbody tr").all_inner_texts()
    split = (row.replace("\N{NO-BREAK SPACE}", " ").strip().split("\t") for row in rows)
    return {name: rest for name, *rest in split}


def listed_ids(page):
    return [int(text) for text in page.locator("#rows td:first-child").all_inner_texts()]


def on_screen(page, selector):
    box = page.locator(selector).bounding_box()
    return -1 <= box["y"] <= page.viewport_size["height"] + 1 - box["height"]


def colours(locator):
    return np.asarray(PIL.Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), float)


@pytest.mark.parametrize("screen", [DESKTOP, PHONE])
def test_the_first_screen_says_where_when_who_and_the_estimate(visit, busy, text, screen):
    page, estimate = visit(busy, screen), summary_of(busy)["estimate"]
    assert (page.title(), words(page, "h1"), words(page, "#author")) == (text, text, f"Ana {text}")
    assert "3 April 2024 to 11 May 2024; unknown for 1 of the 3 scenes" in words(page, "#when")
    (south, east), (north, west) = (
        TO_DEGREES(*GRID.transform @ at) for at in ((1500, 1100), (0, 0))
    )
    where = re.findall(r"([\d.]+)° ([NSEW])", words(page, "#where"))
    assert "".join(side for _, side in where) == "NWNNWW"
    assert "WGS 84" in words(page, "#where")
    expected = (north + south) / 2, -(east + west) / 2, south, north, -west, -east
    assert [float(angle) for angle, _ in where] == pytest.approx(expected, abs=1e-4)

    trust = words(page, "#trust")
    areas = [int(area.replace(",", "")) for area in re.findall(r"([\d,]+) m²", trust)[:3]]
    assert areas == pytest.approx([estimate[f"{k}_m2"] for k in ("area", "low", "high")], rel=0.005)
    assert f"{100 * estimate['precision']:.0f} % really is landslide" in trust
    assert f"{100 * estimate['recall']:.0f} % is on the map" in trust
    assert all(on_screen(page, part) for part in ("#where", "#when", "#author", "#trust"))
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]


def test_with_no_estimate_it_gives_the_share_checked_and_the_models_figure(visit, draft):
    page = visit(draft, PHONE)
    assert "no person has checked it" in words(page, "#trust")
    assert words(page, "#when").startswith("Date unknown")
    with Gis(draft) as gis:
        gis.set(1, status="confirmed")
        gis.draw(pixel_box(0, 0, 20, 400), "checked")
    landslip.sample(draft, 50)
    trust = words(visit(draft, PHONE), "#trust")
    assert "checked 1 of the 4 landslides. 4 % of the mapped ground (8,000 m²)" in trust
    assert re.search("agreed on 56 % .* from 46 % to 66 %", trust)
    assert summary_of(draft)["sample"]["withheld"] in trust
    assert on_screen(page, "#trust")


EVERY_PAGE = """() => {
  const ids = [];
  for (;;) {
    for (const row of document.getElementById("rows").rows) ids.push(+row.cells[0].textContent);
    if (document.getElementById("on").disabled) return ids;
    document.getElementById("on").click();
  }
}"""


def test_every_column_sorts_as_the_geopackage_does_with_nulls_last(visit, busy, tmp_path):
    result = shutil.copytree(busy, tmp_path / "close")
    with Gis(result) as gis:  # as shown, these slopes are all the same
        gis.sql.execute("UPDATE landslides SET slope_deg = 30 + slope_deg / 1e6")
    with open_result(result) as stored:
        report.write_report(stored, report.kept_thumbnail(result))
    page = visit(result)
    names = page.evaluate("data.columns.map((each) => each.name)")
    rows = by_id(result)
    assert {*names} ^ {*rows[min(rows)]} == {"latitude", "longitude", "perimeter_m", "shape", "fid"}
    with closing(sqlite3.connect(result / "landslides.gpkg")) as file:
        stored = {
            name: dict(file.execute(f"SELECT id, {name} FROM landslides")) for name in names[:-2]
        }
    points = {id: TO_DEGREES(*row["shape"].centroid.coords[0]) for id, row in rows.items()}
    for name in ("slope_deg", "new_fraction", "first_seen", "change", "scene"):
        assert None in stored[name].values()

    for at, name in enumerate(names):
        heading, orders = page.locator("#headings th").nth(at), set()
        for _ in range(2):
            heading.locator("button").dispatch_event("click")
            orders.add(order := heading.get_attribute("aria-sort"))
            ids = page.evaluate(EVERY_PAGE)
            assert sorted(ids) == sorted(rows)
            if name in stored:
                values = [stored[name][id] for id in ids]
                known = sorted((v for v in values if v is not None), reverse=order == "descending")
                assert values == known + [None] * (len(ids) - len(known)), name
            else:  # the file has no such column, and the point lies somewhere in the outline
                steps = np.diff([points[id][name == "longitude"] for id in ids])
                assert (steps * (1 if order == "ascending" else -1)).min() > -0.001, name
        assert orders == {"ascending", "descending"}


@pytest.mark.parametrize("filtered", [False, True])
def test_the_keyboard_goes_through_the_table(visit, busy, filtered):
    page = visit(busy)
    page.set_checked("#visible", filtered)
    ids = listed_ids(page)

    def focus_after(key):
        page.keyboard.press(key)
        return int(page.locator("#rows tr:focus td").first.inner_text())

    page.locator("#rows tr").first.focus()
    keys = "Tab", "Tab", "Shift+Tab", "ArrowDown", "ArrowUp", "Enter"
    assert list(map(focus_after, keys)) == [ids[at] for at in (1, 2, 1, 2, 1, 1)]
    assert words(page, "#chosen") == f"Landslide no. {ids[1]}"
    now = listed_ids(page)
    assert focus_after("Tab") == now[now.index(ids[1]) + 1]


@pytest.mark.parametrize("choice", ["#rows td:first-child", ".close-ups button", ".worst a"])
def test_a_chosen_landslide_is_labelled_with_coordinates_to_copy(visit, busy, choice):
    page = visit(busy, PHONE)
    chosen, zoom = page.locator(choice).nth(1), page.evaluate("map.getZoom()")
    id = int(chosen.inner_text() or chosen.locator("img").get_attribute("alt").split()[1])
    chosen.click()
    assert page.evaluate("map.getZoom()") > zoom
    assert words(page, ".number.chosen") == f"No. {id}"
    assert all(on_screen(page, part) for part in ("#map", ".number.chosen", "#card"))
    assert "WGS 84" in words(page, "#card")

    page.evaluate("addEventListener('copy', () => (window.copied = String(getSelection())))")
    page.click("#copy")
    north, west = map(float, re.fullmatch(r"(.*)° N, (.*)° W", page.evaluate("copied")).groups())
    point = shapely.Point(TO_DEGREES(north, -west, direction="INVERSE"))
    assert by_id(busy)[id]["shape"].distance(point) < 1


def test_an_outline_leads_to_its_row_with_the_view_filter_on(visit, busy):
    page = visit(busy)
    page.check("#visible")
    row = sorted(by_id(busy).values(), key=lambda row: -row["area_m2"])[20]
    page.locator("#map").scroll_into_view_if_needed()
    box = page.locator(".leaflet-image-layer").first.bounding_box()
    x, y = ~GRID.transform @ row["shape"].point_on_surface().coords[0]
    page.mouse.click(box["x"] + x / 1500 * box["width"], box["y"] + y / 1100 * box["height"])
    assert words(page, "#rows .chosen td:first-child") == str(row["id"])
    page.evaluate("map.panBy([5, 5], { animate: false })")
    assert words(page, "#rows .chosen td:first-child") == str(row["id"])
    page.click("#to-row")
    assert on_screen(page, "#rows .chosen:focus")

    metres, unit = words(page, ".leaflet-control-scale-line").split()
    bar = page.locator(".leaflet-control-scale-line").bounding_box()["width"]
    assert (unit, bar) == ("m", pytest.approx(int(metres) / 2250 * box["width"], abs=2))


def test_it_prints_a_wide_map_with_numbers_and_key_and_states_the_filter(visit, busy):
    page, count = visit(busy), summary_of(busy)["count"]
    assert 4 <= page.pdf().count(b"/Type /Page\n") <= 6
    assert len(listed_ids(page)) == 15
    page.check("#visible")
    page.evaluate("map.zoomIn(1.2, { animate: false })")
    in_view = page.evaluate(EVERY_PAGE)
    page.locator("#headings button").first.dispatch_event("click")

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_WITHIN_MARGINS, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") <= A4_WITHIN_MARGINS
    frame = page.locator("#map").bounding_box()
    assert frame["width"] == pytest.approx(A4_WITHIN_MARGINS, abs=1)
    assert 3 < len(in_view) < count
    assert f"of {len(in_view)} in the map's view, out of {count} in all" in words(page, "#page")
    numbers = page.locator(".number").all()
    assert sorted(int(own.inner_text()) for own in numbers) == listed_ids(page) == sorted(in_view)
    assert "Confirmed" in words(page, "#key")


def test_a_tall_scene_fills_the_papers_width(visit, draft):
    page = visit(draft)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    picture = page.locator(".leaflet-image-layer").first.bounding_box()
    assert picture["width"] == pytest.approx(A4_WITHIN_MARGINS, abs=3)


def test_dark_imagery_is_brightened_alike_in_map_and_close_ups(mapped, tmp_path, hillside):
    dark = np.tile(hillside[0] // 3, (1, 3, 3))  # too large for close-ups from the map's picture
    page = mapped(write_raster(tmp_path / "dark.tif", dark))
    page.uncheck("#outlines")
    assert np.median(dark) < 25
    assert 65 < np.median(colours(page.locator(".leaflet-image-layer").first)) < 110
    means = page.evaluate("""() => {
      const link = document.querySelector("[data-box]");
      const [top, left, bottom, right] = JSON.parse(link.dataset.box);
      const mean = (image, ...part) => {
        const pen = new OffscreenCanvas(40, 40).getContext("2d");
        pen.drawImage(image, ...part, 0, 0, 40, 40);
        return pen.getImageData(0, 0, 40, 40).data.reduce((sum, value) => sum + value) / 6400;
      };
      const box = [left, top, right - left, bottom - top];
      return [mean(link.querySelector("img")), mean(byId("picture"), ...box)];
    }""")
    assert means[0] == pytest.approx(means[1], abs=2)


def test_those_with_no_earlier_image_are_called_neither_new_nor_old(visit, busy):
    page, summary = visit(busy), summary_of(busy)
    new, old, unknown = (summary[f"{kind}_count"] for kind in ("new", "old", "unknown"))
    assert unknown > old > 0
    assert words(page, "#ages").startswith(f"New {new} Old {old} No earlier image {unknown} ")
    assert f"For {unknown} of the landslides there is no earlier image" in words(page, "#change")
    assert f"Unchanged {summary['changes']['unchanged']}" in words(page, "#changes")
    page.select_option("#colouring", "New or old")
    assert f"No earlier image ({unknown})" in words(page, "#key")
    assert page.locator(f"#map [stroke='#{bytes(style.UNKNOWN).hex()}']").count() == unknown


def test_status_and_unseen_ground_are_on_the_map_and_in_its_key(visit, busy):
    page, summary = visit(busy), summary_of(busy)
    strokes = page.evaluate("outlines.map((each) => each.getElement().getAttribute('stroke'))")
    assert strokes == [
        f"#{bytes(style.OF_STATUS[r['status']]).hex()}" for r in by_id(busy).values()
    ]
    for status, count in summary["statuses"].items():
        assert f"{status.capitalize()} ({count})" in words(page, "#key")
    assert "Under cloud Excluded Never imaged Checked ground" in words(page, "#key")
    shares = [float(row[-1].split()[0]) / 100 for row in cells(page, "#coverage").values()]
    assert shares == pytest.approx(list(summary["coverage"].values()), abs=0.005)

    page.uncheck("#outlines")
    frame = page.locator("#map")
    places = [[100, 100], [1290, 965], [650, 1000], [1600, 500], [700, 300]]
    spots = page.evaluate(
        "(all) => all.map((at) => map.latLngToContainerPoint(place(...at)))", places
    )
    shaded = colours(frame)
    page.uncheck("#shading")
    change = np.abs(shaded - colours(frame)).max(axis=2)
    mapped, *others = (
        change[at["y"] - 6 : at["y"] + 6, at["x"] - 6 : at["x"] + 6].mean() for at in spots
    )
    assert mapped == 0
    assert min(others) > 10
    page.check("#probability")
    assert page.locator(".leaflet-image-layer[src^='data:image/png']").is_visible()


def test_it_lists_the_scenes_and_the_impact(visit, busy, text):
    page, impact, rows = visit(busy), summary_of(busy)["impact"], by_id(busy).values()
    assert {name: (own[0], int(own[-1])) for name, own in cells(page, "#scenes").items()} == {
        name: (date, sum(row["scene"] == name for row in rows))
        for name, date in ((text, "2024-04-03"), ("east", "unknown"), ("later", "2024-05-11"))
    }
    roads, assets = impact["assets"]["roads"], cells(page, "#assets")
    assert assets["roads"][:3] == [str(roads[key]) for key in ("hit", "unknown", "features")]
    assert assets[roads["worst"][0]["name"]][0] == f"{roads['worst'][0]['length_m']:.0f} m"
    assert text in assets
    zones, east = cells(page, "#zones"), impact["zones"][1]
    assert zones[text][0] == str(impact["zones"][0]["count"])
    assert zones["East"][1::2] == [
        area_text(east["area_m2"]),
        f"{100 * east['mapped_share']:.0f} %",
    ]
    assert zones["Beyond"][0] == "not seen"


def test_columns_that_a_gis_retyped_and_landslides_in_parts_are_shown(visit, draft):
    parts = shapely.MultiPolygon([pixel_box(2, 2, 8, 8), pixel_box(490, 390, 498, 398)])
    with Gis(draft) as gis:
        gis.set(1, shape=parts, confidence=None, first_seen="2024/04/03 00:00:00")
        for name, kind in (("id", "REAL"), ("area_m2", "TEXT"), ("truncated", "TEXT")):
            gis.sql.execute(f"ALTER TABLE landslides RENAME {name} TO old_{name}")
            gis.sql.execute(f"ALTER TABLE landslides ADD {name} {kind}")
            gis.sql.execute(f"UPDATE landslides SET {name} = old_{name}")
        gis.set(1, area_m2="100", truncated="true")
    with open_result(draft) as stored:
        report.write_report(stored)
    page = visit(draft)
    assert listed_ids(page)[-1] == 1
    page.get_by_alt_text("Landslide 1", exact=True).dispatch_event("click")
    assert "Confidence– Cut offyes First seen2024-04-03" in words(page, "#facts")
    assert page.evaluate("outlines[0].getBounds().toBBoxString().split(',').map(Math.round)") == [
        2,
        2,
        398,
        498,
    ]


def test_a_scenes_name_stays_text(mapped, tmp_path, hillside):
    name = "<img src=x onerror=alert(1)> {{7}} 滑坡"
    page = mapped(write_raster(tmp_path / f"{name}.tif", hillside[0], **PLAIN))
    assert page.locator("h1").inner_text() == f"Landslides in {name}"
    assert page.locator(".leaflet-control-scale-line").inner_text().endswith(" px")


def test_a_scene_stored_south_up_is_shown_north_up(mapped, tmp_path, scene, hillside):
    corners = "outlines.map((each) => each.getBounds().toBBoxString()).sort()"
    upright = mapped(scene).evaluate(f"[{corners}, byId('picture').src, byId('heat').src]")
    flipped = write_raster(
        tmp_path / "f.tif", hillside[0][:, ::-1], UTM, Affine(1, 0, EAST, 0, 1, NORTH - 500)
    )
    page = mapped(flipped)
    shown = page.evaluate(f"[{corners}, byId('picture').src, byId('heat').src]")
    assert shown[1:] == upright[1:]
    bounds = (np.array([box.split(",") for box in own[0]], float) for own in (shown, upright))
    np.testing.assert_allclose(*bounds, atol=0.01)


def test_with_no_landslide_there_is_still_a_map(mapped, tmp_path):
    page = mapped(write_raster(tmp_path / "forest.tif", texture(64, 0)), threshold=1)
    assert page.locator(".leaflet-image-layer").is_visible()


def test_past_the_limit_it_says_that_only_the_largest_are_drawn(mapped, scene, monkeypatch):
    monkeypatch.setattr(report, "MOST_LISTED", 2)
    monkeypatch.setattr(report, "CLOSE_UPS", 1)
    page = mapped(scene)
    assert len(listed_ids(page)) == 2
    assert page.get_by_text("The largest 2 landslides").is_visible()


def test_the_scores_tell_false_alarms_from_pieces_of_real_landslides(visit, tmp_path):
    true, predicted = np.zeros((2, 40, 100), np.uint8)
    true[:10, :30] = true[20:30, :10] = true[20:30, 50:60] = 1
    predicted[:10, :9] = predicted[:10, 10:19] = predicted[:10, 20:29] = 1
    predicted[20:30, :10] = predicted[35:, 90:] = predicted[20:30, 58:70] = 1
    sides = (write_raster(tmp_path / f"{n}.tif", mask) for n, mask in enumerate((predicted, true)))
    scores = landslip.score(*sides, output=tmp_path / "scores")
    assert (scores["objects"]["false"], scores["objects"]["missed"]) == (5, 2)
    page = visit(tmp_path / "scores", PHONE, "scores.html")
    headings = page.locator("#objects thead th").all_inner_texts()[1:-1]
    assert dict(zip(headings, map(int, cells(page, "#objects")["All"][:-1]), strict=True)) == {
        "Found": 1,
        "Mapped, but not matched": 1,
        "Missed outright": 1,
        "False alarms": 2,
        "On a landslide, but not matched": 3,
        "Split": 1,
        "Merged": 0,
    }
    assert {*headings, "IoU", "Precision", "Recall"} < {
        *page.locator("#terms dt").all_inner_texts()
    }
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_scores_give_the_thresholds_and_a_command_that_applies_the_best(visit, draft, hillside):
    result, output = draft.rename(draft.with_name("my draft")), draft.with_name("scores")
    truth = write_raster(draft.with_name("truth.tif"), hillside[1].astype(np.uint8))
    landslip.update(result, threshold=0.9)
    scores = landslip.score(result, truth, output=output)
    page, best = visit(output, name="scores.html"), scores["curve"]["best_threshold"]
    assert re.search(f"Scored at 0.9 .* Best on this ground {best} ", words(page, "#threshold"))
    assert on_screen(page, "#threshold")
    command = shlex.split(words(page, "pre"))
    assert command == ["landslip", "update", str(result), "--threshold", str(best)]
    assert CliRunner().invoke(app, command[1:]).exit_code == 0
    again = landslip.score(result, truth)
    assert again["curve"]["scored_threshold"] == best
    assert again["landslide"]["iou"] > scores["landslide"]["iou"]


@pytest.mark.parametrize("how", ["score", "on another grid", "evaluate"])
def test_the_error_map_lies_over_the_scored_image_with_a_scale(visit, draft, scene, hillside, how):
    pixels, scars = (own[..., :250, :200] for own in hillside)
    output, truth = draft.with_name("scores"), draft.with_name("truth.tif")
    write_raster(truth, scars[::-1].astype(np.uint8), UTM, Affine(1, 0, EAST, 0, 1, NORTH - 250))
    if how == "evaluate":
        landslip.evaluate(scene, labels=truth, output=output)
    else:
        landslip.score(draft / ("" if how == "score" else "landslides.gpkg"), truth, output=output)
    page = visit(output, PHONE, "scores.html")

    def shown():
        image = PIL.Image.fromarray(colours(page.locator(".map")).astype(np.uint8))
        return np.asarray(image.resize((200, 250)), float)

    coloured = shown()
    page.uncheck("#coloured")
    assert np.corrcoef(shown()[:220, :, 0].flat, pixels[0, :220].flat)[0, 1] > 0.9
    painted = np.abs(coloured - shown()).max(axis=2) > 30
    assert (painted & scars).sum() / (painted | scars).sum() > 0.6
    bar, whole = (page.locator(own).bounding_box()["width"] for own in (".scale", ".map"))
    assert (words(page, ".scale"), bar / whole) == ("50 m", pytest.approx(0.25, abs=0.01))
