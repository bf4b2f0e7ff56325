"""The review as a person uses it, in headless Chromium, by mouse and by keyboard."""

import io
import json

import numpy as np
import PIL.Image
import pytest
import shapely
from playwright.sync_api import expect, sync_playwright

import landslip
from landslip.workbench import orders
from tests.helpers import CHROMIUM, texture, write_raster
from tests.workbench.client import command, reviewing, shape_of, statuses, stored, until

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

expect.set_options(timeout=30_000)

ON_SCREEN = """async (point) => {
  const { map, toLatLng } = await import("./static/map.js");
  const { left, top } = map.getContainer().getBoundingClientRect();
  const { x, y } = map.latLngToContainerPoint(toLatLng(point));
  return [left + x, top + y];
}"""
PAINTED = """(canvases) => canvases.some(
  (own) => own.getContext("2d").getImageData(0, 0, own.width, own.height).data.some(Boolean)
)"""
CENTRE = """async (point) => {
  const { map, toLatLng } = await import("./static/map.js");
  map.panTo(toLatLng(point), { animate: false });
}"""


class Person:
    """Gives each command by its button or by its key, and points at columns and rows."""

    def __init__(self, page, hand):
        self.page, self.by_mouse = page, hand == "mouse"

    def button(self, name):
        return self.page.locator(f"[data-command={name}]")

    def do(self, *names):
        for name in names:
            if self.by_mouse:
                self.button(name).click()
            else:
                expect(self.button(name)).to_be_visible()
                expect(self.button(name)).to_be_enabled()
                key = self.button(name).locator("kbd").text_content()
                self.page.keyboard.press(key.replace("⇧", "Shift+").replace("Esc", "Escape"))
        self.saved()

    def saved(self):
        expect(self.page.locator("#saved")).to_have_text("Saved")

    def click(self, point, shift=False):
        if self.by_mouse:
            place = self.page.evaluate(ON_SCREEN, list(point))
        else:  # the arrow keys go the last part of the way
            self.page.evaluate(CENTRE, [point[0] - 80, point[1] - 8])
            self.page.keyboard.press("ArrowRight")
            self.page.keyboard.press("Shift+ArrowDown")
        if shift:
            self.page.keyboard.down("Shift")
        self.page.mouse.click(*place) if self.by_mouse else self.page.keyboard.press("Space")
        if shift:
            self.page.keyboard.up("Shift")

    def select(self, outline, shift=False):
        self.click(middle_of(outline), shift)
        expect(self.page.locator("#name")).to_contain_text(
            "selected" if shift else f"{outline['key']}"
        )

    def trace(self, *points):
        """By mouse one stroke, and by keyboard corner after corner."""
        if self.by_mouse:
            self.drag(*(self.page.evaluate(ON_SCREEN, list(point)) for point in points))
        else:
            for point in points:
                self.click(point)
            self.page.keyboard.press("Enter")
        self.saved()

    def drag(self, first, *others):
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for place in others:
            self.page.mouse.move(*place, steps=2)
        self.page.mouse.up()

    def colour_at(self, point):
        x, y = self.page.evaluate(ON_SCREEN, list(point))
        shot = self.page.screenshot(clip={"x": x - 6, "y": y - 6, "width": 12, "height": 12})
        return np.asarray(PIL.Image.open(io.BytesIO(shot)).convert("RGB")).mean(axis=(0, 1))

    def sees(self, point, condition):
        assert any(condition(self.colour_at(point)) for _ in range(100))


def middle_of(outline):
    return shapely.maximum_inscribed_circle(shape_of(outline)).coords[0]


def corners(left, top, right, bottom):
    return (left, top), (right, top), (right, bottom), (left, bottom)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """The test fails if a page errs, breaks its policy, or asks anywhere but under its link."""
    context, faults = browser.new_context(viewport={"width": 1100, "height": 780}), []

    def go(url, hand="keyboard"):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Failed to load" in m.text or faults.append(m.text))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or faults.append(r.url))
        with page.expect_response("**/view?*") as seen:
            page.goto(f"{url}#0/288/256")
        seen.value.finished()
        return Person(page, hand)

    yield go
    context.close()
    assert faults == []


@pytest.fixture(params=["mouse", "keyboard"])
def hand(request):
    return request.param


def test_confirm_reject_restore_note_undo_and_redo(client, visit, hand, result):
    person, (first, second, third, *_) = visit(client.url, hand), client.outlines()
    person.do("largest", "confirm", "reject")
    expect(person.page.locator("#name")).to_have_text(f"Landslide {third['key']}")
    assert [statuses(result)[own["key"]] for own in (first, second)] == ["confirmed", "rejected"]
    person.do("previous")
    note = "<img src=x onerror=alert(1)> cx 滑坡"
    person.page.locator("#note").click() if hand == "mouse" else person.page.keyboard.press("i")
    person.page.keyboard.type(note[-6:])
    person.page.locator("#note").fill(note)
    person.page.keyboard.press("Enter")
    person.do("restore")
    row = {row["id"]: row for row in stored(result)}[second["key"]]
    assert (row["status"], row["note"]) == ("confirmed", note)
    person.do("undo")
    assert statuses(result)[second["key"]] == "rejected"
    expect(person.page.locator("#note")).to_have_value(note)
    person.do("redo")
    assert statuses(result)[second["key"]] == "confirmed"

    person.do("finish")
    expect(person.page.locator("#finished")).to_be_visible()
    assert json.loads((result / "summary.json").read_text())["statuses"]["confirmed"] == 2
    with person.page.context.expect_page() as opened:
        person.page.locator("#report").click() if hand == "mouse" else person.page.keyboard.press(
            "Enter"
        )
    expect(opened.value.locator("#rows tr")).to_have_count(len(stored(result)))


def test_draw_extend_trim_split_merge_lasso_and_check(client, visit, hand, result):
    person, count = visit(client.url, hand), len(client.outlines())

    def own():
        return [row["area_m2"] for row in stored(result) if row["id"] > count]

    person.do("draw")
    person.trace(*corners(288, 240, 352, 272))
    assert own() == [pytest.approx(64 * 32, rel=0.05)]
    person.do("select")
    person.select(next(o for o in client.outlines() if o["key"] > count))
    for tool, points, areas in [
        ("extend", corners(344, 240, 368, 272), [80 * 32]),
        ("trim", corners(280, 232, 304, 280), [64 * 32]),
        ("split", [(344, 232), (344, 280)], [40 * 32, 24 * 32]),
    ]:
        person.do(tool)
        person.trace(*points)
        assert own() == pytest.approx(areas, rel=0.07)
    person.click((320, 256))
    person.click((360, 256), shift=True)
    person.do("merge")
    assert own() == [pytest.approx(64 * 32, rel=0.07)]

    person.do("lasso")
    person.trace(*corners(8, 8, 568, 232))
    person.do("reject")
    north = {o["key"] for o in client.outlines() if shape_of(o).centroid.y < 232}
    assert north == {id for id, status in statuses(result).items() if status == "rejected"} != set()
    person.do("check")
    person.trace((0, 232), (576, 512))
    assert "unchecked" not in statuses(result).values()
    person.click((288, 400))
    person.click((288, 400))
    person.saved()
    assert stored(result, "checked") == []


def test_reshaping_drags_a_corner_and_can_be_cancelled(client, visit, hand, result):
    (drawn,) = client.decide("draw", shape=shapely.box(280, 240, 320, 270))
    person = visit(client.url, hand)
    person.select(drawn)
    for end, area in (("cancel", 1200), ("apply", 1500)):
        person.do("reshape")
        expect(person.page.locator(".marker-icon")).to_have_count(8)
        person.drag(*(person.page.evaluate(ON_SCREEN, [x, 270]) for x in (320, 340)))
        person.do(end)
        assert stored(result)[-1]["area_m2"] == pytest.approx(area, rel=0.03)


def test_missed_scars_are_proposed_and_squares_completed(visit, hand, result):
    scars = [row["area_m2"] for row in stored(result)]
    landslip.update(result, min_area=1e6)
    with reviewing(result) as client:
        person, points = visit(client.url, hand), client.get("queues/misses")["items"]
        x, y = points[2]["point"]
        proposal = client.get(f"proposal?x={x}&y={y}")
        person.click((x, y))
        person.do("smaller", "smaller", "larger", "accept")
        (drawn,) = stored(result)
        assert drawn["status"] == "drawn"
        assert (
            min(scars) / 4 < drawn["area_m2"] < 1.1 * proposal["sizes"][proposal["best"]]["pixels"]
        )
        person.do("misses", "dismiss", "accept")
        assert (len(stored(result)), len(stored(result, "rejected"))) == (2, 1)
        person.do("squares", "complete", "complete")
        assert len(stored(result, "checked")) == 2
        expect(person.page.locator("#place")).to_contain_text("3 of")
        person.do("undo")
        expect(person.page.locator("#place")).to_contain_text("2 of")
        person.do("squares")
        expect(person.button("complete")).to_be_hidden()
        person.do("doubtful")
        expect(person.page.locator("#about")).to_have_text("Every landslide is decided.")


def test_judging_shows_and_asks_nothing_of_the_map(client, visit, hand, result):
    person, asked = visit(client.url, hand), []
    person.do("probability", "judge")
    person.page.locator("#points").fill("40")
    person.page.locator("#points").blur()
    person.page.on("request", lambda request: asked.append(request.url))
    person.do("sample", "yes", "no", "skip", "yes", "back", "no", "no")
    person.do("undo")
    expect(person.page.locator("#judged")).to_have_text("3 of 40")
    verdicts = [row["reference"] for row in stored(result, "sample")]
    np.testing.assert_equal(verdicts[:5], [1, 0, np.nan, 0, np.nan])
    assert not [url for url in asked if any(w in url for w in ("view", "probab", "estimate"))]
    assert not person.page.locator("img[src*=probability]").count()
    assert not person.page.locator("canvas").evaluate_all(PAINTED)
    person.do("correct" if hand == "mouse" else "judge")
    expect(person.page.locator("#basis")).to_contain_text("3 of 40 points are judged")


def test_learning_gives_its_verdict(client, visit, result):
    for outline in client.outlines():
        if shape_of(outline).bounds[0] < 384:
            client.decide("reshape", outline, shape=shape_of(outline).buffer(4))
    person = visit(client.url)
    client.decide("check", shape=shapely.box(0, 0, 384, 512))
    person.do("learn")
    expect(person.page.locator("#verdict")).to_contain_text("Learning helpedOn checked ground")
    assert client.ended()["state"] == "done"
    assert json.loads((result / "summary.json").read_text())["learning"]["helped"]


def test_long_work_can_be_stopped_and_says_why_it_failed(client, visit, hand, monkeypatch):
    def train(arguments, job):
        until(lambda: job.progress("Training", 1, 2))

    monkeypatch.setattr(orders, "_landslip", train)
    person = visit(client.url, hand)
    person.do("tune", "stop")
    expect(person.page.locator("#verdict")).to_contain_text("Stopped")
    person.do("learn")
    expect(person.page.locator("#verdict")).to_contain_text("no landslide on mapped ground")


@pytest.fixture(scope="module")
def layered(hillside, tmp_path_factory):
    """With a hostile name, a corner of no data, and an earlier image with no scar."""
    folder, pixels = tmp_path_factory.mktemp("layered"), hillside[0].clip(1)
    pixels[:, 400:, :60] = 0
    later = write_raster(folder / "later.tif", pixels, nodata=0)
    earlier = write_raster(folder / "earlier.tif", texture(500, 0))
    landslip.detect(later, folder, before=earlier, title="<b>Hill</b> & dale")
    with reviewing(folder / "later") as client:
        yield client


def test_the_layers_show_what_they_say(layered, visit, hand):
    person, scar = visit(layered.url, hand), middle_of(layered.outlines()[0])
    assert person.page.locator("h1").inner_text() == "<b>Hill</b> & dale"
    person.sees(scar, lambda colour: colour[0] > 150)
    plain = person.colour_at(scar)
    person.do("darker")
    person.sees(scar, lambda colour: colour[0] < 0.9 * plain[0])
    person.do("brighter", "earlier")
    person.sees(scar, lambda colour: colour[1] > colour[0])
    person.do("earlier", "probability")
    person.sees(scar, lambda colour: np.abs(colour - plain).max() > 20)
    hatched = person.colour_at((30, 450))
    person.do("coverage")
    person.sees((30, 450), lambda colour: colour.sum() < hatched.sum() - 10)
    person.do("outlines", "probability")
    person.click(scar)
    expect(person.page.locator("#selection")).to_be_hidden()
    person.do("zoomIn")
    person.page.wait_for_url("**/#1/**")
    person.do("zoomOut")
    person.page.wait_for_url("**/#0/**")
    person.do("whole", "help")
    expect(person.page.locator("#help")).to_contain_text("Square is complete")


def test_a_second_tab_a_reload_and_a_killed_server_lose_nothing(visit, result):
    with command(result) as (process, url):
        one, other = visit(url), visit(url)
        other.do("largest")
        one.do("largest", "reject")
        expect(other.page.locator("#status")).to_have_text("Rejected")
        other.do("next", "confirm")
        place = other.page.url
        other.page.reload()
        expect(other.page.locator("#counts")).to_contain_text("Confirmed1")
        assert other.page.url == place
        other.do("undo", "redo")
        process.kill()
        expect(one.page.locator("#lost")).to_contain_text("All your decisions are stored")
    with reviewing(result) as client:
        counts = visit(client.url).page.locator("#counts")
        expect(counts).to_contain_text("Confirmed1")
        expect(counts).to_contain_text("Rejected1")


def test_a_refusal_is_shown_and_a_link_without_the_secret_shows_nothing(client, visit, result):
    person, before = visit(client.url, "mouse"), statuses(result)
    person.select(client.outlines()[0])
    person.do("split")
    person.trace((280, 250), (290, 256))
    expect(person.page.locator("#toast")).to_contain_text("does not divide it")
    assert statuses(result) == before
    stranger = person.page.context.new_page()
    assert stranger.goto(f"http://{client.parts.netloc}/").status == 403
    assert person.page.context.cookies() == []
