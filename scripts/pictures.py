"""Make the README's pictures from the demo: python scripts/pictures.py

It needs Chromium, as the browser tests do.
"""

import io
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import PIL.Image
from playwright.sync_api import Page, sync_playwright

import landslip

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
SCREEN = {"width": 1280, "height": 760}


def save(page: Page, name: str) -> None:
    page.wait_for_timeout(2000)
    PIL.Image.open(io.BytesIO(page.screenshot())).save(PICTURES / f"{name}.webp", quality=80)


def picture_review(page: Page, result: Path) -> None:
    """A few steps into the queue of the largest."""
    command = [sys.executable, "-m", "landslip", "review", result, "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            page.goto(json.loads(server.stdout.readline())["url"])
            for key in "1cc":
                page.wait_for_timeout(1500)
                page.keyboard.press(key)
            save(page, "review")
        finally:
            server.terminate()


def picture_report(page: Page, result: Path) -> None:
    files = {name: result.parent / f"{name}.gpkg" for name in ("roads", "buildings", "districts")}
    landslip.impact(result, assets=[files["roads"], files["buildings"]], zones=files["districts"])
    page.goto((result / "report.html").as_uri())
    save(page, "report")


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=chromium)
        result = Path(landslip.demo(folder)["scenes"][0]["folder"])
        picture_review(browser.new_page(viewport=SCREEN), result)
        picture_report(browser.new_page(viewport=SCREEN), result)
