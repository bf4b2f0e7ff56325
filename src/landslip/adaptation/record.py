"""The card of a learnt model."""

from collections.abc import Mapping, Sequence
from typing import Any

import shapely
from rasterio.crs import CRS

from landslip.adaptation.lessons import Place, Upright
from landslip.datasets.ground import KEY, Ground, image_key, on_earth, on_map, past_180
from landslip.imagery.polygons import Polygons, in_crs
from landslip.model.card import Card
from landslip.model.file import Model
from landslip.version import __version__

SUFFIX = "-learnt"


def card_after(
    model: Model, places: Sequence[Place], threshold: float, facts: Mapping[str, Any]
) -> Card:
    """It remembers the model's own ground, all that was checked, and the decisions used."""
    lessons = dict.fromkeys(place.lesson for place in places)
    grounds = [Ground.of(model.card.training), *(_ground(lesson, places) for lesson in lessons)]
    training = {
        "started_from": {"name": model.card.name, "sha256": model.sha256},
        "landslip": __version__,
        "learnt": dict(facts),
        KEY: Ground.union(grounds).packed(),
    }
    name = model.card.name.removesuffix(SUFFIX) + SUFFIX
    return model.card.model_copy(
        update={"name": name, "threshold": threshold, "training": training}
    )


def _ground(lesson: Upright, places: Sequence[Place]) -> Ground:
    scene = lesson.scene
    decided = [place.ground for place in places if place.lesson is lesson and not place.checked]
    upright = shapely.union_all([*lesson.checked.geometries, *decided])
    outline = on_map(lesson.on_scene(upright), scene.grid)
    if not on_earth(scene.grid):
        key = image_key(scene.path)
        return Ground(images={key: outline} if key else {})
    parts = in_crs(
        Polygons(scene.path, shapely.get_parts(outline), scene.grid.crs), CRS.from_epsg(4326)
    )
    return Ground(tuple(past_180(part) for part in parts))
