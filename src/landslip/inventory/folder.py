"""A result's folder: its files appear whole, are replaced only on request, and are never lost.

Work happens in a hidden folder, which outlives a kill so that the run can resume. `summary.json`
is moved in last and marks the result as finished. It holds each file's hash, by which an edited
file is later told from one that Landslip can make again.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from landslip.errors import OutputError
from landslip.files import read_json, sha256, working_in, write_json
from landslip.imagery.polygons import vector_path
from landslip.inventory.contents import (
    FILES,
    HISTORY,
    LEARNT,
    SUMMARY,
    WHOLES,
    clear_the_way,
    read_summary,
)
from landslip.inventory.history import finish_update, update_is_unfinished
from landslip.inventory.summary import Summary

INPUT = "input"
"""In the ledger, for a file that must be left alone."""


class ResultFolder:
    def __init__(self, folder: Path, inputs: Collection[Path]) -> None:
        self.folder = folder
        whole = folder.resolve()
        # Beside the folder if a rename can then bring it into being, and else inside it.
        inside = os.path.ismount(whole) or (
            os.access(whole, os.W_OK) and not os.access(whole.parent, os.W_OK)
        )
        work = (whole if inside else whole.parent) / f".{whole.name.replace('!', '_')}.work"
        vector_path(work / "stage")  # refuse now what would fail at the end
        self.stage = work / "stage"
        """Where the new files are made."""
        self._work = work
        self._inputs = {path.resolve() for path in inputs}
        self._ledger = work / "ledger.json"
        """Exists only while files are being swapped: the hashes that are ours, old and new."""

    @contextmanager
    def claimed(self) -> Iterator["ResultFolder"]:
        """Hold the folder against other runs, and tidy up all but what a rerun can use."""
        with working_in(self._work, self.folder, self._unfinished):
            try:
                if self.swapping:
                    self._swap()
                finish_update(self.folder)
                shutil.rmtree(self.stage, ignore_errors=True)
                self.stage.mkdir(parents=True)
                yield self
            finally:
                if not self.swapping:
                    shutil.rmtree(self.stage, ignore_errors=True)

    @property
    def swapping(self) -> bool:
        """Whether a whole new result is staged, and has begun to move in."""
        return self._ledger.exists() and (self.stage / SUMMARY).exists()

    def _unfinished(self) -> bool:
        return self._ledger.exists() or any(self._work.glob("blocks/**/[!.]*.*"))

    def finished(
        self, settings: Mapping[str, Any], names: Collection[str], overwrite: bool
    ) -> Summary | None:
        """The summary of a result that is already as asked, or None if one is to be made."""
        for name in names:
            if (self.folder / name).resolve() in self._inputs:
                raise OutputError(
                    f"{self.folder / name} is an input, and would be replaced. "
                    "Choose another output folder."
                )
        present = [name for whole in WHOLES for name in whole if (self.folder / name).exists()]
        summary = self._summary()
        if overwrite or (summary is None and self._ledger.exists()):
            return None
        if summary is None:
            clashes = [name for name in present if name in (*names, SUMMARY)]
            if not clashes:
                return None
            difference = f"{', '.join(clashes)}, from no finished run"
        elif changed := [k for k, v in _plain(settings).items() if summary["settings"].get(k) != v]:
            difference = f"a finished result that differs in: {', '.join(changed)}"
        elif missing := [n for n in names if n not in present or n not in summary["files"]]:
            difference = f"a finished result without {', '.join(missing)}"
        else:
            return summary
        raise OutputError(
            f"{self.folder} already holds {difference}. "
            "Replace it with --overwrite, or choose another output folder."
        )

    def scratch(self, settings: Mapping[str, Any]) -> Path:
        """The folder for blocks, emptied unless those in it were made with the same settings."""
        blocks, record = self._work / "blocks", self._work / "blocks.json"
        if read_json(record) != _plain(settings):
            if blocks.exists():
                shutil.rmtree(blocks)
            write_json(record, settings)
        return blocks

    def publish(self, summary: Summary, names: Collection[str]) -> Summary:
        """Move the staged files in. Returns the summary, completed with the files' hashes."""
        old = earlier["files"] if (earlier := self._summary()) else {}
        kept = {n: old[n] for n in old if (self.folder / n).resolve() in self._inputs}
        summary = cast(Summary, _plain(summary))
        summary["files"] = kept | {name: sha256(self.stage / name) for name in names}
        for stray in {path.name for path in self.stage.iterdir()} - set(names):
            (self.stage / stray).unlink()
        write_json(self.stage / SUMMARY, summary)
        if self.folder.exists():
            if earlier and earlier.get("updates"):  # it holds decisions, which nothing can remake
                old = {name: old[name] for name in old.keys() - {FILES["polygons"], LEARNT}}
            ours = {hash: name for name, hash in (*old.items(), *summary["files"].items())}
            ours |= {
                str(path): INPUT for path in self._inputs if path.parent == self.folder.resolve()
            }
            write_json(self._ledger, (read_json(self._ledger) or {}) | ours)
            self._swap()
        else:
            self.stage.rename(self.folder)
            self.tidy()
        return summary

    def _swap(self) -> None:
        """Each step can be done again, and no file goes but for its successor or as stale."""
        ours, staged = read_json(self._ledger) or {}, read_summary(self.stage)
        assert staged is not None
        if self._summary() is not None:
            (self.folder / SUMMARY).unlink()
        inputs = {Path(path).name for path, name in ours.items() if name == INPUT}
        clear_the_way(self.folder, [*staged["files"], SUMMARY], ours, inputs)
        shutil.rmtree(self.folder / HISTORY, ignore_errors=True)
        for name in (*staged["files"], SUMMARY):
            if (self.stage / name).exists():
                (self.stage / name).replace(self.folder / name)
        self.tidy()

    def tidy(self) -> None:
        """Once the work is done."""
        self._ledger.unlink(missing_ok=True)
        shutil.rmtree(self._work / "blocks", ignore_errors=True)

    def _summary(self) -> Summary | None:
        return read_summary(self.folder)


def finish_swap(folder: Path) -> None:
    """If a run was killed while it moved its files in, move the rest."""
    result = ResultFolder(folder, ())
    if result.swapping or update_is_unfinished(folder):
        with result.claimed():
            pass


def _plain(value: Mapping[str, Any]) -> dict[str, Any]:
    """As it would read back from JSON."""
    return json.loads(json.dumps(value))
