"""One update of a result: a copy is changed step by step, and then takes the result's place."""

import copy
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from time import monotonic
from typing import Any, cast

import numpy as np
import shapely

from landslip.errors import DatasetError, OptionError, OutputError
from landslip.files import sha256, write_json
from landslip.imagery.raster import gdal_settings
from landslip.imagery.warping import frame
from landslip.inventory.change import change_totals
from landslip.inventory.components import Patch
from landslip.inventory.contents import FILES, SUMMARY, aside_names, read_summary
from landslip.inventory.coverage import Coverage
from landslip.inventory.folder import ResultFolder
from landslip.inventory.formats import write_formats
from landslip.inventory.geopackage import Table, opened
from landslip.inventory.history import History
from landslip.inventory.layers import (
    CHANGES,
    CHECKED,
    LANDSLIDES,
    REJECTED,
    SAMPLE,
    STATUSES,
)
from landslip.inventory.pending import content_of, revision_of, tell_of_edits
from landslip.inventory.products import paint_mask
from landslip.inventory.rasterized import area_of, ground_of, runs_of
from landslip.inventory.rasters import ProbabilityFile
from landslip.inventory.result import Result, open_result, result_folder
from landslip.inventory.runs import Runs, pitch_of
from landslip.inventory.style import add_styles
from landslip.inventory.summary import Summary
from landslip.options import ImpactOptions
from landslip.parallel import on_threads
from landslip.progress import Progress
from landslip.report.scene import kept_thumbnail, write_report
from landslip.revision.baseline import read_baseline, restore_layers
from landslip.revision.columns import conform
from landslip.revision.copies import add_checked, lay_over
from landslip.revision.edits import Editor
from landslip.revision.impacts import add_impact, renew_impact
from landslip.revision.measuring import measurer_of
from landslip.revision.sampled import assess, note_edits, restore_points
from landslip.version import __version__

LAST_STAGE = "Writing"
"""An update reports it before it replaces any file."""

log = logging.getLogger(__name__)


class Update:
    """`result` is the result as it is to be: its folder is the stage, and its summary is ours."""

    def __init__(
        self,
        stored: Result,
        claim: ResultFolder,
        stack: ExitStack,
        workers: int,
        progress: Progress,
    ) -> None:
        self.stored, self.claim, self.workers, self.progress = stored, claim, workers, progress
        self._opened, self._began = stack, monotonic()
        self.history = History(stored.folder)
        self.stage, self.summary = self.history.stage, copy.deepcopy(stored.summary)
        self.file = stack.enter_context(opened(self.stage / FILES["polygons"], stored.grid))
        self.file.sql.execute("PRAGMA synchronous = OFF")
        self.file.sql.execute("BEGIN")
        self.done: Counter[str] = Counter()
        self.thumbnail = kept_thumbnail(stored.folder)
        conform(self.file, self.summary)
        self._known = read_baseline(stored, self.file, workers)
        self.stand_on(stored.probability, restore_layers(stored, self.file, self._known))

    def stand_on(self, probability: ProbabilityFile | Path, coverage: Coverage) -> None:
        """Go on with this probability, which may have another grid."""
        if isinstance(probability, Path):
            probability = self._opened.enter_context(closing(ProbabilityFile(probability)))
        self.file.grid = probability.grid
        self.result = Result(self.stage, self.summary, probability, self.stored.folder, coverage)
        self.measurer = self._opened.enter_context(measurer_of(self.result, self.workers))
        self.editor = Editor(self.file, self.measurer, self.history)

    def take_in(self, edits: Path | None = None, checked: Path | None = None) -> None:
        """What was changed in the GeoPackage, and what these files hold."""
        grid, known = self.result.grid, self._known
        ground = add_checked(self.editor, checked, grid) if checked else None
        drafts = lay_over(self.editor, edits, grid, ground) if edits else []
        rows = self.file.read(LANDSLIDES)
        self._require_near(rows)
        self.done += self.editor.take_in(known[LANDSLIDES], rows, known[REJECTED], drafts)
        if "sample" in self.summary:
            restore_points(self.file, known[SAMPLE])
            before = ground_of(known[LANDSLIDES].shapes, grid)
            note_edits(
                self.summary["sample"], self.file.read(SAMPLE), before, self.landslides(), grid
            )
        self._confirm_checked()

    def landslides(self) -> Runs:
        """The pixels of all, as they now stand."""
        return ground_of(self.file.read(LANDSLIDES).shapes, self.result.grid)

    def commit(self, impact: ImpactOptions | None = None) -> Summary:
        """Bring all else into line with the GeoPackage, and make this the result."""
        self._settle()
        if impact:
            add_impact(self.result, impact, self.progress)
        else:
            renew_impact(self.result, self.progress)
        return self._publish()

    def _settle(self) -> None:
        self._confirm_checked()
        add_styles(self.file)
        self.file.sql.execute("COMMIT")
        grid, summary, rows = self.result.grid, self.summary, self.file.read(LANDSLIDES)
        each = runs_of(rows.shapes, grid)
        self._marked = each.flattened()
        summary.update(cast(Any, self._totals(rows, int(each.lengths.sum()))))
        summary.pop("estimate", None)
        if "sample" in summary:
            points = self.file.read(SAMPLE)
            if estimate := assess(summary["sample"], points, self._marked, grid):
                summary["estimate"] = estimate

    def _publish(self) -> Summary:
        grid, summary, stage = self.result.grid, self.summary, self.stage
        seen, pitch = self.result.coverage.mapped, pitch_of(grid.shape[1])
        patches = (
            Patch(self._marked.within(box, pitch), seen.within(box, pitch))
            for box in grid.box.tiles()
        )
        self.progress(LAST_STAGE, 0, 2)
        paint_mask(stage / FILES["mask"], grid, patches, on_threads(self.workers))
        write_formats(self.file.path, grid, stage, summary["files"])
        self.progress(LAST_STAGE, 1, 2)
        write_report(self.result, self.thumbnail)
        summary["files"] |= {path.name: sha256(path) for path in stage.iterdir()}
        summary["files"][FILES["polygons"]] = ""
        summary["seconds"] = round(monotonic() - self._began, 3)
        write_json(stage / SUMMARY, summary)
        self._opened.close()  # Windows replaces no open file
        self.history.commit()
        self.claim.tidy()
        self.progress(LAST_STAGE, 2, 2)
        return stored_summary(self.stored.folder)

    def _require_near(self, rows: Table) -> None:
        far = ~shapely.intersects(frame(self.result.grid.box), rows.shapes)
        far &= shapely.area(rows.shapes) > 0
        if far.any():
            message = (
                f"{self.stored.folder}: {far.sum():,} of {len(rows):,} landslides lie off the "
                f"result's ground, the first with fid {rows.fids[far][0]}. Check their CRS."
            )
            if far.all():
                raise DatasetError(message)
            log.warning("%s They count in the totals, and the mask cannot show them.", message)

    def _confirm_checked(self) -> None:
        if len(self.editor.shapes(CHECKED)):
            self.done["confirmed"] += self.editor.confirm_checked(self.file.read(LANDSLIDES))

    def _totals(self, rows: Table, pixels: int) -> dict[str, Any]:
        """Ground under two outlines counts once."""
        grid, summary, coverage = self.result.grid, self.summary, self.result.coverage
        distinct = int(self._marked.lengths.sum())
        areas = rows["area_m2"].astype(float)
        areas *= 1 - (pixels - distinct) * np.prod(grid.pixel_size or 0) / (np.nansum(areas) or 1)
        checked = ground_of(self.editor.shapes(CHECKED), grid) & coverage.mapped
        totals: dict[str, Any] = {
            "version": __version__,
            "title": summary.get("title"),
            "author": summary.get("author"),
            "count": len(rows),
            "area_m2": float(areas.sum()) if grid.measurable else None,
            "landslide_pixels": distinct,
            "statuses": {status: int(np.sum(rows["status"] == status)) for status in STATUSES},
            "rejected_count": len(self.file.read(REJECTED, shapes=False)),
            "checked_area_m2": area_of(checked, grid) if grid.measurable else None,
            "checked_pixels": int(checked.lengths.sum()),
            "highest_id": int(self.editor.next_id - 1),
            "revision": revision_of(self.file),
            "updates": summary.get("updates", 0) + 1,
            "done": dict(+self.done),
            **coverage.totals(),
        }
        if "dem" in summary:
            totals["uncovered_count"] = int(np.isnan(rows["slope_deg"].astype(float)).sum())
        if "new_count" in summary:
            totals |= change_totals(rows["new_fraction"].astype(float), areas, grid)
        if "changes" in summary:
            totals["changes"] = {
                change: int(np.sum(rows["change"] == change)) for change in CHANGES
            }
        return totals


@contextmanager
def _claimed(path: Path) -> Iterator[ResultFolder]:
    claim = ResultFolder(result_folder(path), ())
    if not (claim.folder / FILES["polygons"]).exists():
        raise OptionError(
            f"{claim.folder} has no {FILES['polygons']}, which is the inventory. "
            "Put it back, or map the scene again with all outputs."
        )
    with gdal_settings(), claim.claimed():
        yield claim


@contextmanager
def updating(path: Path, workers: int, progress: Progress) -> Iterator[Update]:
    """Nothing changes unless the update is committed."""
    with _claimed(path) as claim, History(claim.folder).staged(), ExitStack() as stack:
        yield Update(
            stack.enter_context(open_result(claim.folder)), claim, stack, workers, progress
        )


def undo(path: Path) -> Summary:
    with _claimed(path) as claim:
        history, live = History(claim.folder), claim.folder / FILES["polygons"]
        if not history.states:
            raise OutputError(f"{claim.folder} has no update to undo.")
        if _differ(live, history.baseline):
            aside = aside_names([live])[live]
            with opened(live) as file:
                file.copy_to(aside)
            log.warning("The edits since the last update are kept in %s.", aside)
        with history.staged():
            history.undo()
        tell_of_edits(claim.folder)
        return stored_summary(claim.folder)


def _differ(live: Path, baseline: Path) -> bool:
    if not baseline.exists():
        return True
    with opened(live) as now, opened(baseline) as then:
        return content_of(now) != content_of(then)


def stored_summary(folder: Path) -> Summary:
    summary = cast(Summary, read_summary(folder))
    summary["folder"], summary["skipped"] = str(folder), False
    return summary
