"""The result under review. Whatever changes its files takes turns here."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from landslip.files import hash_of
from landslip.inventory.contents import FILES, SUMMARY
from landslip.inventory.coverage import MAPPED, STATES
from landslip.inventory.geopackage import Change, GeoPackage, opened
from landslip.inventory.history import History
from landslip.inventory.pending import has_edits
from landslip.inventory.result import open_result
from landslip.inventory.summary import scenes_of
from landslip.progress import Progress
from landslip.revision.edits import Editor
from landslip.revision.measuring import measurer_of
from landslip.revision.operations import update_result
from landslip.revision.update import LAST_STAGE
from landslip.workbench.decisions import Decider, Former
from landslip.workbench.messages import Decision, StaleError
from landslip.workbench.outlines import Outlines, Rows
from landslip.workbench.steps import Step, Steps
from landslip.workbench.tiles import Tiles

PAUSE = 3.0
"""Seconds without a decision, after which an update that was overtaken is tried again."""

Work = Callable[[Progress], object]


class _Overtaken(Exception):
    """A decision was made while an update was at work on its copy."""


class Bench:
    """`version` counts every change, and `draft` those that may have replaced the probability."""

    tiles: Tiles
    outlines: Outlines
    _marks: tuple[Any, Any]

    def __init__(self, folder: Path, workers: int) -> None:
        self.folder, self.workers = folder, workers
        self.version = self.draft = 0
        self.frame = ""
        self._turn, self._held = threading.RLock(), ExitStack()
        self._former: Former | None = None
        self._open()

    def close(self) -> None:
        self._held.close()
        self.tiles.close()

    def catch_up(self) -> None:
        """With what other programs have changed, unless that would mean waiting."""
        if self._turn.acquire(blocking=False):
            try:
                self._catch_up()
            finally:
                self._turn.release()

    @contextmanager
    def file(self) -> Iterator[GeoPackage]:
        """The live GeoPackage, for a moment."""
        with self._turn:
            self._catch_up()
            with opened(self.result.geopackage, self.result.grid) as file:
                yield file

    def has_edits(self) -> bool:
        with self._turn:  # closing a file ends all of this process's SQLite locks on it
            return has_edits(self.folder)

    def decide(self, decision: Decision) -> tuple[Rows, Rows]:
        """Returns the outlines that changed, as they were and as they are."""

        def change(file: GeoPackage) -> Step:
            if decision.frame != self.frame:
                raise StaleError("The result has other imagery now. Reload the page.")
            if not self.outlines.settled:
                raise StaleError("Edits from another program must be taken in first. Try again.")
            editor = Editor(file, self._measurer, History(self.folder), live=True)
            getattr(Decider(editor, decision, self.outlines, self._former), decision.do)()
            return Step.of(decision.do, file)

        with self._turn:
            step, *rows = self._change(change)
            if step.changes:
                self.steps.add(step)
            return rows[0], rows[1]

    def retrace(self, way: str, number: int) -> tuple[Rows, Rows]:
        """Undo or redo. A step that can no longer be taken is dropped."""
        with self._turn:
            self._catch_up()
            latest = self.steps.latest(way, number)
            try:
                opposite, old, new = self._change(latest.revert)
            except StaleError:
                self.steps.move(way, None)
                raise
            self.steps.move(way, opposite)
            return old, new

    def take_in(self, progress: Progress) -> None:
        """Bring mask, summary and report into line."""
        keywords = {"scenes": (), "workers": self.workers}
        self.update(lambda progress: update_result(self.folder, keywords, progress), progress)

    def update(self, work: Work, progress: Progress) -> None:
        """Run an update. Decisions go on meanwhile, and wait only while it writes.

        A decision puts its copy out of date. It then runs again in the person's next pause, which
        takes far less time, since the network's output is kept.
        """
        again = False
        while True:
            with suppress(_Overtaken):
                return self._attempt(work, progress, again)
            again, version, since = True, self.version, monotonic()
            while monotonic() - since < PAUSE:
                progress("Waits for a pause", 0, 0)
                sleep(PAUSE / 20)
                if version != self.version:
                    version, since = self.version, monotonic()

    def _attempt(self, work: Work, progress: Progress, again: bool) -> None:
        self.catch_up()
        began = self.version

        def watch(stage: str, done: float, total: float) -> None:
            progress(stage, done, total)
            if writing := stage == LAST_STAGE and not done:
                turn.enter_context(self._turn)
                self._catch_up()
                self.result.probability.close()  # Windows replaces no open file
            if (writing or again) and self.version != began:
                raise _Overtaken

        with ExitStack() as turn:
            work(watch)
            with self._turn:
                self._open()
                self._former = Former(History(self.folder).states[-1] / FILES["polygons"], set())

    def _change(self, change: Callable[[GeoPackage], Step]) -> tuple[Step, Rows, Rows]:
        with self.file() as file, file.transaction():
            changes: list[Change] = []
            file.changes = changes
            step = change(file)
            outlines, old, new = self.outlines.after(file, changes)
        self.outlines, self._marks = outlines, (self._marks[0], self._look()[1])
        self.version += 1
        if self._former:
            self._former.decided.update(old["key"].tolist())
        return step, old, new

    def _catch_up(self) -> None:
        summary, geopackage = self._look()
        if summary != self._marks[0]:
            self._former = None
            self._open()
        elif geopackage != self._marks[1]:
            self._former = None
            self._read()

    def _open(self) -> None:
        """After an update, old rows would pass for new edits, so undo begins afresh."""
        with ExitStack() as stack:
            result = stack.enter_context(open_result(self.folder))
            measurer = stack.enter_context(measurer_of(result, 1))
            self._held.close()
            self.result, self._measurer, self._held = result, measurer, stack.pop_all()
        grid, names = result.grid, [scene["name"] for scene in scenes_of(result.summary)]
        if (frame := hash_of(grid.shape, grid.transform[:6], names)) != self.frame:
            if self.frame:
                self.tiles.close()
            self.tiles = Tiles(result)
        self.unseen = {state: result.coverage.ground(state) for state in STATES if state != MAPPED}
        self.frame, self.steps = frame, Steps()
        self._read()
        self.draft += 1

    def _read(self) -> None:
        marks = self._look()
        with opened(self.result.geopackage, self.result.grid) as file:
            self.outlines = Outlines.read(file)
        self._marks = marks
        self.version += 1

    def _look(self) -> tuple[Any, Any]:
        """What tells that the summary has changed, and that the GeoPackage has."""
        polygons = FILES["polygons"]
        summary, *own = (_mark(self.folder / n) for n in (SUMMARY, polygons, f"{polygons}-wal"))
        return summary, own


def _mark(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        if (facts := path.stat()).st_size:
            return facts.st_size, facts.st_mtime_ns
    return None
