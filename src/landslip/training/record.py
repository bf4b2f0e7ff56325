"""`run.json`: what a run's folder was begun with, so that it resumes as the same run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from landslip import __version__
from landslip.datasets.folders import Example
from landslip.errors import OutputError
from landslip.files import parse_settings, read_json, write_json
from landslip.model.card import Card
from landslip.model.file import load_model
from landslip.training.loop import CHECKPOINT
from landslip.training.recipe import Recipe

MODEL, RECORD = "model.landslip", "run.json"

_FIRST_BUNDLED = {
    "network": "mobilenetv4-fpn",
    "pixel_size": (1, 5),
    "windowing": {"mode": "free", "size": 1024, "stride": 960},
    "least_side": 0,
    "min_area_m2": 25,
}
"""Release 0.1 did not store the card that a run began with."""

log = logging.getLogger(__name__)


class Claim(NamedTuple):
    recipe: Recipe
    resuming: bool = False
    validation: Sequence[str] = ()
    """The images that release 0.1 validated on. It trained on all the others."""
    origin: Card | None = None
    """The card of that release's bundled model, if the run began from it."""


def claim(folder: Path, recipe: Recipe, data: str, resume: bool) -> Claim:
    """Make sure that the folder is this run's, and say how to go on."""
    if (folder / MODEL).exists():
        raise OutputError(f"{folder} already holds a finished model. Choose another folder.")
    if not (folder / CHECKPOINT).exists():
        return Claim(recipe)
    if not resume:
        raise OutputError(
            f"{folder} holds an unfinished run. Go on with --resume, or choose another folder."
        )
    earlier = read_json(folder / RECORD) or {"landslip": __version__, "recipe": {}, "data": None}
    stored, now = earlier["recipe"], recipe.identity()
    upgraded = earlier.get("landslip") != __version__
    changed = [key for key in stored | now if not upgraded and stored.get(key) != now.get(key)]
    if earlier["data"] != data:
        changed.append("the data")
    if changed:
        raise OutputError(
            f"{folder} cannot be resumed, because these have changed: {', '.join(changed)}. "
            "Give the first command again with --resume, or choose another folder."
        )
    if not upgraded:
        return Claim(recipe, True)
    # Built-in recipes and the bundled model change between releases; a run keeps its own.
    log.info("%s was begun by another release, and goes on with the recipe that it stored.", folder)
    unstated = {"weights"} | ({"bands"} - recipe.model_fields_set)
    values = {key: value for key, value in stored.items() if key not in unstated}
    whole = () if "landslip" in earlier else earlier["validation"]
    origin = None
    if stored["start"] == "bundled":
        card = earlier.get("bundled") or load_model().card.model_dump() | _FIRST_BUNDLED
        started_from = {"name": card["name"], "sha256": stored["weights"][0]}
        origin = parse_settings(
            Card, card | {"training": {"started_from": started_from}}, folder / RECORD
        )
    return Claim(parse_settings(Recipe, values, folder / RECORD), True, whole, origin)


def write_record(folder: Path, recipe: Recipe, data: str, validation: Sequence[Example]) -> None:
    record = {
        "format_version": 1,
        "landslip": __version__,
        "recipe": recipe.identity(),
        "bundled": load_model().card.model_dump(mode="json") if recipe.start == "bundled" else None,
        "data": data,
        "validation": [str(example.image) for example in validation],
        "places": {str(e.image): e.within for e in validation if e.within},
    }
    write_json(folder / RECORD, record)
