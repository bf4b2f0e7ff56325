"""Who may ask. Other pages in the browser and other users of the computer may not.

The secret is the first part of every path. A cookie would also go to every other port.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
MOST_BYTES = 8_000_000

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

REPORT_POLICY = (
    "sandbox allow-scripts allow-modals allow-downloads; default-src 'none'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; form-action 'none'; "
    "frame-ancestors 'none'"
)
"""The report is one file with its scripts inside. So it gets no origin, and can ask for nothing."""


class Guard:
    def __init__(self, app: ASGIApp, port: int, secret: str) -> None:
        self._app, self._root = app, f"/{secret}"
        suffix = "" if port == 80 else f":{port}"
        self._hosts = {f"{LOOPBACK}{suffix}", f"localhost{suffix}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if refusal := self._refusal(scope):
            await JSONResponse({"error": refusal[1]}, refusal[0])(scope, receive, with_headers)
        else:
            await self._app({**scope, "root_path": self._root}, receive, with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if (host := headers.get("host")) not in self._hosts:
            return 403, "The review answers only at the address in its link."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "The review answers only its own page."
        given = "/".join(scope["path"].split("/")[:2])
        if not secrets.compare_digest(given.encode(errors="replace"), self._root.encode()):
            return 403, "Open the whole link that landslip review printed. Each run has its own."
        if scope["method"] == "POST":
            if headers.get("content-type", "").partition(";")[0] != "application/json":
                return 415, "Send JSON, as application/json."
            length = headers.get("content-length", "")
            if "transfer-encoding" in headers or not length.isdigit() or int(length) > MOST_BYTES:
                return 413, f"Send at most {MOST_BYTES:,} bytes, and state their number."
        return None
