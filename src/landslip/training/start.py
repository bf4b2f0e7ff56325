"""The network and the card with which a run begins."""

from collections.abc import Sequence
from typing import NamedTuple

from landslip import networks
from landslip.datasets.folders import Example
from landslip.errors import OptionError
from landslip.files import parse_settings
from landslip.model.card import Card, Windowing
from landslip.model.convert import load_network
from landslip.model.file import load_model
from landslip.training.recipe import Recipe
from landslip.training.samples import pixel_size_range


class Start(NamedTuple):
    network: networks.Network
    card: Card


def begin(recipe: Recipe, examples: Sequence[Example], resuming: bool) -> Start:
    """Load or build the network, and write the card that training will complete."""
    network, card = _continued(recipe) if recipe.start else _new(recipe, examples, resuming)
    windowing = card.windowing
    if windowing.mode == "resize":  # a starting model's, which suits no other sampler
        windowing = Windowing(size=recipe.tile, stride=recipe.tile // 2)
    if recipe.windowing is not None:
        values = windowing.model_dump() | recipe.windowing.model_dump(exclude_unset=True)
        windowing = parse_settings(Windowing, values, f"Recipe {recipe.name}")
    if recipe.sampler == "resize":
        windowing = Windowing(mode="resize", size=recipe.tile, stride=recipe.tile)
    stated = {
        "name": recipe.name,
        "pixel_size": recipe.working_pixel_size,
        "windowing": windowing,
        "threshold": recipe.threshold,
        "min_area_m2": recipe.min_area,
        "terms": " ".join(filter(None, [recipe.terms, card.terms])),
    }
    changes = {key: value for key, value in stated.items() if value is not None}
    return Start(network, card.model_copy(update=changes))


def _continued(recipe: Recipe) -> Start:
    model = load_model(recipe.weight_files[0])
    if recipe.bands != model.card.bands and "bands" in recipe.model_fields_set:
        raise OptionError(
            f"{model.path} takes the bands {', '.join(model.card.bands)}. "
            "To train on others, start anew with --network."
        )
    origin = {"started_from": {"name": model.card.name, "sha256": model.sha256}}
    return Start(load_network(model), model.card.model_copy(update={"training": origin}))


def _new(recipe: Recipe, examples: Sequence[Example], resuming: bool) -> Start:
    assert recipe.network is not None
    bands = len(recipe.bands)
    pretrained = False if resuming else recipe.pretrained
    network = networks.build(recipe.network, bands, pretrained, **recipe.network_settings)
    card = Card(
        name=recipe.name,
        network=recipe.network,
        network_settings=recipe.network_settings,
        bands=recipe.bands,
        mean=(network.mean * bands)[:bands],
        std=(network.std * bands)[:bands],
        pixel_size=recipe.working_pixel_size or pixel_size_range(examples, recipe.bands),
        windowing=Windowing(size=recipe.tile, stride=recipe.tile // 2),
        threshold=0.5,
        min_area_m2=0,
        terms=network.terms if recipe.pretrained else "",
    )
    return Start(network, card)
