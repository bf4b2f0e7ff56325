"""The server's paths. It reads no file by a name that a request gives."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

import landslip.report
from landslip.errors import LandslipError, OptionError
from landslip.files import Settings, parse_settings
from landslip.imagery.raster import gdal_options
from landslip.inventory.contents import FILES
from landslip.workbench import judging, views
from landslip.workbench.bench import Bench
from landslip.workbench.guards import REPORT_POLICY
from landslip.workbench.jobs import Jobs
from landslip.workbench.messages import Decision, Lasso, Order, Place, Retrace, View
from landslip.workbench.outlines import Rows
from landslip.workbench.overview import Tally, facts_of
from landslip.workbench.tiles import probability_tile
from landslip.workbench.views import Json

Endpoint = Callable[[Request], Awaitable[Response]]

STATIC = Path(__file__).parent / "static"
LEAFLET = Path(landslip.report.__file__).parent / "templates" / "leaflet"
MEDIA = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".html": "text/html",
    ".svg": "image/svg+xml",
}

EDITING_TOLERANCE = 0.6
"""Pixels. A traced outline has a corner at every step, which is too many to drag."""


class Desk:
    """The answers to the page. They run on worker threads."""

    def __init__(self, bench: Bench, jobs: Jobs) -> None:
        self._bench, self._jobs, self._tally = bench, jobs, Tally(bench)
        self._tried = 0

    def facts(self) -> Json:
        return facts_of(self._bench)

    def poll(self) -> Json:
        bench = self._bench
        bench.catch_up()
        if not (bench.outlines.settled or self._jobs.busy or self._tried == bench.version):
            self._tried = bench.version
            self._jobs.start("take in", lambda job: bench.take_in(job.progress))
        return self._state()

    def view(self, view: View) -> Json:
        bench = self._bench
        version = bench.version
        return views.seen_in(view, bench.outlines, bench.unseen) | {"version": version}

    def outline(self, key: int) -> Json:
        """With as few corners as keep its shape."""
        rows = self._bench.outlines.with_key(key)
        if len(rows) != 1:
            raise HTTPException(404, f"There is no landslide {key} now.")
        return views.described(rows, 2 * EDITING_TOLERANCE)[0]

    def lasso(self, lasso: Lasso) -> Json:
        return {"outlines": views.caught_in(lasso, self._bench.outlines)}

    def proposal(self, place: Place) -> Json:
        from landslip.workbench.proposing import propose

        bench = self._bench
        found = propose(place.x, place.y, bench.tiles, bench.result.probability, bench.outlines)
        sizes = [{"polygons": views.as_lists(s), "pixels": s.area} for s in found.shapes]
        return {"sizes": sizes, "best": found.best}

    def queue(self, name: str) -> Json:
        from landslip.workbench.queues import QUEUES

        if name not in QUEUES:
            raise HTTPException(404, f"There is no such queue. Use one of {', '.join(QUEUES)}.")
        return {"items": QUEUES[name](self._bench.result, self._bench.outlines)}

    def decide(self, decision: Decision) -> Json:
        return self._changed(*self._bench.decide(decision))

    def retrace(self, way: str, retrace: Retrace) -> Json:
        return self._changed(*self._bench.retrace(way, retrace.step))

    def sample(self) -> Json:
        return {"points": judging.points_to_judge(self._bench)}

    def estimate(self) -> Json:
        return judging.live_estimate(self._bench)

    def start(self, order: Order) -> Json:
        from landslip.workbench.orders import work_for

        self._jobs.start(order.job, work_for(order, self._bench))
        return {"state": self._state()}

    def stop(self) -> Json:
        self._jobs.stop()
        return {"state": self._state()}

    def preview(self) -> Json:
        return {"polygons": (self._jobs.latest and self._jobs.latest.preview) or []}

    def tile(self, layer: str, level: int, column: int, row: int) -> Response:
        if layer == "probability":
            content, media = probability_tile(self._bench.result.probability, level, column, row)
        elif layer in ("later", "earlier"):
            content, media = self._bench.tiles.imagery(level, column, row, layer == "earlier")
        else:
            raise HTTPException(404, "There is no such layer of tiles.")
        return Response(content, media_type=media)

    def report(self) -> Response:
        path = self._bench.folder / FILES["report"]
        if path.is_symlink() or not path.is_file():
            raise HTTPException(404, "The result has no report yet. Finish writes one.")
        headers = {"Content-Security-Policy": REPORT_POLICY}
        return Response(path.read_bytes(), headers=headers, media_type="text/html")

    def _changed(self, old: Rows, new: Rows) -> Json:
        gone = sorted(set(old["key"].tolist()) - set(new["key"].tolist()))
        return {"outlines": views.described(new), "gone": gone, "state": self._state()}

    def _state(self) -> Json:
        bench, job = self._bench, self._jobs.latest
        described = job and job.described()  # first, so that a job that is done shows its draft
        return {
            "frame": bench.frame,
            "version": bench.version,
            "draft": bench.draft,
            "job": described,
            **bench.steps.described(),
            **self._tally.now(),
        }


def application(bench: Bench, jobs: Jobs) -> Starlette:
    desk = Desk(bench, jobs)
    tile = "/tiles/{layer}/{level:int}/{column:int}/{row:int}"
    routes = [
        Route("/", _file(STATIC / "index.html")),
        *_files("/static", STATIC),
        *_files("/static/leaflet", LEAFLET),
        Route(tile, _in_turn(_answer(desk.tile), bench.workers)),
        Route("/report", _answer(desk.report)),
        Route("/facts", _answer(desk.facts)),
        Route("/state", _answer(desk.poll)),
        Route("/view", _answer(desk.view, View)),
        Route("/outlines/{key:int}", _answer(desk.outline)),
        Route("/proposal", _answer(desk.proposal, Place)),
        Route("/queues/{name}", _answer(desk.queue)),
        Route("/sample", _answer(desk.sample)),
        Route("/estimate", _answer(desk.estimate)),
        Route("/preview", _answer(desk.preview)),
        Route("/lasso", _answer(desk.lasso, Lasso), methods=["POST"]),
        Route("/decide", _answer(desk.decide, Decision), methods=["POST"]),
        Route("/undo", _answer(partial(desk.retrace, "undo"), Retrace), methods=["POST"]),
        Route("/redo", _answer(partial(desk.retrace, "redo"), Retrace), methods=["POST"]),
        Route("/start", _answer(desk.start, Order), methods=["POST"]),
        Route("/stop", _answer(desk.stop), methods=["POST"]),
    ]
    handlers = dict.fromkeys((LandslipError, HTTPException, ClientDisconnect), _refused)
    return Starlette(routes=routes, exception_handlers=handlers)


def _answer(answer: Callable[..., Json | Response], kind: type[Settings] | None = None) -> Endpoint:
    """It is given the path's parameters, and the query or the body as a `kind`."""

    def work(request: Request, body: bytes) -> Response:
        given = []
        if kind:
            values = _parsed(body) if request.method == "POST" else dict(request.query_params)
            given.append(parse_settings(kind, values, "The request"))
        with gdal_options():
            found = answer(*given, **request.path_params)
        return found if isinstance(found, Response) else _json(found)

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(work, request, await request.body())

    return endpoint


def _in_turn(endpoint: Endpoint, at_once: int) -> Endpoint:
    """Tiles leave room for decisions, and those that were panned past are never made."""
    turns = asyncio.Semaphore(at_once)

    async def waiting(request: Request) -> Response:
        await request.body()
        async with turns:
            if await request.is_disconnected():
                return Response(status_code=204)
            return await endpoint(request)

    return waiting


def _files(root: str, folder: Path) -> list[Route]:
    paths = (path for path in folder.rglob("*") if path.suffix in MEDIA)
    return [Route(f"{root}/{path.relative_to(folder).as_posix()}", _file(path)) for path in paths]


def _file(path: Path) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        return Response(path.read_bytes(), media_type=MEDIA[path.suffix])

    return endpoint


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise OptionError("The request is not valid JSON.") from error


def _json(content: Json, status: int = 200) -> Response:
    """As ASCII, since a file's name need not be valid Unicode."""
    text = json.dumps(content, allow_nan=False, separators=(",", ":"))
    return Response(text, status, media_type=JSONResponse.media_type)


def _refused(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code)
    return _json({"error": str(error)}, 400 if isinstance(error, OptionError) else 409)
