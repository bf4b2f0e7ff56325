"""The ground that a model was trained on, as its card remembers it."""

import base64
import hashlib
import json
import logging
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from landslip.errors import ModelError
from landslip.imagery.grid import Grid

KEY = "ground"
"""In a card's `training`."""

MOST_IMAGES = 50_000
MOST_BYTES = 700_000
"""A card may have a megabyte."""

_UNPACKED_BYTES = 64 << 20
_CHUNKS, _CHUNK = 16, 1 << 16

log = logging.getLogger(__name__)


def image_key(path: Path) -> str | None:
    """A short hash of a file's size and content. Of a large file, a megabyte from all over it."""
    if not path.is_file():
        return None
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in range(0, size, max(_CHUNK, size // _CHUNKS)):
            file.seek(start)
            digest.update(file.read(_CHUNK))
    return digest.hexdigest()[:12]


def on_earth(grid: Grid) -> bool:
    return grid.crs is not None and (grid.crs.is_projected or grid.crs.is_geographic)


def on_map(shape: Any, grid: Grid) -> Any:
    """From a grid's columns and rows to its own coordinates."""
    return shapely.transform(shape, lambda x, y: grid.transform @ (x, y), interleaved=False)


def past_180(shape: Any) -> Any:
    """With longitudes that go on past 180°."""
    return shapely.transform(shape, lambda x, y: (np.unwrap(x, period=360), y), interleaved=False)


@dataclass(frozen=True)
class Ground:
    footprints: tuple[Any, ...] = ()
    """Polygons in degrees."""
    images: Mapping[str, Any] = field(default_factory=dict)
    """By `image_key`, those with no place: a part in their own coordinates, or None for all."""

    @classmethod
    def of(cls, training: Mapping[str, Any]) -> "Ground":
        """What a card's `training` holds."""
        return _unpacked(str(training[KEY])) if training.get(KEY) else cls()

    @classmethod
    def union(cls, grounds: Iterable["Ground"]) -> "Ground":
        footprints: list[Any] = []
        images: dict[str, Any] = {}
        for ground in grounds:
            footprints += ground.footprints
            for key, part in ground.images.items():
                earlier = images.get(key, part)
                images[key] = None if part is None or earlier is None else part.union(earlier)
        return cls(_merged(footprints), images)

    def packed(self) -> str:
        """As text for a card. Outlines that would not fit are coarsened, and only ever grow."""
        if len(self.images) > MOST_IMAGES:
            log.warning(
                "The model remembers only %d of the images that it learnt from.", MOST_IMAGES
            )
        footprints, images = self.footprints, dict(list(self.images.items())[:MOST_IMAGES])
        margin = 1e-4
        while True:
            record = {
                "footprints": [shapely.to_wkt(shape, 7) for shape in footprints],
                "images": {key: part and part.wkt for key, part in sorted(images.items())},
            }
            text = base64.b64encode(zlib.compress(json.dumps(record).encode(), 9)).decode()
            if len(text) <= MOST_BYTES:
                return text
            grown = _merged(shapely.buffer(footprints, margin, join_style="mitre"))
            footprints = tuple(shapely.simplify(grown, margin / 2))
            images, margin = dict.fromkeys(images), 4 * margin

    def describe(self) -> dict[str, Any]:
        bounds = shapely.total_bounds(self.footprints).tolist() if self.footprints else None
        return {"footprints": len(self.footprints), "bounds": bounds, "images": len(self.images)}

    def within(self, image: Path, grid: Grid) -> Any:
        """The part of an image that was trained on, in its grid's coordinates, or None."""
        frame = shapely.box(0, 0, *grid.shape[::-1])
        parts = []
        if self.images and (key := image_key(image)) and key in self.images:
            parts.append(self.images[key] or on_map(frame, grid))
        if self.footprints and on_earth(grid):
            from landslip.imagery.polygons import Polygons, in_pixels

            known = Polygons(image, np.array(self.footprints), CRS.from_epsg(4326))
            near = shapely.intersection(_valid(in_pixels(known, grid)), frame)
            parts += list(on_map(near[shapely.area(near) > 0], grid))
        return shapely.MultiPolygon(_merged(parts)) if parts else None


def _valid(shapes: Any) -> Any:
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


def _merged(shapes: Any) -> tuple[Any, ...]:
    parts = shapely.get_parts(shapely.union_all(_valid(np.array(shapes, object))))
    return tuple(parts[shapely.area(parts) > 0])


@lru_cache(4)
def _unpacked(text: str) -> Ground:
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(text), _UNPACKED_BYTES)
        record = json.loads(content)
        return Ground(
            tuple(_valid(shapely.from_wkt(np.array(record["footprints"], object)))),
            {key: part and shapely.from_wkt(part) for key, part in record["images"].items()},
        )
    except (ValueError, KeyError, TypeError, zlib.error, shapely.errors.ShapelyError) as error:
        raise ModelError(
            f"The model's record of its training ground is damaged ({error}). "
            "Copy the model again from its source."
        ) from error
