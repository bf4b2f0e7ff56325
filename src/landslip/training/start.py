"""The network and the card with which a run begins, with bands and ranges that suit the data."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from landslip import networks
from landslip.datasets.folders import Example
from landslip.errors import OptionError
from landslip.files import parse_settings
from landslip.imagery.bands import RGB, BandSpec, Ranges, is_optical, layout_of
from landslip.model.card import Card, Windowing
from landslip.model.convert import load_network
from landslip.model.file import load_model
from landslip.networks import Network
from landslip.training.recipe import Recipe

USUAL_MEAN, USUAL_STD = 0.45, 0.225
"""For a band that the pretraining never saw."""

IMAGES_FOR_RANGES = 200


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


def band_names(recipe: Recipe, usual: tuple[str, ...], example: Example) -> tuple[str, ...]:
    """The recipe's; or the image's own, for "all" and for a --bands of another length."""
    given = example.read_options.bands
    stated = recipe.bands if "bands" in recipe.model_fields_set else None
    if isinstance(stated, tuple):
        return stated
    if stated is None and (given is None or len(given) == len(usual)):
        return usual
    return example.own_bands()


def band_numbers(examples: Sequence[Example]) -> dict[str, tuple[int, ...]]:
    """The bands that the user picked, for each layout of file where they never varied."""
    picked: dict[str, set[tuple[int, ...] | None]] = defaultdict(set)
    for example in {(e.group, e.read_options.bands): e for e in examples}.values():
        with example.source.open() as dataset:
            picked[layout_of(dataset)].add(example.read_options.bands)
    return {layout: one for layout, (one, *others) in picked.items() if one and not others}


def fixed_ranges(examples: Sequence[Example], bands: Sequence[str], known: Ranges) -> Ranges:
    """For each band that is not optical, the span of nearly all its values in the data."""
    ranges = {name: known[name] for name in bands if name in known}
    wanted = [name for name in bands if not is_optical(name) and name not in known]
    if not wanted:
        return ranges
    samples = []
    for example in examples[:: -(-len(examples) // IMAGES_FOR_RANGES)]:
        with closing(example.open(BandSpec(tuple(bands)))) as scene:
            sample = scene.sample()
            samples.append(sample[:, :: max(1, sample.shape[1] // 5000)])
    values = np.concatenate(samples, axis=1)
    for name in wanted if values.size else ():
        low, high = np.quantile(values[bands.index(name)], [0.001, 0.999]).tolist()
        margin = 0.1 * (high - low) or 1
        ranges[name] = (0, 255) if values.dtype == np.uint8 else (low - margin, high + margin)
    return ranges


def pixel_size_range(
    examples: Sequence[Example], bands: Sequence[str]
) -> tuple[float, float] | None:
    """The finest and coarsest pixels in the data, or None if any image does not say."""
    sizes: list[float] = []
    for example in examples:
        with closing(example.open(BandSpec(tuple(bands)))) as scene:
            if scene.grid.pixel_size is None:
                return None
            sizes += scene.grid.pixel_size
    return min(sizes), max(sizes)


def carry_over(source: Network, old: Sequence[str], target: Network, new: Sequence[str]) -> None:
    """Copy weights into the same network for other bands.

    A band keeps its kernels, and an added one starts at zero, so the answers stay what they were.
    The kernels of bands that are gone are shared among those that take their place.
    """
    shares = torch.tensor([[float(before == now) for now in new] for before in old])
    heirs = shares.sum(0) == 0 if set(new) - set(old) else torch.ones(len(new), dtype=torch.bool)
    shares[shares.sum(1) == 0] = heirs / heirs.sum()
    weights = source.state_dict()
    for name, layer in source.named_modules():
        if isinstance(layer, nn.Conv2d) and layer.in_channels == len(old):
            weights[f"{name}.weight"] = torch.einsum("oihw,in->onhw", layer.weight, shares)
    try:
        target.load_state_dict(weights)
    except RuntimeError as error:
        raise OptionError(
            "This network cannot be carried over to other bands. Start anew with --network."
        ) from error
