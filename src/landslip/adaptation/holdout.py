"""Telling from ground that was held out whether learning helps."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from landslip.adaptation.decoder import Decoder
from landslip.adaptation.patches import Patch

FOLDS = 3


def deal(patches: Sequence[Patch]) -> list[int]:
    """Each patch's fold. All folds get a like share of the landslides.

    The pieces of a site stay together, since neighbours are alike, unless it has too many.
    """
    sizes = Counter(patch.place.site for patch in patches)
    checked = sum(patch.place.checked for patch in patches)
    groups = defaultdict(list)
    for index, patch in enumerate(patches):
        whole = sizes[patch.place.site] <= checked / (2 * FOLDS)
        groups[patch.place.site, 0 if whole else index].append(index)

    def rank(group: list[int]) -> tuple[bool, int]:
        return patches[group[0]].place.checked, sum(int(patches[at].truth.sum()) for at in group)

    folds = [0] * len(patches)
    for number, group in enumerate(sorted(groups.values(), key=rank)):
        for index in group:
            folds[index] = number % FOLDS
    return folds


def pooled_iou(judged: Sequence[tuple[Patch, Decoder | None]], edge: float) -> float:
    """Of the patches' known pixels, each marked by its own decoder or by the unchanged one."""
    both = either = 0.0
    for patch, decoder in judged:
        marked, truth = patch.odds(decoder) >= edge, patch.truth
        both += patch.place.weight * np.count_nonzero(marked & truth)
        either += patch.place.weight * np.count_nonzero(marked | truth)
    return round(float(both / either), 4)
