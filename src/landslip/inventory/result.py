"""A stored result, which is all that the steps after mapping read."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from landslip.errors import ModelError, OptionError, SceneError
from landslip.files import sha256
from landslip.imagery.backdrop import Backdrop, Piece
from landslip.imagery.grid import Grid
from landslip.imagery.source import Source
from landslip.imagery.warping import Warp
from landslip.inventory.contents import FILES, LEARNT, SUMMARY, read_summary, summary_beside
from landslip.inventory.coverage import Coverage
from landslip.inventory.folder import finish_swap
from landslip.inventory.geopackage import opened
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.layers import COVERAGE, LANDSLIDES, coverage_of
from landslip.inventory.outlines import trace
from landslip.inventory.rasters import MaskFile, ProbabilityFile
from landslip.inventory.reopening import as_shown, find_source, moved
from landslip.inventory.runs import pitch_of
from landslip.inventory.summary import ModelFacts, SceneFacts, Summary, scenes_of
from landslip.model.file import Model, load_model


@dataclass(frozen=True)
class Result:
    """`probability` lies in the folder, unless `vectorize` made the result from another's.

    Where it is gone, the mask stands in for it.
    """

    folder: Path
    summary: Summary
    probability: ProbabilityFile
    home: Path | None = None
    """Where the result is to lie, while `folder` is only its stage."""
    known_coverage: Coverage | None = None

    @property
    def grid(self) -> Grid:
        return self.probability.grid

    @property
    def geopackage(self) -> Path:
        return self.folder / FILES["polygons"]

    def outlines(self) -> NDArray[Any]:
        """The landslides in columns and rows, even if no polygons were written."""
        if not self.geopackage.exists():
            return self.as_masked()
        with opened(self.geopackage, self.grid) as file:
            return file.read(LANDSLIDES).shapes

    def as_masked(self, workers: int = 1) -> NDArray[Any]:
        """The mask's landslides, traced again. Those of a first draft are in order of id."""
        mask, summary = self.folder / FILES["mask"], self.summary
        if mask.exists() and sha256(mask) == summary["files"].get(mask.name):
            with closing(MaskFile(mask)) as file:
                found = Landslides.find(file, Criteria(threshold=1, min_area=0), workers)
        elif isinstance(self.probability, MaskFile) or summary.get("flat_count"):
            raise OptionError(
                f"{mask} is missing or has been changed, so the first draft is not known. Put it "
                "back, or map the scene again and bring the corrections over with update --edits."
            )
        else:
            criteria = Criteria(threshold=summary["threshold"], min_area=summary["min_area_m2"])
            found = Landslides.find(self.probability, criteria, workers)
        return trace(found.runs(), pitch_of(self.grid.shape[1])).polygons

    @cached_property
    def coverage(self) -> Coverage:
        return self.known_coverage or stored_coverage(
            self.geopackage, self.probability, self.summary["name"]
        )

    def imagery(self, earlier: bool = False) -> Backdrop | None:
        """The scenes, or the earlier ones, on the result's grid; None if they are all gone."""
        pieces = []
        facts = self.summary.get("before") if earlier else self.summary
        scenes = scenes_of(facts) if facts else []
        for own in scenes:
            with suppress(SceneError):
                if source := self.source_of(own):
                    scene = as_shown(own, source)
                    warp = Warp.between(scene.grid, self.grid, own.get("shift", (0, 0)))
                    several = len(scenes) > 1 and not earlier
                    runs = self.coverage.mapped_from(own["name"]) if several else None
                    ground = partial(runs.sampled, self.grid.shape) if runs else None
                    pieces.append(Piece(scene, warp, ground))
        return Backdrop(self.grid, pieces) if pieces else None

    def model(self, facts: ModelFacts | None = None) -> Model | None:
        """The one that made the draft, or that `facts` describe, if it is still to be had."""
        facts, own = facts or self.summary.get("model"), (self.home or self.folder) / LEARNT
        for path in (None, own, self.find(Path(facts["file"]))) if facts else ():
            with suppress(ModelError):
                if facts and (model := load_model(path)).sha256 == facts["sha256"]:
                    return model
        return None

    def find(self, path: Path) -> Path:
        """An input where it was, or where it has moved to with the result."""
        places = moved(Source.of(path), self.home or self.folder)
        return path if path.exists() else next((source.path for source in places), path)

    def source_of(self, facts: SceneFacts) -> Source | None:
        return find_source(facts, self.home or self.folder)


def stored_coverage(geopackage: Path | None, raster: ProbabilityFile, scene: str) -> Coverage:
    """As the raster's tag has it, or the layer, or else the raster's pixels."""
    if raster.coverage:
        return raster.coverage
    if geopackage and geopackage.exists():
        with opened(geopackage, raster.grid) as file:
            if coverage := coverage_of(file.read(COVERAGE), raster.grid):
                return coverage
    return Coverage.of_raster(raster, scene, 1)


def is_result(path: Path) -> bool:
    """Whether `result_folder` would take it, or name the results in it."""
    inner = (summary.parent for summary in path.glob(f"[!.]*/{SUMMARY}"))
    return bool(summary_beside(path) or any(map(read_summary, (path, *inner))))


def result_folder(path: Path) -> Path:
    """From a result's folder, one of its files, or the output folder that holds only it."""
    folder = path.parent if path.name in (*FILES.values(), SUMMARY) and path.is_file() else path
    finish_swap(folder)
    if read_summary(folder):
        return folder
    inner = [summary.parent for summary in sorted(folder.glob(f"[!.]*/{SUMMARY}"))]
    if len(inner) == 1 and read_summary(inner[0]):
        return result_folder(inner[0])
    cause = f"It holds {len(inner)}: give one, such as {inner[0]}." if inner[1:] else ""
    raise OptionError(
        f"{path} is not a finished result. "
        + (cause or f"Give the folder in which detect wrote {SUMMARY}.")
    )


@contextmanager
def open_result(path: Path) -> Iterator[Result]:
    folder = result_folder(path)
    summary = migrated(cast(Summary, read_summary(folder)))
    with closing(_raster(folder, summary)) as raster:
        yield Result(folder, summary, raster)


def migrated(summary: Summary) -> Summary:
    """Release 0.2.0 kept its scenes' fingerprints only among the settings."""
    settings: Any = summary["settings"]
    for facts, own in ((summary, settings), (summary.get("before"), settings.get("before"))):
        if facts and "scenes" not in facts and isinstance(own, dict) and "scene" in own:
            alike = len(set(zip(*own["range"], strict=True))) == 1 if "range" in own else False
            options = {"bands": facts["bands"], "pixel_size": own.get("pixel_size")}
            options["range"] = np.array(own["range"])[:, 0].tolist() if alike else None
            source = {"name": facts["name"], "files": facts["scene"], "overviews": False}
            facts.setdefault(
                "reopening", {"source": source, "fingerprint": own["scene"], "options": options}
            )
    return summary


def _raster(folder: Path, summary: Summary) -> ProbabilityFile:
    settings, own = summary["settings"], folder / FILES["probability"]
    if own.name in summary["files"] and own.exists():
        return ProbabilityFile(own, settings.get("pixel_size"))
    for name, size, time in settings.get("probability", ()):
        if Path(name).exists() and Source.of(Path(name)).fingerprint() == [(name, size, time)]:
            return ProbabilityFile(Path(name), settings.get("pixel_size"))
    if (mask := folder / FILES["mask"]).exists():
        return MaskFile(mask, settings.get("pixel_size"))
    raise OptionError(
        f"{folder} has neither {own.name} nor {mask.name}, so its first draft is not known. "
        "Map it again with all outputs, and bring any corrections back with update --edits."
    )
