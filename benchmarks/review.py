"""How fast `review` answers a person: python benchmarks/review.py RESULT

It works on a copy, in headless Chromium with a laptop's screen. So that there is something to
learn, it widens the outlines in twenty squares by five pixels and marks those as checked.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import shapely
from playwright.sync_api import Page, sync_playwright

DECISIONS = 30

DRAWN = """() => {
  const tiles = [...document.querySelectorAll(".leaflet-tile")];
  const fetched = performance.getEntriesByType("resource");
  const viewed = fetched.some(({ name }) => name.includes("view?"));
  return viewed && tiles.length && tiles.every((tile) => tile.complete);
}"""

# From the key to the next frame; and to the frame after the server has stored it.
PRESS = """async (key) => {
  const { store } = await import("./static/store.js");
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const began = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await frame();
  const shown = performance.now() - began;
  while (store.unsaved) await frame();
  return [shown, performance.now() - began];
}"""


def widen_in_squares(page: Page, url: str) -> None:
    frame = page.request.get(f"{url}facts").json()["frame"]

    def decide(do: str, shape: shapely.Polygon, *outlines: dict) -> None:
        targets = [{key: own[key] for key in ("key", "stamp")} for own in outlines]
        polygons = [[list(shape.exterior.coords)]]
        asked = {"do": do, "frame": frame, "targets": targets, "polygons": polygons}
        assert page.request.post(f"{url}decide", data=asked).ok

    for item in page.request.get(f"{url}queues/squares").json()["items"]:
        square = shapely.box(*item["bounds"])
        view = dict(zip(("left", "top", "right", "bottom"), item["bounds"], strict=True))
        for own in page.request.get(f"{url}view", params=view).json()["outlines"]:
            if own["status"] == "unchecked":
                decide("extend", shapely.Polygon(own["polygons"][0][0]).buffer(5, 2), own)
        decide("check", square)


def measure(page: Page, result: Path) -> None:
    command = [sys.executable, "-m", "landslip", "review", result, "--no-browser", "--json"]
    began = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            print(f"Serving after {perf_counter() - began:.1f} s")
            page.goto(url)
            page.wait_for_function(DRAWN)
            print(f"Imagery and outlines after {perf_counter() - began:.1f} s")
            time_decisions(page)
            widen_in_squares(page, url)
            time_learning(page, url)
        finally:
            began = perf_counter()
            server.terminate()
    print(f"Ended, with the update, after {perf_counter() - began:.1f} s")


def time_decisions(page: Page) -> None:
    page.keyboard.press("2")
    page.wait_for_selector("[data-command=confirm]")
    times = []
    for number in range(DECISIONS):
        page.wait_for_timeout(500)
        times.append(page.evaluate(PRESS, "cx"[number % 2]))
    for name, own in zip(("shown", "stored"), zip(*times, strict=True), strict=True):
        print(f"A decision is {name} in {median(own):.0f} ms, and at most {max(own):.0f} ms")


def time_learning(page: Page, url: str) -> None:
    began = perf_counter()
    page.keyboard.press("k")
    page.locator("#notice:visible, #verdict:has-text('draft is')").first.wait_for()
    print(f"The view is redrawn after {perf_counter() - began:.1f} s")
    print(page.locator("#verdict").inner_text())
    waits = [0]
    while page.request.get(f"{url}state").json()["job"]["state"] == "running":
        if len(waits) <= 5:
            waits.append(page.evaluate(PRESS, "c")[1])
        page.wait_for_timeout(1000)
    print(f"The whole is redrawn after {perf_counter() - began:.0f} s")
    print(f"Five decisions that overtook it were stored in {max(waits):.0f} ms at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("google-chrome")
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 1440, "height": 820}
        )
        page.set_default_timeout(120_000)
        measure(page, shutil.copytree(sys.argv[1], Path(folder, "result")))
