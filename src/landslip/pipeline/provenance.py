"""Saying how a result was made: for `inspect`, the summary, and the probability's own tag."""

from collections.abc import Mapping, Sequence
from math import sqrt
from pathlib import Path
from typing import Any

from landslip.datasets.ground import Ground
from landslip.detection.detector import Detector, working_shape
from landslip.imagery.box import Shape
from landslip.imagery.grid import MAX_ENLARGEMENT, Grid
from landslip.imagery.spec import SceneSpec
from landslip.imagery.warping import Shift
from landslip.inventory.landslides import Criteria
from landslip.inventory.reopening import reopening_of
from landslip.inventory.summary import NO_PIXEL_SIZE, Origin, SceneFacts
from landslip.model.card import Card
from landslip.model.file import Model
from landslip.options import Terrain

FAR_COARSER = 1.25
"""Times the coarsest imagery that a model suits."""


def describe(spec: SceneSpec, card: Card, shape: Shape | None = None) -> SceneFacts:
    """How a scene is read for a model. `shape` is the working one, if a trial has found it."""
    grid, shape = spec.grid, shape or working_shape(spec.grid, card)
    size = working = None
    warnings = [NO_PIXEL_SIZE]
    if grid.pixel_size is not None:
        size = sqrt(grid.pixel_size[0] * grid.pixel_size[1])
        working = size * sqrt(grid.shape[0] * grid.shape[1] / (shape[0] * shape[1]))
        warnings = []
        coarsest = card.coarsest_sensor or (
            card.pixel_size and MAX_ENLARGEMENT * card.pixel_size[1]
        )
        if coarsest and size > FAR_COARSER * coarsest:
            warnings.append(
                f"The pixels are {size:.3g} m, far coarser than the model's range, which ends at "
                f"{coarsest:.3g} m. Expect many missed and false landslides."
            )
    if spec.synthetic:
        warnings.append("This scene is synthetic. It shows no real ground, and proves no accuracy.")
    scaling = spec.scaling
    return {
        "name": spec.source.name,
        "scene": [str(file.resolve()) for file in spec.source.files],
        "sensor": spec.sensor,
        "date": spec.date,
        "cloud_mask": spec.quality.path.name if spec.quality else None,
        "width": grid.shape[1],
        "height": grid.shape[0],
        "crs": grid.crs.to_string() if grid.crs else None,
        "pixel_size_m": size,
        "working_pixel_size_m": working,
        "working_width": shape[1],
        "working_height": shape[0],
        "bands": spec.values.bands,
        "band_names": spec.band_names,
        "scaling": {"black": scaling.black, "white": scaling.white, "basis": scaling.basis},
        "nodata": spec.nodata_marks,
        "warnings": warnings,
    }


def facts_of(
    spec: SceneSpec, card: Card, shape: Shape | None = None, shift: Shift = (0, 0)
) -> SceneFacts:
    """As `describe`, with what a later step needs to open the scene again."""
    facts = describe(spec, card, shape)
    facts["reopening"] = reopening_of(spec)
    if any(shift):
        facts["shift"] = shift
    return facts


def together(each: Sequence[SceneFacts], name: str, grid: Grid) -> SceneFacts:
    """Of scenes on one grid, the best first. The date is the latest."""
    warnings = [warning for own in each for warning in own["warnings"]]
    alone: Any = each[0] if len(each) == 1 else {}
    return alone | {
        "name": name,
        "scene": [file for own in each for file in own.get("scene", ())],
        "sensor": ", ".join(dict.fromkeys(filter(None, (own.get("sensor") for own in each))))
        or None,
        "date": max(filter(None, (own.get("date") for own in each)), default=None),
        "width": grid.shape[1],
        "height": grid.shape[0],
        "crs": grid.crs.to_string() if grid.crs else None,
        "pixel_size_m": grid.pixel_size and sqrt(grid.pixel_size[0] * grid.pixel_size[1]),
        "working_pixel_size_m": each[0]["working_pixel_size_m"],
        "warnings": list(dict.fromkeys(warnings)),
        "scenes": list(each),
    }


def origin_of(facts: SceneFacts, grid: Grid, model: Model, detector: Detector) -> Origin:
    card = detector.card
    trained = Ground.of(card.training).within(Path(facts["scene"][0]), grid)
    return {
        **facts,  # type: ignore[typeddict-item]
        "model": {
            "file": str(model.path.resolve()),
            "sha256": model.sha256,
            "name": card.name,
            "network": card.network,
            "terms": card.terms,
            "trained_on": trained and trained.wkt,
        },
        "engine": detector.engine.name,
        "precision": detector.engine.precision,
        "windowing": card.windowing.model_dump(),
    }


def tag_of(grid: Grid, origin: Origin, criteria: Criteria, terrain: Terrain) -> dict[str, Any]:
    """What a probability must carry for `vectorize` to repeat `detect` from it alone."""
    return criteria.model_dump() | {
        "pixel_size": grid.stated_pixel_size,
        **terrain.model_dump(),
        "dem": terrain.dem and terrain.dem.resolve().name,
        "origin": _without_folders(origin),
    }


def _without_folders(origin: Mapping[str, Any]) -> dict[str, Any]:
    """A raster is passed around, so it does not say where the user's files are."""
    public = {**origin, "scene": [Path(file).name for file in origin.get("scene", ())]}
    public.pop("reopening", None)
    if "scenes" in origin:
        public["scenes"] = list(map(_without_folders, origin["scenes"]))
    if "model" in origin:
        public["model"] = origin["model"] | {"file": Path(origin["model"]["file"]).name}
    if "before" in origin:
        public["before"] = _without_folders(origin["before"])
    return public
