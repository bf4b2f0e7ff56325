"""Choosing a STAC catalogue's items by place and date, and saying what reading them will cost.

pystac takes a while to import, so import this module late.
"""

import logging
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pystac
import shapely
from rasterio.crs import CRS

from landslip.errors import DatasetError, OptionError, SceneError
from landslip.imagery.focus import LEAST_SIDES, SMALL_SCENE
from landslip.imagery.polygons import Polygons, in_crs, outline, read_polygons
from landslip.imagery.raster import grid_of, open_raster
from landslip.imagery.source import Source, stamp
from landslip.imagery.stac_assets import day_of, source_of
from landslip.imagery.stac_documents import Document
from landslip.imagery.vector_paths import is_vector
from landslip.options import Dates
from landslip.parallel import ordered_map

MOST_ITEMS = 2000
"""From an API. More are surely a mistake."""

MOST_DATES = 12
WEIGHED = 3
"""Scenes whose files' sizes are asked for. The others are taken to be like them."""

REQUESTS_AT_ONCE = 8

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    item: pystac.Item
    footprint: Any
    """In degrees, or None if the item has none."""
    document: Document

    @classmethod
    def of(cls, document: Document) -> "Entry":
        # Without links, pystac has nothing that it could go and fetch.
        content = document.content | {"type": "Feature", "links": [], "stac_extensions": []}
        try:
            item = pystac.Item.from_dict(content, migrate=False)
            stated = item.geometry and shapely.geometry.shape(item.geometry)
        except (pystac.STACError, pystac.STACTypeError, shapely.errors.ShapelyError, *_MALFORMED):
            pass
        else:
            return cls(item, shapely.make_valid(stated) if stated else None, document)
        raise _malformed(document)

    def source(self) -> Source | None:
        with suppress(*_MALFORMED):
            return source_of(self.item, self.document.locate)
        raise _malformed(self.document)


_MALFORMED = KeyError, TypeError, AttributeError, ValueError


def _malformed(document: Document) -> SceneError:
    return SceneError(
        f"{document.name} has an item ({document.content.get('id', 'with no id')}) that is not "
        "valid STAC. Check it with `stac-validator`, or give its files themselves."
    )


@dataclass(frozen=True)
class Choice:
    """Which items are wanted."""

    dates: Dates | None
    aoi: Sequence[Path]

    @cached_property
    def area(self) -> Any:
        """In degrees; None for everywhere."""
        shapes = [shape for path in self.aoi for shape in _in_degrees(path)]
        if self.aoi and not shapes:
            raise DatasetError(f"{self.aoi[0]} has no polygon. Check that it is the right file.")
        return shapely.union_all(shapely.make_valid(shapes)) if self.aoi else None

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """With west above east, for an area across the antimeridian."""
        west, south, east, north = self.area.bounds
        turned = shapely.get_coordinates(shapely.segmentize(self.area, 1))[:, 0] % 360
        if np.ptp(turned) < east - west - 1:
            west, east = turned.min(), turned.max()
        west, east = (float(end - 360 * (end > 180)) for end in (west, east))
        return west, south, east, north

    def share_of(self, entry: Entry) -> float:
        if self.area is None or entry.footprint is None or not entry.footprint.area:
            return 1
        return float(entry.footprint.intersection(self.area).area / entry.footprint.area)

    def in_time(self, entry: Entry) -> bool:
        first, last = self.dates or (None, None)
        day = day_of(entry.item)
        return not (first or last) or bool(day and (first or day) <= day <= (last or day))


def stac_sources(
    documents: Sequence[Document], dates: Dates | None, aoi: Sequence[Path]
) -> list[Source]:
    """The scenes of some items, catalogues and APIs, each once, in the order of their ids."""
    choice = Choice(dates, aoi)
    every = [entry for document in documents for entry in _entries(document, choice)]
    here = [entry for entry in every if choice.share_of(entry) > 0]
    wanted = {(e.item.collection_id, e.item.id): e for e in reversed(here) if choice.in_time(e)}
    if not wanted:
        raise _none_matches(documents, choice, every)
    ordered = sorted(wanted.values(), key=lambda entry: entry.item.id)
    found = [(entry, source) for entry in ordered if (source := entry.source())]
    if not found:
        raise SceneError(
            f"{documents[0].name} has no matching item with red, green and blue bands, or with a "
            f"`visual` asset. The assets of {ordered[0].item.id} are: "
            f"{', '.join(ordered[0].item.assets) or 'none'}. Give a collection of optical imagery."
        )
    if len(found) < len(ordered):
        log.info("Not mapped, as they have no colour imagery: %d items", len(ordered) - len(found))
    _announce([source for _, source in found], [choice.share_of(entry) for entry, _ in found])
    return [source for _, source in found]


def _entries(root: Document, choice: Choice) -> Iterator[Entry]:
    level, seen = [root], {root.name}
    while level:
        places = []
        for document in level:
            content = document.content
            if _is_api(document):
                yield from map(Entry.of, _searched(document, choice))
            elif "features" in content:
                yield from (Entry.of(Document(own, document.place)) for own in content["features"])
            elif "assets" in content and "properties" in content:
                yield Entry.of(document)
            else:
                for place in document.below():
                    if (name := Document({}, place).name) not in seen:
                        seen.add(name)
                        places.append(place)
        level = list(ordered_map(Document.read, places, REQUESTS_AT_ONCE))


def _is_api(document: Document) -> bool:
    """A document that was saved from an API keeps its links, which are not followed."""
    if isinstance(document.place, Path):
        return False
    return bool(document.links("next" if "features" in document.content else "search")) or bool(
        document.links("items") and not document.links("item", "child")
    )


def _searched(api: Document, choice: Choice) -> list[Document]:
    from landslip.imagery.stac_search import search

    if choice.area is None:
        raise OptionError(
            f"{api.name} is a STAC API, which may hold the whole Earth. Say where to look with "
            "--aoi, and when with --dates."
        )
    found = list(search(api, choice.bounds, choice.dates, MOST_ITEMS + 1))
    if len(found) > MOST_ITEMS:
        raise OptionError(
            f"{api.name} has over {MOST_ITEMS:,} items for that place. Give closer --dates, "
            f"or one collection, as in {api.name.rstrip('/')}/collections/NAME."
        )
    return found


def _none_matches(documents: Sequence[Document], choice: Choice, every: list[Entry]) -> SceneError:
    from landslip.imagery.stac_search import PAGE, search

    for api in filter(_is_api, documents) if choice.dates else ():
        every = [*every, *map(Entry.of, search(api, choice.bounds, None, 3 * PAGE))]
    here = [entry for entry in every if choice.share_of(entry) > 0]
    days = sorted({str(day) for entry in here or every if (day := day_of(entry.item))})
    if len(days) > MOST_DATES:
        start = str(next(filter(None, choice.dates or ()), days[-1]))
        nearest = min(max(bisect(days, start) - MOST_DATES // 2, 0), len(days) - MOST_DATES)
        days = [*days[nearest : nearest + MOST_DATES], f"and others from {days[0]} to {days[-1]}"]
    name = documents[0].name if len(documents) == 1 else f"{documents[0].name}, with the others,"
    if here and choice.dates:
        asked = "/".join(str(end or "..") for end in choice.dates)
        return SceneError(
            f"{name} has no item in --dates {asked}. Its dates{' there' * bool(choice.aoi)} are: "
            f"{', '.join(days)}."
        )
    if not choice.aoi:
        return SceneError(f"{name} has no items. Check that it is the right catalogue.")
    return SceneError(
        f"{name} has no item that meets --aoi. Check that the area is the right one, with its CRS."
        + f" Its dates elsewhere are: {', '.join(days)}." * bool(days)
    )


def _in_degrees(path: Path) -> Any:
    if is_vector(path):
        polygons = read_polygons(path)
    else:
        with open_raster(path) as dataset:
            grid = grid_of(dataset)
        polygons = Polygons(path, np.array([outline(grid)]), grid.crs)
    if polygons.crs is None:
        raise DatasetError(f"{path} has no CRS, so items cannot be chosen by it. Assign its CRS.")
    shapes = in_crs(polygons, CRS.from_epsg(4326))
    return [part for shape in shapes for part in _cut_at_180(shape, polygons.crs.is_projected)]


def _cut_at_180(shape: Any, projected: bool) -> list[Any]:
    x = shapely.get_coordinates(shape)[:, 0]
    if projected and np.ptp(x % 360) < 180 < np.ptp(x):  # in its own CRS it is in one piece
        shape = shapely.transform(shape, lambda x, y: (x % 360, y), interleaved=False)
    if shape.bounds[2] <= 180:
        return [shape]
    near, far = (shapely.clip_by_rect(shape, at, -90, at + 360, 90) for at in (-180, 180))
    return [near, shapely.transform(far, lambda points: points - (360, 0))]


def _announce(sources: Sequence[Source], shares: Sequence[float]) -> None:
    def weigh(source: Source) -> tuple[int, int, int] | None:
        """Its bytes, and its width and that of its tiles."""
        assert source.item is not None
        mask = [source.item.quality.path] if source.item.quality else []
        with suppress(SceneError, OSError):  # that scene fails in its turn
            size = sum(stamp(file)[1] for file in [*source.files[:3], *mask])
            with open_raster(source.path) as dataset:
                return (size, dataset.width, dataset.block_shapes[0][1]) if size else None
        return None

    sizes = list(filter(None, ordered_map(weigh, sources[:WEIGHED], WEIGHED)))
    scenes = f"{len(sources):,} scene{'s' * (len(sources) != 1)}"
    if not sizes:
        log.info("Reading %s, of unknown size.", scenes)
        return
    size, width, tile = np.mean(sizes, axis=0)
    # A square of that share, as wide as it is probed, and widened to whole tiles.
    sides = np.maximum(np.sqrt(shares), np.clip(width / 4, *LEAST_SIDES) / width) + tile / width
    total = size * np.sum(sides.clip(1 if width <= SMALL_SCENE else 0, 1) ** 2)
    unit, name = next((u for u in ((1e9, "GB"), (1e6, "MB")) if total >= u[0]), (1e3, "kB"))
    log.info("Reading %s: about %g %s.", scenes, float(f"{total / unit:.2g}"), name)
