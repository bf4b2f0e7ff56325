"""A real HTTP server on loopback: files by range, faults on demand, and a paged STAC API."""

import base64
import json
import re
import socket
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: str
    range: str | None


class Server:
    """Serves a folder while it is entered. Its attributes may be changed at any time.

    `fault(request)` gives None, a status to answer with, or "cut" to break off half way.
    `token` must be a request's `sig`, and `login` its `user:password`, if they are set.
    `items` are what /api offers, `page` at a time, by `search_method`.
    """

    def __init__(self, folder, latency=0.0):
        self.folder, self.latency = folder, latency
        self.fault, self.ranges, self.token, self.login = lambda request: None, True, None, None
        self.items, self.page, self.search_method = [], 2, "GET"
        self.requests, self.sent = [], 0
        self._port, self._http, self._connections = 0, None, set()
        self._counting = threading.Lock()

    def url(self, name=""):
        login, query = f"{self.login}@" * bool(self.login), f"?sig={self.token}" * bool(self.token)
        return f"http://{login}127.0.0.1:{self._port}/{name}{query}"

    def start(self):
        """After a stop, on the same port."""
        self._http = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._http.owner, self._port = self, self._http.server_port
        self._http.handle_error = lambda *_: None  # clients hang up
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def stop(self):
        if http := self._http:
            self._http = None
            http.shutdown()
            http.server_close()
            for connection in list(self._connections):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.owner._connections.add(self.connection)
        super().handle()
        self.server.owner._connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def _serve(self):
        owner, url = self.server.owner, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, unquote(url.path), url.query, self.headers.get("Range"))
        owner.requests.append(request)
        time.sleep(owner.latency)
        asked, fault = dict(parse_qsl(url.query)), owner.fault(request)
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if (owner.token and unquote(owner.token) != asked.get("sig")) or owner.login not in (
            None,
            login.decode(),
        ):
            answer = 403, {}, b""
        elif isinstance(fault, int):
            answer = fault, {}, b""
        elif request.path.startswith("/api"):
            document = self._api(request.path, asked | json.loads(body or "{}"))
            answer = 200, {"Content-Type": "application/json"}, json.dumps(document).encode()
        else:
            answer = self._file(owner.folder / request.path.lstrip("/"), request.range)
        self._send(*answer, cut=fault == "cut")

    do_GET = do_HEAD = do_POST = _serve

    def _send(self, status, headers, content, cut):
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        content = b"" if self.command == "HEAD" else content[: len(content) // 2 if cut else None]
        with self.server.owner._counting:
            self.server.owner.sent += len(content)
        self.wfile.write(content)
        self.close_connection |= cut

    def _file(self, file, asked):
        if not file.is_file():
            return 404, {}, b""
        stat = file.stat()
        headers = {
            "ETag": f'"{stat.st_mtime_ns}"',
            "Last-Modified": formatdate(stat.st_mtime, usegmt=True),
        }
        if self.command == "HEAD":
            return 200, headers | {"Content-Length": stat.st_size}, b""
        span = self.server.owner.ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", asked or "")
        if not span:
            return 200, headers, file.read_bytes()
        first, last = int(span[1]), min(int(span[2] or stat.st_size), stat.st_size - 1)
        if first > last:
            return 416, {}, b""
        with file.open("rb") as opened:
            opened.seek(first)
            headers["Content-Range"] = f"bytes {first}-{last}/{stat.st_size}"
            return 206, headers, opened.read(last + 1 - first)

    def _api(self, path, asked):
        owner, root = self.server.owner, f"http://{self.headers['Host']}/api"
        if not path.endswith(("/search", "/items")):
            link = {"rel": "search", "href": f"{root}/search", "method": owner.search_method}
            if "/collections/" in path:
                link = {"rel": "items", "href": f"{root.removesuffix('/api')}{path}/items"}
            return {"type": "Catalog", "id": "api", "stac_version": "1.0.0", "links": [link]}
        box = asked.get("bbox", "-180,-90,180,90")
        west, south, east, north = map(float, box.split(",") if isinstance(box, str) else box)
        first, last = asked.get("datetime", "../..").split("/")
        found = [
            item
            for item in owner.items
            if item["bbox"][0] <= east and item["bbox"][2] >= west
            if item["bbox"][1] <= north and item["bbox"][3] >= south
            if first <= item["properties"]["datetime"] <= last.replace("..", "9")
        ]
        start = int(asked.get("start", 0))
        more = {"start": start + owner.page}
        link = {"rel": "next", "href": f"http://{self.headers['Host']}{path}"}
        if self.command == "POST":
            link |= {"method": "POST", "body": more, "merge": True}
        else:
            link["href"] += "?" + urlencode({k: v for k, v in (asked | more).items() if k != "sig"})
        return {
            "type": "FeatureCollection",
            "features": found[start : more["start"]],
            "links": [link] * (more["start"] < len(found)),
        }
