"""STAC documents on a disk or a server: knowing one, and following its links down, never up."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from landslip.errors import SceneError
from landslip.imagery import web
from landslip.imagery.archives import is_archive, on_disk
from landslip.imagery.source import RASTER_SUFFIXES
from landslip.imagery.urls import address_of, is_url, linked, path_of, without_tokens

ROOTS = "catalog.json", "collection.json"

_ELSEWHERE = re.compile(r"(?i)(https?|s3|gs|az)://")


class Document(NamedTuple):
    content: dict[str, Any]
    place: str | Path
    """A file, or a URL with its token."""

    @classmethod
    def read(cls, place: str | Path) -> "Document":
        try:
            stored = place.read_bytes() if isinstance(place, Path) else web.fetch(place)
        except OSError as error:
            raise SceneError(
                f"{place} cannot be read: {error.strerror}. Copy the catalogue again, whole."
            ) from error
        return cls.of(stored, place)

    @classmethod
    def of(cls, stored: bytes, place: str | Path) -> "Document":
        try:
            content = json.loads(stored)
        except ValueError:
            content = None
        if not isinstance(content, dict):
            raise SceneError(
                f"{cls({}, place).name} is not a JSON object, as a STAC document is. Check that it "
                "is the right file, and is whole."
            )
        return cls(content, place)

    @property
    def name(self) -> str:
        place = self.place
        return str(place) if isinstance(place, Path) else without_tokens(place.partition("?")[0])

    @property
    def is_stac(self) -> bool:
        features = self.content.get("features")
        if isinstance(features, list):  # an answer to a search may be empty
            parts = [self.content, *(part for part in features[:1] if isinstance(part, dict))]
            return any("stac_version" in p for p in parts) or (not features and "links" in parts[0])
        return "stac_version" in self.content

    def links(self, *relations: str) -> list[dict[str, Any]]:
        return [link for link in self.content.get("links") or () if link.get("rel") in relations]

    def follow(self, href: str) -> str | Path:
        """Where a link leads. A server's document cannot lead to this machine's files."""
        if isinstance(self.place, str):
            if _ELSEWHERE.match(target := linked(href, self.place)):
                return target
            raise SceneError(f"{self.name} links to a local file. Tell its publisher.")
        if _ELSEWHERE.match(href):
            return href
        if href.startswith("file:"):
            return Path(url2pathname(urlsplit(href).path))
        path = Path(os.path.normpath(self.place.absolute().parent / href))
        return path if path.exists() else Path(unquote(str(path)))

    def locate(self, href: str) -> Path:
        return path_of(self.follow(href))

    def below(self) -> Iterator[str | Path]:
        return (self.follow(link["href"]) for link in self.links("child", "item"))


def stac_at(path: Path) -> Document | None:
    """The document that a file, a folder or a URL is, if it is STAC."""
    if is_url(path):
        document = _on_server(path)
    elif os.path.isdir(path):  # noqa: PTH112 (pathlib raises where it may not look)
        roots = filter(os.path.isfile, (path / name for name in ROOTS))
        return next(filter(None, map(stac_at, roots)), None)
    elif path.suffix.lower() in (".json", ".geojson") and os.access(path, os.R_OK):
        stored = path.read_bytes()
        document = Document.of(stored, path) if b'"stac_version"' in stored else None
    else:
        return None
    return document if document and document.is_stac else None


def _on_server(path: Path) -> Document | None:
    """An API's address has no suffix, so it is known by what it answers."""
    if path.suffix.lower() in RASTER_SUFFIXES or is_archive(on_disk(path)):
        return None
    url = address_of(path)
    if path.suffix.lower() in (".json", ".geojson"):
        return Document.read(url)
    folder = urlsplit(url).path.endswith("/")
    try:
        if web.stat(path).is_json:
            return Document.read(url)
    except web.AbsentError:
        if not folder:
            raise
    return Document.read(linked(ROOTS[0], url)) if folder else None
