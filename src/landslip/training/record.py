"""`run.json`: what a run's folder was begun with, so that it resumes as the same run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from landslip.datasets.folders import Example
from landslip.datasets.ground import KEY
from landslip.errors import OutputError
from landslip.files import parse_settings, read_json, write_json
from landslip.model.card import Card
from landslip.model.file import load_model
from landslip.training.data.split import RULES
from landslip.training.recipe import RECIPES, Recipe, load_recipe
from landslip.training.trainer import CHECKPOINT
from landslip.version import __version__

MODEL, RECORD = "model.landslip", "run.json"

log = logging.getLogger(__name__)


class Claim(NamedTuple):
    recipe: Recipe
    resuming: bool = False
    origin: Card | None = None
    """The card of the bundled model that the run began from, if that was another release's."""
    split_rules: int = RULES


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
    earlier = read_json(folder / RECORD) or {}
    if "landslip" not in earlier:
        raise OutputError(
            f"{folder} cannot be resumed: its {RECORD} is missing, or is from release 0.1. "
            "Finish it with the release that began it, or choose another folder."
        )
    stored, now = earlier["recipe"], recipe.identity()
    changed = [key for key in stored | now if stored.get(key) != now.get(key)]
    revised = _left_to_the_release(recipe, changed) if earlier["landslip"] != __version__ else []
    changed = [key for key in changed if key not in revised]
    if earlier["data"] != data:
        changed.append("the data")
    if changed:
        raise OutputError(
            f"{folder} cannot be resumed, because these have changed: {', '.join(changed)}. "
            "Give the first command again with --resume, or choose another folder."
        )
    rules = earlier.get("split_rules", 1)
    if not revised:
        return Claim(recipe, True, None, rules)
    log.info("%s was begun by another release, and goes on with the recipe that it stored.", folder)
    unstated = {"weights"} | ({"bands"} - recipe.model_fields_set)
    values = {key: value for key, value in stored.items() if key not in unstated}
    origin = None
    if card := earlier["bundled"]:
        training = {"started_from": {"name": card["name"], "sha256": stored["weights"][0]}}
        training[KEY] = card["training"].get(KEY)
        origin = parse_settings(Card, card | {"training": training}, folder / RECORD)
    return Claim(parse_settings(Recipe, values, folder / RECORD), True, origin, rules)


def _left_to_the_release(recipe: Recipe, keys: list[str]) -> list[str]:
    """Those keys that the user did not set: built-in recipes and the bundled model get revised."""
    if "name" in keys or not (RECIPES / f"{recipe.name}.toml").is_file():
        return []
    usual, now = load_recipe(recipe.name).identity(), recipe.identity()
    return [key for key in keys if now.get(key) == usual.get(key)]


def write_record(folder: Path, recipe: Recipe, data: str, validation: Sequence[Example]) -> None:
    record = {
        "format_version": 1,
        "landslip": __version__,
        "recipe": recipe.identity(),
        "bundled": load_model().card.model_dump(mode="json") if recipe.start == "bundled" else None,
        "data": data,
        "split_rules": RULES,
        "validation": [str(example.image) for example in validation],
        "places": {str(e.image): e.within for e in validation if e.within},
    }
    write_json(folder / RECORD, record)
