"""The network and the card with which a run begins."""

from collections.abc import Sequence
from typing import NamedTuple

from landslip import networks
from landslip.datasets.folders import Example
from landslip.files import parse_settings
from landslip.imagery.bands import RGB
from landslip.model.card import Card, Windowing
from landslip.model.convert import load_network
from landslip.model.file import load_model
from landslip.training.inputs import (
    band_names,
    band_numbers,
    carry_over,
    fixed_ranges,
    pixel_size_range,
)
from landslip.training.recipe import Recipe

USUAL_MEAN, USUAL_STD = 0.45, 0.225
"""For a band that the pretraining never saw."""


class Start(NamedTuple):
    network: networks.Network
    card: Card
    settled: bool
    """Whether the first layers have learnt to see these very bands, and so may be frozen."""


def begin(
    recipe: Recipe, examples: Sequence[Example], resuming: bool, origin: Card | None
) -> Start:
    """Load or build the network, and write the card that training will complete.

    `origin` stands in for a starting model that is gone, where a checkpoint has the weights.
    """
    start = (
        _continued(recipe, examples, origin) if recipe.start else _new(recipe, examples, resuming)
    )
    windowing = start.card.windowing
    if windowing.mode == "resize":  # a starting model's, which suits no other sampler
        windowing = Windowing(size=recipe.tile, stride=recipe.tile // 2)
    if recipe.windowing is not None:
        values = windowing.model_dump() | recipe.windowing.model_dump(exclude_unset=True)
        windowing = parse_settings(Windowing, values, f"Recipe {recipe.name}")
    if recipe.sampler == "resize":
        windowing = Windowing(mode="resize", size=recipe.tile, stride=recipe.tile)
    taught = [load_model(file).card.terms for file in recipe.teacher_files]
    stated = {
        "name": recipe.name,
        "pixel_size": recipe.working_pixel_size,
        "band_numbers": start.card.band_numbers | band_numbers(examples),
        "coarsest_sensor": recipe.coarsest_sensor,
        "seek_scale": recipe.seek_scale,
        "least_side": recipe.least_side,
        "windowing": windowing,
        "threshold": recipe.threshold,
        "min_area_m2": recipe.min_area,
        "terms": " ".join(filter(None, dict.fromkeys([recipe.terms, start.card.terms, *taught]))),
    }
    changes = {key: value for key, value in stated.items() if value is not None}
    return start._replace(card=start.card.model_copy(update=changes))


def _continued(recipe: Recipe, examples: Sequence[Example], card: Card | None) -> Start:
    if card is None:
        model = load_model(recipe.weight_files[0])
        origin = {"started_from": {"name": model.card.name, "sha256": model.sha256}}
        network, card = load_network(model), model.card.model_copy(update={"training": origin})
    else:
        network = networks.build(card.network, len(card.bands), False, **card.network_settings)
    bands = band_names(recipe, card.bands, examples[0])
    if bands == card.bands:
        return Start(network, card, True)
    widened = networks.build(card.network, len(bands), False, **card.network_settings)
    carry_over(network, card.bands, widened, bands)
    mean, std = (dict(zip(card.bands, values, strict=True)) for values in (card.mean, card.std))
    changes = {
        "bands": bands,
        "band_numbers": {},
        "outputs": card.outputs if set(card.bands) <= set(bands) else ("landslide",),
        "ranges": fixed_ranges(examples, bands, card.ranges),
        "mean": tuple(mean.get(band, USUAL_MEAN) for band in bands),
        "std": tuple(std.get(band, USUAL_STD) for band in bands),
    }
    return Start(widened, card.model_copy(update=changes), False)


def _new(recipe: Recipe, examples: Sequence[Example], resuming: bool) -> Start:
    assert recipe.network is not None
    teacher = next((load_model(file).card for file in recipe.teacher_files), None)
    bands = band_names(recipe, teacher.bands if teacher else RGB, examples[0])
    pretrained = False if resuming else recipe.pretrained
    network = networks.build(recipe.network, len(bands), pretrained, **recipe.network_settings)
    sizes = recipe.working_pixel_size or (teacher.pixel_size if teacher else None)
    card = Card(
        name=recipe.name,
        network=recipe.network,
        network_settings=recipe.network_settings,
        outputs=("landslide", "cloud") if recipe.network_settings.get("cloud") else ("landslide",),
        bands=bands,
        ranges=fixed_ranges(examples, bands, teacher.ranges if teacher else {}),
        mean=(network.mean * len(bands))[: len(bands)],
        std=(network.std * len(bands))[: len(bands)],
        pixel_size=sizes or pixel_size_range(examples, bands),
        windowing=Windowing(size=recipe.tile, stride=recipe.tile // 2),
        threshold=0.5,
        min_area_m2=0,
        terms=network.terms if recipe.pretrained else "",
    )
    return Start(network, card, bool(recipe.pretrained) and bands == RGB)
