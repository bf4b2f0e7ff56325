"""What a fit strives for, as gradients of a decoder's log odds."""

from collections.abc import Sequence

import numpy as np

from landslip.adaptation.decoder import Floats, gathered
from landslip.adaptation.lessons import Place
from landslip.adaptation.patches import Features, Patch, View

DICE = 2.0
"""Its weight on checked ground, beside cross-entropy's 1."""

HOLD_AROUND_DECISIONS = 2.0
"""The weight of the old answer there. Decisions are a biased sample, and would run away with it."""

HOLD_CLOUD, HOLD_DRAWN_CLOUD = 0.2, 1.0
"""The weights of the old answer for cloud, on the analyst's ground and under drawn cloud."""

LEAST_SHARE, LEAST_DICE = 0.02, 0.5
"""Floors that keep Dice's gradient in bounds where there is little landslide, or little overlap."""


class Loss:
    """Cross-entropy on what is known, Dice on checked ground, and the old answer for the rest.

    A pixel counts as marked from log odds of `edge`, so the threshold stays what it was. Dice is
    that of all the patches together, taken as linear about where it begins.
    """

    def __init__(self, patches: Sequence[Patch], edge: float) -> None:
        self._edge = edge
        pixels = both = either = 0.0
        for patch in patches:
            weight, truth = patch.place.weight / len(patches), patch.truth
            pixels += weight * len(truth)
            if patch.place.checked:
                chance = _sigmoid(patch.odds() - edge)
                both += weight * float(chance[truth].sum())
                either += weight * float(chance.sum() + truth.sum())
            else:
                pixels += weight * float(patch.views[0].unjudged.sum())
        self._pixels, self._either = pixels, max(either, LEAST_SHARE * pixels)
        self._dice = max(2 * both / self._either, LEAST_DICE)

    def slope(self, odds: Floats, place: Place, view: View) -> Floats:
        features, truth = view.features, view.landslide.astype(np.float32)
        chance = _sigmoid(features.by_pixel(odds[..., 0]) - self._edge)
        slope = (chance - truth) / self._pixels
        if place.checked:
            slope += DICE / self._either * (self._dice - 2 * truth) * chance * (1 - chance)
        slope *= view.known
        if not place.checked:
            before = _sigmoid(features.by_pixel(features.odds[..., 0]) - self._edge)
            slope += HOLD_AROUND_DECISIONS / self._pixels * (chance - before) * view.unjudged
        slopes = HOLD_CLOUD * features.stride**2 / self._pixels * _drift(odds, features)
        slopes[..., 0] = place.weight * gathered(slope, features.stride)
        return slopes


def rehearsal_slope(odds: Floats, drawn: Features) -> Floats:
    """Under drawn cloud, only the answer for cloud is held."""
    slopes = HOLD_DRAWN_CLOUD / odds[..., 0].size * _drift(odds, drawn)
    slopes[..., 0] = 0
    return slopes


def _drift(odds: Floats, features: Features) -> Floats:
    return _sigmoid(odds) - _sigmoid(features.odds)


def _sigmoid(odds: Floats) -> Floats:
    """Several times quicker than SciPy's."""
    return np.asarray(0.5 + 0.5 * np.tanh(odds / 2), np.float32)
