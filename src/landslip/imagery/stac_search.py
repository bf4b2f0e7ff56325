"""Searching a STAC API, page by page."""

import json
from collections.abc import Iterator
from typing import Any

from pystac_client import ItemSearch
from pystac_client.stac_api_io import StacApiIO

from landslip.imagery import web
from landslip.imagery.stac_documents import Document
from landslip.options import Dates

Bounds = tuple[float, float, float, float]

PAGE = 100


class _Transport(StacApiIO):
    """Requests with the API's token, and with retries and errors like those for any other URL."""

    def __init__(self, api: Document) -> None:
        super().__init__()
        self._api = api

    def request(
        self,
        href: str,
        method: str | None = None,
        headers: dict[str, str] | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> str:
        url, post = str(self._api.follow(href)), (method or "").upper() == "POST"
        if post:
            answer = web.fetch(url, "POST", headers=headers, json=parameters)
        else:
            answer = web.fetch(_without(url, parameters), headers=headers, params=parameters)
        return json.dumps(Document.of(answer, url).content)


def search(api: Document, bounds: Bounds, dates: Dates | None, most: int) -> Iterator[Document]:
    """The items in a box of degrees. `api` is a landing page, a collection or a page of items."""
    links = [] if "features" in api.content else api.links("search") or api.links("items")
    link = min(links or [{"href": str(api.place)}], key=lambda link: link.get("method") == "POST")
    first, last = dates or (None, None)
    period = f"{first}T00:00:00Z" if first else None, f"{last}T23:59:59.999Z" if last else None
    own = api.links("search") and api.content.get("type") == "Collection"
    found = ItemSearch(
        str(api.follow(link["href"])),
        method=link.get("method", "GET"),
        stac_io=_Transport(api),
        collections=[api.content["id"]] if own else None,
        bbox=bounds,
        datetime=period if any(period) else None,
        limit=PAGE,
        max_items=most,
    )
    return (Document(item, api.place) for item in found.items_as_dicts())


def _without(url: str, parameters: dict[str, Any] | None) -> str:
    """What is asked now takes the place of what the user's URL asked."""
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair.partition("=")[0] not in (parameters or {})]
    return f"{address}?{'&'.join(kept)}".rstrip("?")
