"""One scene's way from pixels to a finished folder."""

import logging
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from landslip import __version__
from landslip.api.earlier import Earlier
from landslip.api.engines import Engines
from landslip.api.inventory import Terrain, files_for, take_inventory
from landslip.api.summary import Summary, describe, require_metres
from landslip.detection.detector import Detector
from landslip.detection.hardware import Hardware
from landslip.detection.probability import Cropped, FusedProbability, Probability
from landslip.files import hash_of
from landslip.imagery.box import Box, Shape
from landslip.imagery.scene import Reading, Scene
from landslip.imagery.source import Source
from landslip.inventory.folder import EARLIER, FILES, ResultFolder
from landslip.inventory.landslides import Criteria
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
    terrain: Terrain
    earlier: Earlier | None
    hardware: Hardware
    engines: Engines
    block: int
    files: tuple[str, ...]
    output: Path
    overwrite: bool

    def run(self, source: Source, progress: Progress) -> Summary:
        began = time.monotonic()
        folder = self.output / source.name
        others = self.reading.aoi, self.reading.exclude, self.terrain.dem
        inputs = [*source.files, *filter(None, others)]
        inputs += self.earlier.source.files if self.earlier else ()
        with closing(Scene(source, self.card.wanted, self.reading)) as scene:
            require_metres(scene.grid, self.stated_min_area, scene.path)
            files = files_for(self.files, scene.grid, scene.path)
            network_settings = self._network_settings(scene)
            settings = network_settings | self.criteria.model_dump()
            settings |= self.terrain.checked(scene.grid) | {"before": None}
            if self.earlier:
                with closing(self.earlier.open(scene, self.card.wanted)) as earlier:
                    settings["before"] = self._network_settings(earlier)
            if self.hardware.precision != "auto":
                settings["precision"] = self.hardware.precision
            with ResultFolder(folder, inputs).claimed() as result:
                summary = result.finished(settings, files, self.overwrite)
                skipped = summary is not None
                if summary is None:
                    summary = self._make(scene, result, network_settings, progress)
                    summary["settings"] = settings | {"precision": summary["precision"]}
                    summary["seconds"] = round(time.monotonic() - began, 3)
                    summary = result.publish(summary, files)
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
        origin = self._origin(scene, detector, shape)
        scratch = result.scratch({"version": __version__, "settings": settings, "origin": origin})
        fused, resumed = detector.run(scene, scratch, progress, shape)
        earlier = result.stage / EARLIER if self.earlier else None
        if earlier:
            origin["before"] = self._detect_earlier(
                earlier, scene, fused, detector, scratch, progress
            )
            own = [w for w in origin["before"]["warnings"] if w not in origin["warnings"]]
            origin["warnings"] = [*origin["warnings"], *(f"Earlier image: {w}" for w in own)]

        with ExitStack() as stack:
            probability: Probability = fused
            if FILES["probability"] in self.files:
                path = result.stage / FILES["probability"]
                self._save(path, fused, origin, self.terrain, progress)
                probability = stack.enter_context(closing(ProbabilityFile(path)))
            report = None
            if FILES["report"] in self.files:
                report = SceneReport(scene, fused.picture(), probability)
                probability = report.watched
            inventory = take_inventory(
                probability, self.criteria, self.terrain, earlier, workers, progress
            )
            landslides = inventory.landslides
            if report:
                report.choose(landslides)
            write_products(landslides, result.stage, self.files, report, workers, progress)
        summary: dict[str, Any] = inventory.totals | origin | {"resumed_blocks": resumed}
        summary["warnings"] = [*origin["warnings"], *inventory.warnings]
        if not landslides.mapped_pixels:
            summary["warnings"].append("It has no data, so nothing was mapped.")
        if report:
            report.write(result.stage / FILES["report"], summary)
        return summary

    def _origin(self, scene: Scene, detector: Detector, shape: Shape | None) -> dict[str, Any]:
        return describe(scene, self.card, shape) | {
            "model": {
                "file": str(self.model.path.resolve()),
                "sha256": self.model.sha256,
                **self.card.model_dump(include={"name", "network", "terms"}),
            },
            "engine": detector.engine.name,
            "precision": detector.engine.precision,
            "windowing": self.card.windowing.model_dump(),
        }

    def _detect_earlier(
        self,
        path: Path,
        later: Scene,
        mapped: FusedProbability,
        detector: Detector,
        scratch: Path,
        progress: Progress,
    ) -> dict[str, Any]:
        """Save the earlier image's probability over the mapped ground. Returns how it was read."""
        assert self.earlier is not None
        boxes = self.earlier.ground_under(later, self.card.wanted, mapped)
        with closing(self.earlier.open(later, self.card.wanted, boxes)) as scene:
            # With no pixel size, the two are on one grid, and must be seen at one scale.
            shape = None if scene.grid.measurable else mapped.working_shape
            origin = self._origin(scene, detector, shape)
            if not boxes:
                record = {"origin": _without_folders(origin)}
                write_probability(path, later.grid, [(later.grid.box, None)], record, 1)
                return describe(scene, self.card, shape)
            own = scratch / hash_of(self._network_settings(scene))
            probability: Probability = detector.run(scene, own, progress, shape).probability
            if scene.grid.crs and later.grid.crs:
                probability = Cropped(probability, Box.around(boxes))
            self._save(path, probability, origin, Terrain(), progress)
            return describe(scene, self.card, shape)

    def _save(
        self,
        path: Path,
        probability: Probability,
        origin: dict[str, Any],
        terrain: Terrain,
        progress: Progress,
    ) -> None:
        grid, workers = probability.grid, self.hardware.threads
        boxes = grid.box.tiles()
        values = ordered_map(
            lambda box: None if probability.blank(box) else probability.read(box), boxes, workers
        )
        record = self.criteria.model_dump() | {
            "pixel_size": grid.stated_pixel_size,
            "dem": terrain.dem and terrain.dem.resolve().name,
            "dem_unit": terrain.dem_unit,
            "min_slope": terrain.min_slope,
            "origin": _without_folders(origin),
        }
        saving = tracked(zip(boxes, values, strict=True), len(boxes), "Saving", progress)
        write_probability(path, grid, saving, record, workers)


def _without_folders(origin: dict[str, Any]) -> dict[str, Any]:
    """A raster is passed around, so it does not say where the user's files are."""
    public = origin | {"scene": [Path(file).name for file in origin["scene"]]}
    if "model" in origin:
        public["model"] = origin["model"] | {"file": Path(origin["model"]["file"]).name}
    if "before" in origin:
        public["before"] = _without_folders(origin["before"])
    return public
