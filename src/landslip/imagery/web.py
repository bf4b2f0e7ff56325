"""Asking a web server for all that is not pixels: a file's size and version, documents, downloads.

The libraries' own errors quote the URL, so none is let out, even as the context of another.
"""

import io
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from landslip.errors import SceneError
from landslip.imagery.urls import address_of, guard_logs, shown, without_tokens
from landslip.version import __version__

if TYPE_CHECKING:
    from requests import Response, Session

T = TypeVar("T")

PAUSES: tuple[float, ...] = (0.5, 1, 2, 4, 8)
"""Seconds before each further attempt."""

TIMEOUT = 30
"""Seconds of silence after which an attempt has failed."""

PASSING = 408, 429, 500, 502, 503, 504

RESUME = "Finished blocks are kept, so run the same command again"

_SIDECARS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
    ".tif": (".tfw", ".tif.aux.xml", ".tif.msk"),
    ".png": (".pgw", ".png.aux.xml"),
    ".jpg": (".jgw", ".jpg.aux.xml"),
}


class UnreachableError(SceneError):
    """A server does not answer, or will not give a file. The file itself may be sound."""


class AbsentError(UnreachableError):
    """The server says that it has no such file, or none for us."""


class Stat(NamedTuple):
    size: int
    version: str
    """Its ETag and the time at which it last changed."""
    ranges: bool
    is_json: bool


def stat(path: Path) -> Stat:
    """By asking for its first bytes, since a signed URL is often refused for HEAD."""

    def read(response: "Response") -> Stat:
        headers, ranges = response.headers, response.status_code == 206
        size = headers.get("Content-Range" if ranges else "Content-Length", "").rpartition("/")[2]
        first = response.content if ranges else next(response.iter_content(64), b"")
        return Stat(
            int(size) if size.isdecimal() else 0,
            f"{headers.get('ETag', '')} {headers.get('Last-Modified', '')}",
            ranges,
            first.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"),
        )

    return _ask(address_of(path), shown(path), read, headers=_range(0, 64))


def require_ranges(path: Path) -> Stat:
    if not (found := stat(path)).ranges:
        raise UnreachableError(
            f"{shown(path)} cannot be read in parts, as its server does not take range requests. "
            "Download it, and give the file."
        )
    return found


def exists(url: str) -> bool:
    try:
        return _ask(url, without_tokens(url), lambda _: True, headers=_range(0, 1))
    except AbsentError:
        return False


def fetch(url: str, method: str = "GET", **request: Any) -> bytes:
    return _ask(url, without_tokens(url.partition("?")[0]), lambda r: r.content, method, **request)


def download(path: Path, folder: Path, name: str) -> Path:
    """Copy a file into a folder, with the files that go with one of its kind."""
    address, mark, token = address_of(path).partition("?")
    copy, stem = folder / name, re.sub(r"\.\w+$", "", address)

    def save(url: str, named: str, file: Path) -> None:
        def write(response: "Response") -> None:
            with file.open("wb") as opened:
                opened.writelines(response.iter_content(1 << 20))

        _ask(url, named, write)

    save(address + mark + token, shown(path), copy)
    for end in _SIDECARS.get(path.suffix.lower(), ()):
        end = end.upper() if path.suffix.isupper() else end
        with suppress(AbsentError):
            save(stem + end + mark + token, shown(path.with_suffix(end)), copy.with_suffix(end))
    return copy


class RangeFile(io.RawIOBase):
    """A remote archive, for `zipfile` and `tarfile` to seek in."""

    def __init__(self, path: Path) -> None:
        self._path, self._at, self._size = path, 0, require_ranges(path).size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), self._size - self._at)
        if wanted <= 0:
            return 0
        content = fetch(address_of(self._path), headers=_range(self._at, wanted))[:wanted]
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)


def attempts() -> Iterator[int]:
    """Count them from 0, with a pause between one and the next."""
    yield 0
    for number, pause in enumerate(PAUSES, 1):
        time.sleep(pause)
        yield number


def _range(start: int, length: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}


@cache
def _session() -> "Session":
    import requests

    guard_logs()
    session = requests.Session()
    session.headers["User-Agent"] = f"landslip/{__version__}"
    return session


def _ask(
    url: str, name: str, read: Callable[["Response"], T], method: str = "GET", **request: Any
) -> T:
    """`read` is tried again too, since a connection may be cut in the middle of an answer."""
    from requests import exceptions

    cause = ""
    for _ in attempts():
        try:
            with _session().request(method, url, stream=True, timeout=TIMEOUT, **request) as answer:
                if answer.ok:
                    return read(answer)
        except exceptions.SSLError:
            cause = "its server's certificate is not trusted, or the secure connection failed"
        except exceptions.RequestException:
            cause = "its server does not answer, or breaks off"
        else:
            if answer.status_code not in PASSING:
                raise _refusal(name, answer.status_code)
            cause = f"its server keeps answering {answer.status_code}"
            if (seconds := answer.headers.get("Retry-After", "")).isdecimal():
                time.sleep(min(int(seconds), TIMEOUT))
    raise UnreachableError(
        f"{name} cannot be read: {cause}. Check the address and the connection. {RESUME}."
    )


def _refusal(name: str, status: int) -> SceneError:
    if status in (401, 403):
        return AbsentError(
            f"{name} is refused by its server ({status}): a token or password is missing, wrong or "
            f"has expired. {RESUME} with a new one."
        )
    if status in (404, 410):
        return AbsentError(f"{name} does not exist on its server ({status}). Check the address.")
    if status == 416:
        return AbsentError(f"{name} is empty or cut short on its server. Upload it again.")
    return AbsentError(f"{name} is refused by its server ({status}). Check the address.")
