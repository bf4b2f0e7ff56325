"""From lessons to a model file, if they help."""

from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from math import log
from pathlib import Path
from typing import TypedDict

from threadpoolctl import threadpool_limits

from landslip.adaptation.clouds import clouded
from landslip.adaptation.decoder import Decoder
from landslip.adaptation.fitting import fit
from landslip.adaptation.holdout import FOLDS, deal, pooled_iou
from landslip.adaptation.layers import LastLayers
from landslip.adaptation.lessons import Lesson, Place, Upright, choose_places
from landslip.adaptation.patches import Features, Patch, Viewer
from landslip.adaptation.record import card_after
from landslip.detection.detector import Detector
from landslip.detection.openvino_engine import OpenVinoEngine
from landslip.errors import OptionError
from landslip.files import writing_to
from landslip.imagery.box import Box
from landslip.inventory.landslides import Criteria
from landslip.model.file import Model, save_model
from landslip.options import CriteriaOptions
from landslip.parallel import ordered_map
from landslip.progress import Progress, silent, tracked

LEAST_GAIN = 0.01
"""In IoU. Less is within the noise of a fit."""

VIEWS = 128
"""Mirror images of the places are added as far as this, beyond which a fit would not see them."""

DRAWN_CLOUDS = 64

MORE = "Check more squares, some with landslides in them, and learn again."


class Counts(TypedDict):
    """What was learnt from, after sampling, and without what is not mapped."""

    squares: int
    """Pieces of checked ground. A square that the model sees enlarged can be several."""
    checked_pixels: int
    landslide_pixels: int
    """Of the checked pixels. Both are the scenes' own."""
    confirmed: int
    rejected: int
    """Outlines off checked ground."""


class Learnt(TypedDict):
    helped: bool
    iou_before: float | None
    iou_after: float | None
    """On checked ground that was held out. None where too little of it holds landslides."""
    threshold: float
    learnt_from: Counts
    reason: str | None
    """Why it did not help, or why there is no IoU."""


def learn(
    model: Model,
    lessons: Sequence[Lesson],
    path: Path,
    threshold: float,
    workers: int = 1,
    progress: Progress = silent,
) -> Learnt:
    """Fit a model's last layers to the lessons, and write it to `path` if that helps.

    `threshold` is the draft's. Give the original model each time, with all the lessons so far:
    one that has already learnt from some of them would be judged on ground that it has seen.
    """
    # The matrices are small: BLAS's own threads would slow the fits, and change their rounding.
    with threadpool_limits(1, "blas"):
        return _learn(model, lessons, path, threshold, workers, progress)


def _learn(
    model: Model,
    lessons: Sequence[Lesson],
    path: Path,
    threshold: float,
    workers: int,
    progress: Progress,
) -> Learnt:
    percent = Criteria.of(CriteriaOptions(), threshold, 0).percent - 0.5  # percents are rounded
    edge = log(percent / (100 - percent))
    layers = LastLayers(model)
    patches, drawn = _seen(model, layers, _places(model, lessons, workers), workers, progress)
    learnt = Learnt(
        helped=False,
        iou_before=None,
        iou_after=None,
        threshold=threshold,
        learnt_from=_counts(patches),
        reason=_too_few(patches),
    )
    if learnt["reason"]:
        return learnt

    folds = deal(patches)

    def without(fold: int) -> Decoder:
        kept = [patch for patch, own in zip(patches, folds, strict=True) if own != fold]
        return fit(layers.decoder, kept, drawn, edge)

    with closing(ordered_map(without, range(FOLDS + 1), workers)) as fitting:
        fits = tracked(fitting, FOLDS + 1, "Learning", progress)
        decoders = list(islice(fits, FOLDS))
        _judge(learnt, [(p, decoders[fold]) for p, fold in zip(patches, folds, strict=True)], edge)
        if not learnt["helped"]:
            progress("Learning", FOLDS + 1, FOLDS + 1)
            return learnt
        (final,) = fits
    facts = learnt["learnt_from"] | {key: learnt[key] for key in ("iou_before", "iou_after")}
    card = card_after(model, [patch.place for patch in patches], threshold, facts)
    with writing_to(path.parent):
        save_model(path, card, *layers.replaced(final))
    return learnt


def _places(model: Model, lessons: Sequence[Lesson], workers: int) -> list[Place]:
    detector = Detector(model.card, OpenVinoEngine(model, None, workers, "auto"), workers)
    told = (own for own in lessons if len(own.checked) + len(own.landslides) + len(own.stable))
    return choose_places([Upright(lesson, detector.shape_for(lesson.scene)) for lesson in told])


def _seen(
    model: Model, layers: LastLayers, places: Sequence[Place], workers: int, progress: Progress
) -> tuple[list[Patch], list[Features]]:
    """The patches, and some of them under drawn cloud if the layers to be fitted bear on that."""
    viewer, deep = Viewer(model, layers, workers), len(layers.decoder.layers) > 1
    views = max(VIEWS // max(len(places), 1), 1) if deep else 1
    seen = ordered_map(lambda place: viewer.patch(place, views), places, workers)
    patches = [patch for patch in tracked(seen, len(places), "Reading", progress) if patch]
    if not any(patch.truth.any() for patch in patches):
        raise OptionError(
            "There is no landslide on mapped ground to learn from. Confirm or draw some, or check "
            "squares that hold some."
        )
    if all(patch.truth.all() for patch in patches):
        raise OptionError(
            "There is no stable ground to learn from, only landslides. Check some squares, or "
            "reject some false outlines."
        )

    def under_cloud(seed: int) -> Features:
        pixels = clouded(patches[seed % len(patches)].pixels, seed)
        return viewer.features(pixels, Box.of(pixels.shape[1:]))[0]

    count = DRAWN_CLOUDS if deep and "cloud" in model.card.outputs else 0
    return patches, list(ordered_map(under_cloud, range(count), workers))


def _too_few(patches: Sequence[Patch]) -> str | None:
    """Every fold needs some of both."""
    for kind, count in (
        ("landslide", sum(patch.truth.any() for patch in patches)),
        ("stable ground", sum(not patch.truth.all() for patch in patches)),
    ):
        if count < FOLDS:
            return (
                f"There is {kind} in only {count} of the squares and outlines, and it takes "
                f"{FOLDS} to tell whether learning helps. {MORE}"
            )
    return None


def _judge(learnt: Learnt, held_out: list[tuple[Patch, Decoder]], edge: float) -> None:
    """By checked ground; or, where too little of that holds landslides, by the decisions too."""
    checked = [(patch, decoder) for patch, decoder in held_out if patch.place.checked]
    enough = sum(patch.truth.any() for patch, _ in checked) >= FOLDS
    judged = checked if enough else held_out
    before = pooled_iou([(patch, None) for patch, _ in judged], edge)
    after = pooled_iou(judged, edge)
    learnt["helped"] = after >= before + LEAST_GAIN
    if enough:
        learnt["iou_before"], learnt["iou_after"] = before, after
    if not learnt["helped"]:
        ground = "checked ground that was" if enough else "decisions that were"
        learnt["reason"] = f"The map was no better, or hardly, on the {ground} held out. {MORE}"
    elif not enough:
        learnt["reason"] = (
            "It agrees better with decisions that were held out. To measure the gain, check at "
            f"least {FOLDS} squares that hold landslides."
        )


def _counts(patches: Sequence[Patch]) -> Counts:
    checked = [
        (patch.truth, patch.place.lesson.pixel_area) for patch in patches if patch.place.checked
    ]
    decided = [patch.truth.all() for patch in patches if not patch.place.checked]
    return Counts(
        squares=len(checked),
        checked_pixels=round(sum(len(truth) * area for truth, area in checked)),
        landslide_pixels=round(sum(truth.sum() * area for truth, area in checked)),
        confirmed=int(sum(decided)),
        rejected=int(len(decided) - sum(decided)),
    )
