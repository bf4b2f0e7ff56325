"""Asking a review's server as its page does, and reading what that left in the GeoPackage."""

import io
import json
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import numpy as np
import PIL.Image
import shapely

from landslip.inventory.geopackage import opened
from landslip.progress import silent
from landslip.workbench.serving import served
from tests.helpers import read_layer


class Client:
    def __init__(self, url):
        self.url, self.parts = url, urlsplit(url)
        self.facts = self.get("facts")

    def ask(self, path, body=None, **headers):
        """The status, the headers and the content. A path with no leading / follows the secret."""
        if isinstance(body, dict):
            body = json.dumps(body)
        if body is not None:
            headers.setdefault("Content-Type", "application/json")
        with closing(HTTPConnection(self.parts.netloc, timeout=60)) as connection:
            whole = path if path.startswith("/") else self.parts.path + path
            connection.request("GET" if body is None else "POST", whole, body, headers)
            answer = connection.getresponse()
            return answer.status, answer.headers, answer.read()

    def get(self, path, body=None, status=200):
        found, _, content = self.ask(path, body)
        assert found == status, content
        return json.loads(content)

    def tile(self, path):
        status, _, content = self.ask(f"tiles/{path}")
        assert status == 200, content
        return np.asarray(PIL.Image.open(io.BytesIO(content)).convert("RGBA"))

    def view(self):
        return self.get(f"view?left=0&top=0&right={self.facts['width']}&bottom=100000")

    def outlines(self):
        """The largest first."""
        return sorted(self.view()["outlines"], key=lambda outline: -outline["pixels"])

    def decide(self, do, *outlines, shape=None, status=200, **details):
        targets = [{key: own[key] for key in ("key", "stamp")} for own in outlines]
        if shape:
            details["polygons"] = [[list(shape.exterior.coords)]]
        asked = {"do": do, "frame": self.facts["frame"], "targets": targets} | details
        answer = self.get("decide", asked, status)
        return answer["outlines"] if status == 200 else answer["error"]

    def retrace(self, way):
        return self.get(way, {"step": self.get("state")[way]["step"]})

    def run(self, job, **details):
        self.get("start", {"job": job} | details)
        return self.ended()

    def ended(self):
        return until(lambda: (job := self.get("state")["job"])["state"] != "running" and job)


@contextmanager
def reviewing(result):
    with served(Path(result), 0, silent) as url:
        yield Client(url)


@contextmanager
def command(result, prelude=""):
    """The process, and its link."""
    code = f"{prelude}\nfrom landslip.cli import main\nmain()"
    arguments = [sys.executable, "-c", code, "review", result, "--no-browser", "--json"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def until(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.02)
    raise AssertionError("It never came to that.")


def shape_of(outline):
    return shapely.union_all([shapely.Polygon(r[0], r[1:]) for r in outline["polygons"]])


def stored(result, layer="landslides"):
    """Through a copy, since GDAL must not open the file in the process that serves it."""
    with TemporaryDirectory() as folder:
        with opened(Path(result, "landslides.gpkg")) as file:
            file.copy_to(Path(folder, "landslides.gpkg"))
        return read_layer(folder, layer)


def statuses(result):
    rejected = {row["id"]: "rejected" for row in stored(result, "rejected")}
    return rejected | {row["id"]: row["status"] for row in stored(result)}
