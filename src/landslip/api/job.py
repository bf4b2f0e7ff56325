"""One scene's way from pixels to a finished folder."""

import logging
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from landslip import __version__
from landslip.api.engines import Engines
from landslip.api.summary import Summary, describe, require_metres, totals
from landslip.detection.detector import Detector
from landslip.detection.hardware import Hardware
from landslip.detection.probability import FusedProbability, Probability
from landslip.imagery.scene import Reading, Scene
from landslip.imagery.source import Source
from landslip.inventory.folder import FILES, ResultFolder
from landslip.inventory.landslides import Criteria, Landslides
from landslip.inventory.products import write_products
from landslip.inventory.rasters import ProbabilityFile, write_probability
from landslip.model.card import Card
from landslip.model.file import Model
from landslip.parallel import ordered_map
from landslip.progress import Progress, tracked
from landslip.report.scene import SceneReport

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """The settings that all the scenes of one `detect` share."""

    model: Model
    card: Card
    criteria: Criteria
    stated_min_area: float | None
    reading: Reading
    hardware: Hardware
    engines: Engines
    block: int
    files: tuple[str, ...]
    output: Path
    overwrite: bool

    def run(self, source: Source, progress: Progress) -> Summary:
        began = time.monotonic()
        folder = self.output / source.name
        inputs = [*source.files, *filter(None, [self.reading.aoi, self.reading.exclude])]
        with closing(Scene(source, self.card.wanted, self.reading)) as scene:
            require_metres(scene.grid, self.stated_min_area, scene.path)
            network_settings = self._network_settings(scene)
            settings = network_settings | self.criteria.model_dump()
            if self.hardware.precision != "auto":
                settings["precision"] = self.hardware.precision
            with ResultFolder(folder, inputs).claimed() as result:
                summary = result.finished(settings, self.files, self.overwrite)
                skipped = summary is not None
                if summary is None:
                    summary = self._make(scene, result, network_settings, progress)
                    summary["settings"] = settings | {"precision": summary["precision"]}
                    summary["seconds"] = round(time.monotonic() - began, 3)
                    summary = result.publish(summary, self.files)
        for warning in summary["warnings"]:
            log.warning("%s: %s", scene.path, warning)
        return cast(Summary, summary | {"folder": str(folder), "skipped": skipped})

    def _network_settings(self, scene: Scene) -> dict[str, Any]:
        """All that the user decides and that the probability depends on."""
        grid = scene.grid
        return {
            "scene": scene.source.fingerprint(),
            "georeferencing": [grid.crs and grid.crs.to_string(), grid.transform[:6]],
            "pixel_size": grid.stated_pixel_size,
            "bands": scene.bands,
            "range": [scene.scaling.black, scene.scaling.white],
            "nodata": scene.nodata_marks,
            **scene.extent.fingerprints(),
            "model": self.model.sha256,
            "windowing": self.card.windowing.model_dump(),
        }

    def _make(
        self, scene: Scene, result: ResultFolder, settings: dict[str, Any], progress: Progress
    ) -> dict[str, Any]:
        """Write the files into the result's stage, and return the summary."""
        workers = self.hardware.threads
        detector = Detector(self.card, self.engines.get(), workers, self.block)
        shape = detector.shape_for(scene)
        origin: dict[str, Any] = describe(scene, self.card, shape) | {
            "model": {
                "file": str(self.model.path.resolve()),
                "sha256": self.model.sha256,
                **self.card.model_dump(include={"name", "network", "terms"}),
            },
            "engine": detector.engine.name,
            "precision": detector.engine.precision,
            "windowing": self.card.windowing.model_dump(),
        }
        scratch = result.scratch({"version": __version__, "settings": settings, "origin": origin})
        fused, resumed = detector.run(scene, scratch, progress, shape)

        staged = {name: result.stage / file for name, file in FILES.items() if file in self.files}
        report = SceneReport(scene.grid, fused.picture()) if "report" in staged else None
        with ExitStack() as stack:
            probability: Probability = fused
            if path := staged.get("probability"):
                self._save(path, scene, fused, origin, progress)
                probability = stack.enter_context(closing(ProbabilityFile(path)))
            landslides = Landslides.find(probability, self.criteria, workers)
            mask, polygons = staged.get("mask"), staged.get("polygons")
            write_products(landslides, mask, polygons, report, workers, progress)
        summary = totals(landslides, self.criteria) | origin | {"resumed_blocks": resumed}
        if not landslides.mapped_pixels:
            summary["warnings"] = [*origin["warnings"], "It has no data, so nothing was mapped."]
        if report:
            report.write(staged["report"], summary)
        return summary

    def _save(
        self,
        path: Path,
        scene: Scene,
        fused: FusedProbability,
        origin: dict[str, Any],
        progress: Progress,
    ) -> None:
        boxes, workers = scene.grid.box.tiles(), self.hardware.threads
        values = ordered_map(
            lambda box: None if fused.blank(box) else fused.read(box), boxes, workers
        )
        # The raster is passed around, so it does not say where the user's files are.
        public = origin | {
            "scene": [file.name for file in scene.source.files],
            "model": origin["model"] | {"file": self.model.path.name},
        }
        record = self.criteria.model_dump() | {"pixel_size": self.reading.pixel_size}
        saving = tracked(zip(boxes, values, strict=True), len(boxes), "Saving", progress)
        write_probability(path, scene.grid, saving, record | {"origin": public}, workers)
