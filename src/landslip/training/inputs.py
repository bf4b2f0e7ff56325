"""What a new model takes: its bands, their ranges and its pixel sizes, as the data suggests."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

import numpy as np
import torch
from torch import nn

from landslip.datasets.folders import Example
from landslip.errors import OptionError
from landslip.imagery.bands import Ranges, Wanted, is_optical, layout_of
from landslip.imagery.source import Source
from landslip.networks import Network
from landslip.training.recipe import Recipe

IMAGES_FOR_RANGES = 200


def band_names(recipe: Recipe, usual: tuple[str, ...], example: Example) -> tuple[str, ...]:
    """The recipe's; or the image's own, for "all" and for a --bands of another length."""
    given = example.reading.bands
    stated = recipe.bands if "bands" in recipe.model_fields_set else None
    if isinstance(stated, tuple):
        return stated
    if stated is None and (given is None or len(given) == len(usual)):
        return usual
    return example.own_bands()


def band_numbers(examples: Sequence[Example]) -> dict[str, tuple[int, ...]]:
    """The bands that the user picked, for each layout of file where they never varied."""
    picked: dict[str, set[tuple[int, ...] | None]] = defaultdict(set)
    for example in {(e.group, e.reading.bands): e for e in examples}.values():
        with Source.of(example.image).open() as dataset:
            picked[layout_of(dataset)].add(example.reading.bands)
    return {layout: one for layout, (one, *others) in picked.items() if one and not others}


def fixed_ranges(examples: Sequence[Example], bands: Sequence[str], known: Ranges) -> Ranges:
    """For each band that is not light, the span of nearly all its values in the data."""
    ranges = {name: known[name] for name in bands if name in known}
    wanted = [name for name in bands if not is_optical(name) and name not in known]
    if not wanted:
        return ranges
    samples = []
    for example in examples[:: -(-len(examples) // IMAGES_FOR_RANGES)]:
        with closing(example.open(Wanted(tuple(bands)))) as scene:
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
        with closing(example.open(Wanted(tuple(bands)))) as scene:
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
