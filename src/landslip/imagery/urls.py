"""Paths that stand for what is not on the disk, and the tokens that are kept out of them.

`https://user:pw@host/a.tif?sig=…` travels as `Path("/vsicurl/https:/host/a.tif")`. That may be
printed and stored, and where no token is needed it is enough to open the file again. The whole
address is held here, in memory, for as long as an operation runs.
"""

import logging
import os
import posixpath
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urljoin, urlsplit

from landslip.errors import OptionError

IN_MEMORY = "vsiarray"
"""The first part of a path that stands for an array, or for a dataset that has no file."""

TEMPORARY = "landslip-inputs-"
"""Begins the name of the folder of an operation's downloads and copies, each in one of its own."""

_BUCKETS = {"s3": "vsis3", "gs": "vsigs", "az": "vsiaz"}
_SYSTEMS = re.compile(
    rf"vsi(curl|s3|gs|az|adls|oss|swift|hdfs|webhdfs|mem|gzip|7z|rar|subfile)(_streaming)?|{IN_MEMORY}"
)
_URL = re.compile(r"(?i)(?:/vsicurl(?:_streaming)?/)?(https?):/+(.*)", re.S)
_IN_ARCHIVE = re.compile(
    r"(?i)/vsi(?:zip|tar)/(?:\{(.*)\}|(.*?\.(?:zip|tar|tgz|tar\.gz)(?:\?[^/]*)?))(?:/(.*))?", re.S
)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@|(?<=\S)\?[^\s'\"<]*=[^\s'\"<]*")
_LOGGERS = "rasterio", "urllib3", "pystac_client"

LEAST_SECRET = 6
"""Letters in a part of a token that is hidden even where it appears by itself."""

_held: dict[str, str] = {}
_operations = 0
_lock = threading.RLock()


def path_of(given: str | os.PathLike[str]) -> Path:
    """The path that stands for a URL or a /vsi name. Any other path is itself."""
    text = os.fspath(given)
    if isinstance(given, Path) and re.match(r"https?:\\", text):
        text = given.as_posix()
    if inside := _IN_ARCHIVE.fullmatch(text):
        return path_of(inside[1] or inside[2]) / (inside[3] or "")
    if text.startswith("/vsicurl?"):
        text = parse_qs(text.partition("?")[2]).get("url", [""])[0]
    if url := _URL.fullmatch(text):
        stands_in = (
            text.startswith("/vsicurl/") and "://" not in text and not re.search("[?@]", text)
        )
        return Path(text) if stands_in else _for_url(f"{url[1].lower()}://{url[2]}")
    scheme, _, rest = text.partition("://")
    if rest and scheme in _BUCKETS:
        return Path("/", _BUCKETS[scheme], rest)
    if rest and re.fullmatch(r"[a-z][a-z\d+]+", scheme):
        raise OptionError(
            f"{without_tokens(text)} cannot be read. Give a path, or a URL that begins with "
            "https://, http://, s3://, gs:// or az://."
        )
    if is_virtual(Path(text)) and ("//" in text or "?" in text):  # one system within another
        return hold(Path(without_tokens(text)), text)
    return Path(text)


def _for_url(url: str) -> Path:
    url = quote(url.partition("#")[0], safe="%/:?@&=+$,;!*'()[]~")
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        parts = None
    if parts is None or not parts.hostname:
        raise OptionError(
            "A URL has no host, or a wrong port. In a password, write / ? # as %2F %3F %23."
        )
    inner = posixpath.normpath(f"/{parts.path.lstrip('/')}")
    archive, member = re.split(r"(?i)(?<=\.zip)/(?=.*\.\w+$)|$", inner, maxsplit=1)
    if member:
        return _for_url(parts._replace(path=archive).geturl()) / unquote(member)
    return hold(Path(f"/vsicurl/{parts.scheme}:/{parts.netloc.rpartition('@')[2]}{inner}"), url)


def hold(path: Path, address: str) -> Path:
    """Let `path` stand for `address`. If an operation has it for another, number it."""
    with _lock:
        names = (path.with_stem(f"{path.stem}~{n}") if n > 1 else path for n in count(1))
        free = next(n for n in names if not _operations or _held.get(_key(n), address) == address)
        adopt({_key(free): address})
    return free


def held_for(paths: Iterable[Path]) -> dict[str, str]:
    """What another process must `adopt` to read these paths."""
    keys = {_key(at) for path in paths if is_virtual(path) for at in (path, *path.parents)}
    return {key: _held[key] for key in keys if key in _held}


def adopt(addresses: Mapping[str, str]) -> None:
    _held.update(addresses)
    if any(re.search("[?@]", address) for address in addresses.values()):
        guard_logs()


@contextmanager
def holding() -> Iterator[bool]:
    """An operation, and whether it is the only one. When the last ends, addresses are forgotten."""
    global _operations
    with _lock:
        if alone := not _operations:
            _held.clear()
        _operations += 1
    try:
        yield alone
    finally:
        with _lock:
            _operations -= 1
            if not _operations:
                _held.clear()


def is_virtual(path: Path) -> bool:
    """Whether the path is not one of the disk's."""
    return bool(path.root and len(path.parts) > 1 and _SYSTEMS.fullmatch(path.parts[1]))


def is_url(path: Path) -> bool:
    return is_virtual(path) and path.parts[1] == "vsicurl" and len(path.parts) > 3


def is_in_memory(path: Path) -> bool:
    return is_virtual(path) and path.parts[1] == IN_MEMORY


def is_temporary(path: Path) -> bool:
    return path.parent.parent.name.startswith(TEMPORARY)


def is_remote(path: Path) -> bool:
    """Whether reading it may fail now, and succeed later."""
    local = IN_MEMORY, "vsimem", "vsigzip", "vsi7z", "vsirar", "vsisubfile"
    return is_virtual(path) and (path.parts[1] not in local or "vsicurl" in path.parts)


def shown(path: Path) -> str:
    """For messages: a URL as it is usually written, without its token."""
    return f"{path.parts[2]}//{'/'.join(path.parts[3:])}" if is_url(path) else str(path)


def address_of(path: Path) -> str:
    """Where a virtual path really is, token and all. It must go into no message."""
    return _held.get(_key(path)) or (shown(path) if is_url(path) else _key(path))


def linked(href: str, base: str) -> str:
    """A link in the document at the URL `base`, whose token goes along only to its own server."""
    own, link = urlsplit(base), urlsplit(urljoin(base, href))
    if (link.scheme, link.netloc.rpartition("@")[2]) != (own.scheme, own.netloc.rpartition("@")[2]):
        return link.geturl()
    keys = {pair.partition("=")[0] for pair in link.query.split("&")}
    inherited = [pair for pair in own.query.split("&") if pair.partition("=")[0] not in keys]
    query = "&".join(filter(None, [link.query, *inherited]))
    netloc = link.netloc if "@" in link.netloc else own.netloc
    return link._replace(netloc=netloc, query=query).geturl()


def without_tokens(text: str) -> str:
    """GDAL quotes a file's whole name, or what follows its last slash, which may be in a token."""
    secrets = set()
    for address in list(_held.values()):
        if query := address.partition("?")[2]:
            text = text.replace(f"?{query}", "")
            secrets |= {query, query.rpartition("/")[2]}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= LEAST_SECRET:
            text = text.replace(secret, "…")
    return _CREDENTIALS.sub("", text)


def guard_logs() -> None:
    """Take tokens out of what the libraries log. A filter acts only on its very own logger."""
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if name.startswith(_LOGGERS) and isinstance(logger, logging.Logger):
            logger.addFilter(_cleaned)


def _cleaned(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if (clean := without_tokens(message)) != message:
        record.msg, record.args, record.exc_info = clean, None, None
    return True


def folder_name(text: str) -> str:
    """A name from a server or a catalogue, as one that any system takes for a single folder."""
    safe = re.sub(r'[/\\:*?"<>|\x00-\x1f]', "_", text).strip(". ")
    return safe.encode(errors="replace")[:150].decode(errors="ignore") or "scene"


def _key(path: Path) -> str:
    """Without the drive that Windows adds."""
    return "/" + "/".join(path.parts[1:])
