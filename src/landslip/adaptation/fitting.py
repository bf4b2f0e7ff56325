"""Fitting a decoder to patches by Adam. The work is the same for any number of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np

from landslip.adaptation.decoder import Decoder, Floats, Layer
from landslip.adaptation.loss import Loss, rehearsal_slope
from landslip.adaptation.patches import Features, Patch

T = TypeVar("T")

STEPS, AVERAGED = 120, 60
"""The result is the mean of the last steps."""

STEP_PIXELS, MOST_VIEWS, REHEARSALS = 30_000, 6, 2
"""What one step sees: views of so many working pixels, and squares of drawn cloud."""

RATE = 0.06
"""A weight's step, as a share of the root mean square of its channel's kernel."""

BIAS_RATE = 0.018
MOMENTUM, MEMORY = 0.8, 0.99


def fit(
    start: Decoder, patches: Sequence[Patch], drawn: Sequence[Features], edge: float
) -> Decoder:
    """`drawn` are features of drawn cloud, and `edge` is the log odds of the threshold."""
    origin, rates, loss = _flat(start.layers), _rates(start), Loss(patches, edge)
    values = origin.copy()
    decoder = _viewing(values, start)
    mean, square, moved = np.zeros((3, len(values)), np.float32)

    def gradient_of(features: Features, slope: Callable[[Floats], Floats]) -> Floats:
        odds, backward = decoder.traced(features.levels)
        return _flat(backward(slope(odds + features.rest)))

    views = [(patch.place, view) for patch in patches for view in patch.views]
    count = STEP_PIXELS / np.mean([view.known.size for _, view in views])
    count = min(max(round(count), 1), MOST_VIEWS)
    lessons, rehearsals = _shuffled(views), _shuffled(drawn)
    for step in range(1, STEPS + 1):
        gradient = np.zeros_like(values)
        for place, view in islice(lessons, count):
            gradient += (
                gradient_of(view.features, partial(loss.slope, place=place, view=view)) / count
            )
        for cloud in islice(rehearsals, REHEARSALS):
            gradient += gradient_of(cloud, partial(rehearsal_slope, drawn=cloud)) / REHEARSALS
        mean += (1 - MOMENTUM) * (gradient - mean)
        square += (1 - MEMORY) * (gradient**2 - square)
        values -= rates * mean / (np.sqrt(square / (1 - MEMORY**step)) + 1e-8)
        if step > STEPS - AVERAGED:
            moved += values - origin
    values[:] = origin + moved / AVERAGED
    return decoder


def _shuffled(items: Sequence[T]) -> Iterator[T]:
    """Round and round, if there are any."""
    rng = np.random.default_rng(0)
    while items:
        yield from (items[index] for index in rng.permutation(len(items)))


def _rates(decoder: Decoder) -> Floats:
    rates = [
        Layer(
            np.full_like(kernel, RATE) * np.sqrt(np.mean(kernel**2, (0, 1, 2))),
            np.full_like(bias, BIAS_RATE),
        )
        for kernel, bias in decoder.layers
    ]
    for part in rates[0]:
        part[..., 1:] = 0  # the head's weights for cloud stay as they are
    return _flat(rates)


def _flat(layers: Sequence[Layer]) -> Floats:
    return np.concatenate([part.ravel() for layer in layers for part in layer])


def _viewing(values: Floats, like: Decoder) -> Decoder:
    """A decoder whose layers are views of `values`."""
    parts = [part for layer in like.layers for part in layer]
    pieces = np.split(values, np.cumsum([part.size for part in parts])[:-1])
    views = [piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True)]
    return replace(like, layers=list(map(Layer, views[::2], views[1::2])))
