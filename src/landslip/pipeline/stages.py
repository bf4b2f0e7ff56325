"""Carrying out a plan: the network, its probabilities, and what is made of them."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from pathlib import Path
from typing import Any

from landslip.detection.detector import Detector
from landslip.detection.engine import Engine
from landslip.detection.probability import View, without_cloud
from landslip.imagery.backdrop import Backdrop, Piece
from landslip.imagery.box import Box, Shape
from landslip.imagery.registration import find_shifts
from landslip.imagery.scene import Scene
from landslip.imagery.warping import Warp
from landslip.inventory.contents import EARLIER, FILES
from landslip.inventory.folder import ResultFolder
from landslip.inventory.landslides import Landslides, read_tile
from landslip.inventory.rasters import ProbabilityFile
from landslip.inventory.result import Result
from landslip.inventory.summary import Origin, Summary
from landslip.inventory.surveying import coverage_from
from landslip.options import Terrain
from landslip.pipeline.delivery import Delivery
from landslip.pipeline.engines import Engines
from landslip.pipeline.mosaicking import Mosaicker
from landslip.pipeline.plan import Plan
from landslip.pipeline.provenance import facts_of, origin_of, tag_of, together
from landslip.pipeline.saving import save, save_view
from landslip.progress import Progress
from landslip.report.layers import as_thumbnail
from landslip.report.scene import write_report

LARGE = 4096**2


@dataclass(frozen=True)
class Stages:
    plan: Plan
    scene: Scene | None
    """Open, unless the scenes are to be merged."""
    engines: Engines
    workers: int
    progress: Progress

    def run(self, output: Path) -> Summary:
        plan, request = self.plan, self.plan.request
        folder = ResultFolder(output / plan.stack.name, plan.stack.files)
        asked = plan.files, plan.criteria, request.terrain, request.report, plan.settings
        delivery = Delivery(folder, *asked, self.workers, self.progress)
        subject = self.scene.path if self.scene else folder.folder
        return delivery.publish(partial(self._make, delivery), request.outputs.overwrite, subject)

    @cached_property
    def _detector(self) -> Detector:
        request = self.plan.request
        block, clouds = request.hardware.block, request.detecting.clouds == "auto"
        return Detector(request.card, self.engines.get(), self.workers, block, clouds)

    def _make(self, delivery: Delivery) -> Summary:
        plan, stack, stage = self.plan, self.plan.stack, delivery.folder.stage
        request, names = plan.request, [spec.source.name for spec in stack.scenes]
        shape = self._detector.shape_for(self.scene) if self.scene else None
        each = [facts_of(spec, request.card, shape) for spec in stack.scenes]
        own = (
            each[0]
            if self.scene and stack.name == names[0]
            else together(each, stack.name, stack.grid)
        )
        origin = origin_of(own, stack.grid, request.model, self._detector)
        scratch = delivery.folder.scratch({"plan": plan.key, "origin": origin})

        view: View
        fused = None
        if self.scene:
            fused, resumed = self._detector.run(self.scene, scratch, self.progress, shape)
            view = fused
        else:
            mosaicker = Mosaicker(self._detector, stack.grid, scratch, self.progress)
            view = mosaicker.run(stack.scenes).within(request.read_options)
            resumed = mosaicker.resumed_blocks
        if stack.earlier:
            self._map_earlier(view, origin, shape, scratch / "earlier", stage / EARLIER)

        options, path = request.read_options, stage / FILES["probability"]
        self._make_room()
        tag = tag_of(stack.grid, origin, plan.criteria, request.terrain)
        grids = [] if self.scene else [spec.grid for spec in stack.scenes]
        cover = partial(coverage_from, stack.grid, options=options, grids=grids)
        coverage, joiner = save_view(
            path, view, names, cover, plan.criteria, tag, self._detector, self.progress
        )
        with closing(ProbabilityFile(path)) as stored:
            components = joiner.components(partial(read_tile, stored, plan.criteria))
            landslides = Landslides.of(stack.grid, components, plan.criteria)
            earlier = stage / EARLIER if stack.earlier else None
            summary = delivery.inventory(
                landslides, stored, coverage, origin, earlier, self._detector.spread
            )
            summary["resumed_blocks"] = resumed
            summary["settings"]["precision"] = origin["precision"]
            if FILES["report"] in plan.files:
                thumbnail = as_thumbnail(fused.picture(), stack.grid) if fused else None
                write_report(Result(stage, summary, stored, known_coverage=coverage), thumbnail)
        return summary

    def _make_room(self) -> None:
        """The stages after the network need its memory, if the result is large."""
        engine = self._detector.engine
        if prod(self.plan.stack.grid.shape) > LARGE and isinstance(engine, Engine):
            engine.rest()
            if self.scene:
                self.scene.close()  # and with it GDAL's cache

    def _map_earlier(
        self, later: View, origin: Origin, shape: Shape | None, scratch: Path, path: Path
    ) -> None:
        """Save the earlier images' probability over the mapped ground, and tell `origin`."""
        stack, request, grid = self.plan.stack, self.plan.request, later.grid

        def wanted(box: Box) -> bool:
            return not later.blank(box)

        pieces = [Piece(Scene(spec), Warp.between(spec.grid, grid)) for spec in stack.scenes]
        with closing(Backdrop(grid, pieces)) as backdrop:
            shifts = find_shifts(backdrop, wanted, stack.earlier, self.workers)
        # With no pixel size, the images are on one grid, and must be seen at one scale.
        mosaic = Mosaicker(self._detector, grid, scratch, self.progress, wanted, shape).run(
            stack.earlier, shifts
        )
        each = [
            facts_of(spec, request.card, None if spec.grid.measurable else shape, shift)
            for spec, shift in zip(stack.earlier, shifts, strict=True)
        ]
        origin["before"] = facts = (
            together(each, "the earlier images", grid) if each[1:] else each[0]
        )
        own = [warning for warning in facts["warnings"] if warning not in origin["warnings"]]
        origin["warnings"] = [
            *origin["warnings"],
            *(f"Earlier image: {warning}" for warning in own),
        ]
        tag = tag_of(
            grid,
            origin_of(facts, grid, request.model, self._detector),
            self.plan.criteria,
            Terrain(),
        )

        def read(box: Box) -> Any:
            return (
                without_cloud(mosaic.view(box)) if wanted(box) and not mosaic.blank(box) else None
            )

        save(path, grid, read, tag, self.workers, self.progress)
