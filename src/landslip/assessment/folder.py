"""What `score` and `evaluate` share: the figures of each image, and the files that show them."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from landslip.errors import OutputError
from landslip.files import StrPath, working_in, write_json
from landslip.imagery.grid import Grid
from landslip.report.error_maps import Picture
from landslip.report.scores import Scored, write_scores_report
from landslip.scoring.agreement import Agreement
from landslip.scoring.counts import Counts
from landslip.scoring.metrics import Scores, summarise

PAGE, FIGURES = "scores.html", "scores.json"

log = logging.getLogger(__name__)


class Measured(NamedTuple):
    """An image's counts off and on the ground that the model was trained on, where it has any."""

    unseen: Counts | None
    trained: Counts | None


class Subject(NamedTuple):
    """An image that is scored."""

    group: str
    name: str
    picture: Picture | None
    command: str
    """It maps the image at the threshold that is written after it."""


class Assessment:
    def __init__(
        self,
        images: Sequence[Subject],
        match: float,
        output: StrPath | None,
        overwrite: bool,
    ) -> None:
        self._images, self._match = images, match
        self._grids: dict[int, Grid] = {}
        self._folder = None if output is None else Path(output)
        self._stage = Path(output or "", ".scores.work")
        names = ["_".join(filter(None, [*own.group.split("/"), own.name])) for own in images]
        often = Counter(name.casefold() for name in names)
        self._names = [
            n if often[n.casefold()] == 1 else f"{n}_{at}" for at, n in enumerate(names, 1)
        ]
        self._maps = [f"{name}.agreement.tif" for name in self._names]
        if self._folder and not overwrite:
            for name in (PAGE, FIGURES, *self._maps):
                if (self._folder / name).exists():
                    raise OutputError(
                        f"{self._folder} already holds {name}. "
                        "Replace it with --overwrite, or choose another output folder."
                    )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the output folder, if there is one, until the figures are all there."""
        if self._folder is None:
            yield
            return
        with working_in(self._stage, self._folder):
            yield

    def measure(self, image: int, agreement: Agreement) -> Measured:
        if self._folder:
            agreement.write_map(self._stage / self._maps[image])
            self._grids[image] = agreement.grid
        trained = agreement.trained and agreement.on(True).counts(self._match, curve=True)
        if not trained or not trained.scored:
            return Measured(agreement.counts(self._match, curve=True), None)
        unseen = agreement.on(False).counts(self._match, curve=True)
        unscored = unseen.unscored - trained.scored
        if not unseen.scored:
            return Measured(None, replace(trained, unscored=unscored))
        return Measured(replace(unseen, unscored=unscored), replace(trained, unscored=0))

    def finish(self, measured: Sequence[Measured], title: str) -> Scores:
        grouped = [(image.group, own) for image, own in zip(self._images, measured, strict=True)]
        scores = summarise([(group, own.unseen) for group, own in grouped if own.unseen])
        if trained := [(group, own.trained) for group, own in grouped if own.trained]:
            scores["trained_on"] = summarise(trained)
            if not any(scores["pixels"].values()):
                log.warning(
                    "The model was trained on all of this ground, so its figures say nothing of "
                    "other ground. Score it on ground that it has not seen."
                )
        scores["match_iou"] = self._match
        if self._folder:
            images = [self._scored(image, own) for image, own in enumerate(measured)]
            commands = list(dict.fromkeys(image.command for image in self._images))
            write_scores_report(self._stage / PAGE, title, scores, images, commands)
            write_json(self._stage / FIGURES, scores)
            for name in (*self._maps, FIGURES, PAGE):
                (self._stage / name).replace(self._folder / name)
            scores["report"] = str(self._folder / PAGE)
        return scores

    def _scored(self, image: int, measured: Measured) -> Scored:
        return Scored(
            self._names[image],
            self._stage / self._maps[image],
            self._grids[image],
            sum(filter(None, measured), Counts()),
            self._images[image].picture,
        )
