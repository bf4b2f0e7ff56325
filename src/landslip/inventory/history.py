"""Changing a finished result whole or not at all, and going back.

The GeoPackage is never replaced, since a GIS may have it open. Its new content is copied into it in
one SQLite transaction, and that is the moment at which the update counts. The other files follow
by renaming. If a kill comes between, the next command finds the plan and renames the rest.

`.history` holds the GeoPackage as Landslip last wrote it, by which edits are found; the ids
that were given; and a numbered folder for each earlier state, with the files that differed.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from landslip.errors import OutputError
from landslip.files import read_json, sha256, write_json
from landslip.inventory.contents import (
    FILES,
    HISTORY,
    SUMMARY,
    clear_the_way,
    read_summary,
)
from landslip.inventory.geopackage import GeoPackage, is_open, opened

STATES_KEPT = 10
POLYGONS = FILES["polygons"]
BASELINE = "baseline.gpkg"
_PLAN, _NEXT, _LAST, _IDS = "plan.json", "next", "last", "ids.json"
_MARK = "landslip_update"


class History:
    """The caller holds the result's folder against other runs."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._own = folder, folder / HISTORY
        self.baseline = self._own / BASELINE
        self.stage = self._own / _NEXT
        """Where the files that are to change are made. It begins with a copy of the GeoPackage."""

    @property
    def states(self) -> list[Path]:
        """The latest last."""
        return sorted(self._own.glob("[0-9]*"), key=lambda state: int(state.name))

    @property
    def highest_id(self) -> int:
        return int(self._ids["highest"])

    @property
    def live_ids(self) -> list[int]:
        """Those that were given in the GeoPackage itself, by the review."""
        return list(self._ids["live"])

    @property
    def _ids(self) -> dict[str, Any]:
        return read_json(self._own / _IDS) or {"highest": 0, "live": []}

    def note_ids(self, ids: range, live: bool) -> None:
        """No undo takes this back."""
        self._own.mkdir(exist_ok=True)
        given = {"highest": ids[-1], "live": [*self.live_ids, *(ids if live else ())]}
        write_json(self._own / _IDS, given)

    @contextmanager
    def staged(self) -> Iterator[None]:
        try:
            for folder in (self.stage, self._own / _LAST):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
            with opened(self.folder / POLYGONS) as live:
                live.copy_to(self._own / _LAST / POLYGONS)
            shutil.copyfile(self._own / _LAST / POLYGONS, self.stage / POLYGONS)
            yield
        finally:
            if not update_is_unfinished(self.folder):
                _discard(self._own)

    def commit(self) -> None:
        """Move the stage in. Files that its summary no longer lists go."""
        old, new = read_summary(self.folder), read_summary(self.stage)
        assert old is not None
        assert new is not None
        changed = {path.name for path in self.stage.iterdir()} | (
            set(old["files"]) - set(new["files"])
        )
        for name in changed - {POLYGONS}:
            _keep(self.folder / name, self._own / _LAST / name)
        _keep(self.baseline, self._own / _LAST / BASELINE)
        shutil.copyfile(self.stage / POLYGONS, self.stage / BASELINE)
        number = int(self.states[-1].name) + 1 if self.states else 1
        self._swap(old["files"], state=str(number), undo=False)

    def undo(self) -> None:
        """Move the latest earlier state in."""
        state, now = self.states[-1], read_summary(self.folder)
        assert now is not None
        for path in state.iterdir():
            (shutil.copyfile if path.name == POLYGONS else _keep)(path, self.stage / path.name)
        self._swap(now["files"], state=state.name, undo=True)

    def _swap(self, old: dict[str, str], **plan: Any) -> None:
        mark = uuid4().hex
        coming = sorted(path.name for path in self.stage.iterdir())
        with opened(self.stage / POLYGONS) as new, opened(self.folder / POLYGONS) as live:
            with new.transaction():
                new.sql.execute(f"DROP TABLE IF EXISTS {_MARK}")
                new.sql.execute(f"CREATE TABLE {_MARK} AS SELECT ? AS mark", (mark,))
            version = _version(live)
            with opened(self._own / _LAST / POLYGONS) as then:
                untouched = _same_content(live, then)
            if untouched:
                write_json(self._own / _PLAN, plan | {"mark": mark, "old": old, "coming": coming})
                try:
                    if untouched := _version(live) == version:
                        new.copy_to(live)
                finally:
                    if not _is_marked(live, mark):
                        (self._own / _PLAN).unlink()
        if not untouched:
            raise OutputError(
                f"{self.folder / POLYGONS} was edited while Landslip was at work on it, so nothing "
                "was changed. Run the command again."
            )
        finish_update(self.folder)


def update_is_unfinished(folder: Path) -> bool:
    return (folder / HISTORY / _PLAN).exists()


def finish_update(folder: Path) -> None:
    """Carry out the plan if the GeoPackage has done its part, or drop it. It can be repeated."""
    own = folder / HISTORY
    if not (plan := read_json(own / _PLAN)):
        return
    with opened(folder / POLYGONS) as live:
        counts = _is_marked(live, plan["mark"])
    if counts:
        _move_in(folder, plan["coming"], plan["old"])
        state = own / plan["state"]
        if plan["undo"] and state.exists():
            state.rename(own / _NEXT / "undone")
        elif not plan["undo"] and not state.exists():
            (own / _LAST).rename(state)
    (own / _PLAN).unlink()
    _discard(own)
    for state in History(folder).states[:-STATES_KEPT]:
        shutil.rmtree(state, ignore_errors=True)


def _move_in(folder: Path, coming: Collection[str], old: dict[str, str]) -> None:
    stage = folder / HISTORY / _NEXT
    if not (summary := read_summary(stage)):
        return
    ours = {hash: name for name, hash in (*old.items(), *summary["files"].items())}
    spared = {SUMMARY, POLYGONS, *(set(summary["files"]) - set(coming))}
    clear_the_way(folder, coming, ours, spared)
    if BASELINE not in coming:
        (folder / HISTORY / BASELINE).unlink(missing_ok=True)
    for name in set(coming) - {POLYGONS, SUMMARY}:
        if (stage / name).exists():
            (stage / name).replace((folder / HISTORY if name == BASELINE else folder) / name)
    if not summary["files"][POLYGONS]:  # SQLite has only now settled its bytes
        live = folder / POLYGONS
        summary["files"][POLYGONS] = sha256(folder / HISTORY / BASELINE if is_open(live) else live)
        write_json(stage / SUMMARY, summary)
    (stage / SUMMARY).replace(folder / SUMMARY)


def _discard(own: Path) -> None:
    for name in (_NEXT, _LAST):
        shutil.rmtree(own / name, ignore_errors=True)
    with suppress(OSError):
        own.rmdir()


def _keep(path: Path, copy: Path) -> None:
    if path.exists():
        shutil.copy2(path, copy)


def _version(file: GeoPackage) -> int:
    """It changes when another program commits."""
    return int(file.sql.execute("PRAGMA data_version").fetchone()[0])


def _is_marked(file: GeoPackage, mark: str) -> bool:
    return file.has(_MARK) and file.sql.execute(f"SELECT * FROM {_MARK}").fetchone() == (mark,)


def _same_content(file: GeoPackage, other: GeoPackage) -> bool:
    """Page for page, but for the header, in which SQLite counts writes and names its journal."""
    return memoryview(file.sql.serialize())[100:] == memoryview(other.sql.serialize())[100:]
