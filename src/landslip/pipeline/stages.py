"""Carrying out one scene's plan: the network, its probabilities, and what is made of them."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from landslip.detection.detector import Detector
from landslip.detection.probability import Cropped, FusedProbability, Probability
from landslip.imagery.box import Box
from landslip.imagery.scene import Scene
from landslip.inventory.folder import EARLIER, FILES, ResultFolder
from landslip.inventory.rasters import ProbabilityFile, write_probability
from landslip.inventory.result import Result
from landslip.inventory.summary import Origin, SceneFacts, Summary
from landslip.options import Terrain
from landslip.parallel import ordered_map
from landslip.pipeline.delivery import Delivery
from landslip.pipeline.earlier import ground_under
from landslip.pipeline.engines import Engines
from landslip.pipeline.plan import Plan
from landslip.pipeline.provenance import describe, origin_of, tag_of
from landslip.progress import Progress, tracked
from landslip.report.layers import as_thumbnail
from landslip.report.scene import write_report


@dataclass(frozen=True)
class Stages:
    plan: Plan
    scene: Scene
    engines: Engines
    workers: int
    progress: Progress

    def run(self, output: Path) -> Summary:
        plan, request = self.plan, self.plan.request
        folder = ResultFolder(output / plan.stack.scene.source.name, plan.stack.files)
        asked = plan.files, plan.criteria, request.terrain, plan.settings
        delivery = Delivery(folder, *asked, self.workers, self.progress)
        return delivery.publish(
            partial(self._make, delivery), request.outputs.overwrite, self.scene.path
        )

    @cached_property
    def _detector(self) -> Detector:
        request = self.plan.request
        block, clouds = request.hardware.block, request.detecting.clouds == "auto"
        return Detector(request.card, self.engines.get(), self.workers, block, clouds)

    def _make(self, delivery: Delivery) -> Summary:
        plan, scene, stage = self.plan, self.scene, delivery.folder.stage
        shape = self._detector.shape_for(scene)
        origin = origin_of(scene.spec, plan.request.model, self._detector, shape)
        scratch = delivery.folder.scratch({"plan": plan.key, "origin": origin})
        fused, resumed = self._detector.run(scene, scratch, self.progress, shape)
        origin["cloud_pixels"], origin["cloud_area_m2"] = fused.under_cloud(self.workers)
        earlier = stage / EARLIER if plan.stack.earlier else None
        if earlier:
            origin["before"] = facts = self._map_earlier(fused, scratch / "earlier", earlier)
            own = [warning for warning in facts["warnings"] if warning not in origin["warnings"]]
            origin["warnings"] += [f"Earlier image: {warning}" for warning in own]

        with ExitStack() as opened:
            stored, reported = None, FILES["report"] in plan.files
            if reported or FILES["probability"] in plan.files:
                self._save(stage / FILES["probability"], fused, origin, plan.request.terrain)
                stored = opened.enter_context(
                    closing(ProbabilityFile(stage / FILES["probability"]))
                )
            summary = delivery.inventory(stored or fused, origin, earlier)
            summary["resumed_blocks"] = resumed
            summary["settings"]["precision"] = origin["precision"]
            if stored and reported:
                thumbnail = as_thumbnail(fused.picture(), scene.grid)
                write_report(Result(stage, summary, stored), thumbnail)
        return summary

    def _map_earlier(self, mapped: FusedProbability, scratch: Path, path: Path) -> SceneFacts:
        """Save the earlier image's probability over the mapped ground."""
        spec, detector = self.plan.stack.earlier, self._detector
        assert spec is not None
        # With no pixel size, the two are on one grid, and must be seen at one scale.
        shape = None if spec.grid.measurable else mapped.working_shape
        origin = origin_of(spec, self.plan.request.model, detector, shape)
        if boxes := ground_under(spec, mapped):
            within = () if spec.grid.box in boxes else tuple(boxes)
            with closing(Scene(replace(spec, within=within))) as scene:
                seen: Probability = detector.run(scene, scratch, self.progress, shape).probability
                if spec.grid.crs and mapped.grid.crs:
                    seen = Cropped(seen, Box.around(boxes))
                self._save(path, seen, origin, Terrain())
        else:
            tag = tag_of(spec.grid, origin, self.plan.criteria, Terrain())
            write_probability(path, mapped.grid, [(mapped.grid.box, None)], tag, 1)
        return describe(spec, detector.card, shape)

    def _save(self, path: Path, seen: Probability, origin: Origin, terrain: Terrain) -> None:
        boxes, tag = seen.grid.box.tiles(), tag_of(seen.grid, origin, self.plan.criteria, terrain)
        tiles = ordered_map(lambda b: None if seen.blank(b) else seen.read(b), boxes, self.workers)
        saving = tracked(zip(boxes, tiles, strict=True), len(boxes), "Saving", self.progress)
        write_probability(path, seen.grid, saving, tag, self.workers)
