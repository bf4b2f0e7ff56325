"""Running a network for a result that exists: another model over its scenes, or newer scenes."""

import logging
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from landslip.detection.detector import Detector
from landslip.detection.mosaic import Layer, Mosaic
from landslip.detection.probability import without_cloud
from landslip.errors import OptionError, SceneError
from landslip.files import hash_of
from landslip.imagery.box import Box
from landslip.imagery.grid import Grid
from landslip.imagery.mosaic import common_grid, require_place
from landslip.imagery.overlay import on_one_grid
from landslip.imagery.products import find_sources
from landslip.imagery.registration import find_shifts
from landslip.imagery.source import Source
from landslip.imagery.spec import SceneSpec
from landslip.imagery.warping import Shift, Warp
from landslip.inventory.change import slack_of
from landslip.inventory.contents import EARLIER, FILES, LEARNT
from landslip.inventory.coverage import EXCLUDED, Coverage
from landslip.inventory.layers import add_layers
from landslip.inventory.rasters import Grounds
from landslip.inventory.result import Result
from landslip.inventory.runs import NO_RUNS, Runs, pitch_of
from landslip.inventory.summary import Origin, SceneFacts, scenes_of
from landslip.inventory.surveying import coverage_from
from landslip.inventory.vectors import write_shapes
from landslip.model.file import Model
from landslip.options import Hardware, ReadOptions, SceneOptions, Terrain
from landslip.pipeline.engines import Engines
from landslip.pipeline.mosaicking import Mosaicker
from landslip.pipeline.plan import probe_all
from landslip.pipeline.provenance import facts_of, origin_of, tag_of, together
from landslip.pipeline.saving import save, save_view
from landslip.revision.columns import make_way
from landslip.revision.redrafting import Redraft
from landslip.revision.redrawing import Redrawn, mosaic_of, overlaid, working_shape_of
from landslip.revision.update import Update

log = logging.getLogger(__name__)


def lost_scenes(result: Result) -> list[str]:
    return [own["name"] for own in scenes_of(result.summary) if not result.source_of(own)]


class Remapper:
    def __init__(self, update: Update, model: Model, hardware: Hardware, stack: ExitStack) -> None:
        self._update, self._model, self._summary = update, model, update.summary
        engine = Engines(model, model.card, hardware, stack).get()
        clouds = self._summary["settings"].get("clouds") != "off"
        self._detector = Detector(model.card, engine, hardware.threads, hardware.block, clouds)

    def again(self) -> None:
        """The result's own scenes, over the ground that was mapped. Its coverage stays."""
        update, summary = self._update, self._summary
        if lost := lost_scenes(update.result):
            raise SceneError(
                f"The imagery of {', '.join(lost[:5])} is gone or has changed, so it cannot be "
                "mapped again. Put it back where it was, or in the folder above the result."
            )
        old, grid, scratch = update.result.probability, update.result.grid, self._scratch("again")
        percents = Redrawn(update.result, self._detector, scratch, update.progress, grid.box)
        origin = self._origin(summary, grid)
        earlier = scenes_of(summary["before"]) if "new_count" in summary else []
        if earlier and all(map(update.result.source_of, earlier)):
            then = mosaic_of(
                update.result,
                earlier,
                self._detector,
                scratch / "earlier",
                update.progress,
                grid.box,
            )
            self._save(
                EARLIER,
                grid,
                self._origin(summary["before"], grid),
                lambda box: None if old.blank(box) else without_cloud(then.view(box)),
            )

        def read(box: Box) -> NDArray[np.uint8] | None:
            return None if old.blank(box) else percents.read(box)

        def grounds() -> dict[str, Coverage]:
            coverage, later = update.result.coverage, Runs.joined([NO_RUNS, *percents.later])
            sources = {"sources": coverage.within(later).over(old.sources)} if old.sources else {}
            return {"coverage": coverage, **sources}

        summary.update(cast(Any, origin))
        saved = self._save(FILES["probability"], grid, origin, read, grounds)
        update.stand_on(saved, update.result.coverage)

    def newer(self, paths: Sequence[Path], several: SceneOptions, stated: ReadOptions) -> None:
        update, summary, old = self._update, self._summary, self._update.result
        whole = self._as_file("area", old.coverage.ground())
        limited = any("--aoi" in own.get("nodata", ()) for own in scenes_of(summary))
        excluded = *stated.exclude, *self._as_file("excluded", old.coverage.ground(EXCLUDED))
        options = stated.model_copy(update={"aoi": whole if limited else (), "exclude": excluded})
        specs = self._probe(find_sources(paths, several.dates, whole), several, options)
        scratch = self._scratch([s.source.fingerprint() for s in specs], stated.model_dump_json())
        grids, names = [spec.grid for spec in specs], [spec.source.name for spec in specs]
        grid = common_grid(grids, options.aoi, old.grid) if old.grid.crs else old.grid
        shifts, latest = self._shifts(specs), scratch / FILES["probability"]
        mosaicker = Mosaicker(
            self._detector, grid, scratch, update.progress, shape=working_shape_of(summary)
        )
        view, criteria = mosaicker.run(specs, shifts).within(options), update.measurer.criteria
        cover = partial(coverage_from, grid, options=options, grids=grids)
        tag = {"pixel_size": grid.stated_pixel_size}
        seen, _ = save_view(
            latest, view, names, cover, criteria, tag, self._detector, update.progress
        )
        if not len(seen.mapped.ids):
            log.warning("The newer imagery shows none of the ground clearly, so it is left out.")
            return
        if "changes" not in summary:
            make_way(update.file, ["change"])
        self._add_changes(latest, seen, self._add_scenes(specs, shifts, grid))
        update.thumbnail = None
        if "sample" in summary:
            summary["sample"]["stale"] = True

    def _add_scenes(
        self, specs: Sequence[SceneSpec], shifts: Sequence[Shift], grid: Grid
    ) -> Origin:
        """To the summary, as the latest epoch."""
        summary, name = self._summary, self._update.stored.summary["name"]
        epoch = 1 + max(own.get("epoch", 0) for own in scenes_of(summary))
        added = [
            facts_of(spec, self._model.card, None if grid.crs else working_shape_of(summary), shift)
            for spec, shift in zip(specs, shifts, strict=True)
        ]
        for own in added:
            own["epoch"] = epoch
        scenes = [*added, *map(_of_the_scene, scenes_of(summary))]
        for key in set(SceneFacts.__annotations__) - {"warnings"}:
            summary.pop(key, None)  # type: ignore[misc]
        origin = self._origin(together(scenes, name, grid), grid)
        origin["warnings"] = list(dict.fromkeys([*summary["warnings"], *origin["warnings"]]))
        summary.update(cast(Any, origin))
        summary["settings"]["pixel_size"], summary["changes"] = grid.stated_pixel_size, {}
        return origin

    def _add_changes(self, latest: Path, seen: Coverage, origin: Origin) -> None:
        """To the landslides and the probability, which elsewhere stays as it was."""
        update, old, grid = self._update, self._update.result, seen.grid
        earlier, before = old.probability.path, old.coverage.on(grid)
        sources = old.probability.sources or before
        if earlier.parent == update.stage:  # a new model has just made it, and it is to be replaced
            old.probability.close()
            earlier = Path(shutil.move(earlier, latest.with_name(EARLIER)))
        coverage, slack = seen.over(before), slack_of(grid, self._summary)
        update.stand_on(latest, coverage)
        changes = Redraft(update.editor).changes_since(earlier, before.mapped, slack)

        changed, pitch = changes.scars, pitch_of(grid.shape[1])
        for _ in range(slack):
            changed = changed.grown(pitch).flattened() & seen.mapped
        then, now = (
            Mosaic(grid, [Layer(path, Warp.between(own, grid), 0)])
            for path, own in ((earlier, old.grid), (latest, grid))
        )

        def read(box: Box) -> NDArray[np.uint8] | None:
            if then.blank(box) and now.blank(box):
                return None
            near = changed.within(box, pitch).mask(box, pitch)
            return overlaid(without_cloud(then.view(box)), without_cloud(now.view(box)), near)

        later = seen.within(changed | (seen.mapped - before.mapped))
        grounds = {"coverage": coverage, "sources": later.over(sources)}
        saved = self._save(FILES["probability"], grid, origin, read, lambda: grounds)
        update.stand_on(saved, coverage)
        add_layers(update.file, coverage)
        Redraft(update.editor).add(changes)
        if changes.shut_out:
            log.warning(
                "%d new scars lie on checked ground, and were not added. Look at it again.",
                changes.shut_out,
            )
        update.done["left on checked ground"] += changes.shut_out

    def _scratch(self, *facts: object) -> Path:
        key = hash_of(
            self._model.sha256,
            self._detector.engine.precision,
            self._update.stored.summary["files"],
        )
        return self._update.claim.scratch({"update": key}) / hash_of(*facts)

    def _origin(self, facts: SceneFacts, grid: Grid) -> Origin:
        origin = origin_of(_of_the_scene(facts), grid, self._model, self._detector)
        if self._model.path.parent == self._update.stage:
            origin["model"]["file"] = str((self._update.stored.folder / LEARNT).resolve())
        return origin

    def _save(
        self,
        name: str,
        grid: Grid,
        origin: Origin,
        read: Callable[[Box], Any],
        grounds: Grounds = dict,
    ) -> Path:
        update, summary = self._update, self._summary
        terrain = Terrain.of(summary["settings"] | {"dem": summary.get("dem")})
        if "before" in summary and name != EARLIER:
            origin = origin | {"before": summary["before"]}
        tag = tag_of(grid, origin, update.measurer.criteria, terrain)
        save(update.stage / name, grid, read, tag, update.workers, update.progress, grounds)
        return update.stage / name

    def _as_file(self, name: str, shape: Any) -> tuple[Path, ...]:
        """Some of the result's ground, as `--aoi` takes it."""
        path = self._update.claim.stage / f"{name}.gpkg"
        return () if shape.is_empty else (write_shapes(path, [shape], self._update.result.grid),)

    def _probe(
        self, sources: Sequence[Source], several: SceneOptions, options: ReadOptions
    ) -> list[SceneSpec]:
        update, grid, known = self._update, self._update.result.grid, scenes_of(self._summary)
        if grid.stated_pixel_size and not grid.crs:
            options = options.model_copy(update={"pixel_size": grid.stated_pixel_size})
        probed = probe_all(
            sources, self._model.card.band_spec, options, several.date, update.workers
        )
        latest, names, specs = self._summary.get("date"), {own["name"] for own in known}, []
        for spec, _ in probed:
            if grid.crs:
                require_place(spec)
            else:
                on_one_grid(spec.source.path, spec.grid, grid)
            if latest and spec.date and spec.date < latest:
                raise OptionError(
                    f"{spec.source.name} is of {spec.date}, and the result's imagery of {latest}. "
                    "update takes newer imagery. For older, use detect with --merge or --before."
                )
            choices = (spec.source.name + f"_{n}" * (n > 1) for n in count(1))
            names.add(name := next(name for name in choices if name not in names))
            specs.append(replace(spec, source=replace(spec.source, name=name)))
        ground = update.result.coverage.ground()
        if not any(ground.intersects(Warp.between(spec.grid, grid).footprint) for spec in specs):
            raise OptionError(
                f"{specs[0].source.path} shows none of the result's ground. Check that it is the "
                "right file and has the right CRS."
            )
        return specs

    def _shifts(self, specs: Sequence[SceneSpec]) -> list[tuple[float, float]]:
        result = self._update.result
        if not (backdrop := result.imagery()):
            return [(0, 0)] * len(specs)
        with closing(backdrop):
            return find_shifts(
                backdrop, lambda box: not result.probability.blank(box), specs, self._update.workers
            )


def _of_the_scene(facts: SceneFacts) -> SceneFacts:
    return cast(SceneFacts, {k: v for k, v in facts.items() if k in SceneFacts.__annotations__})
