"""A result's folder: its files appear whole, are replaced only on request, and are never lost.

Work happens in a hidden folder, which outlives a kill so that the run can resume. `summary.json`
is moved in last and marks the result as finished. It holds each file's hash, by which an edited
file is later told from one that Landslip can make again.
"""

import json
import logging
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, cast

from landslip.errors import OutputError
from landslip.files import read_json, sha256, working_in, write_json
from landslip.imagery.polygons import vector_path
from landslip.inventory.summary import Summary

SUMMARY = "summary.json"
FILES = {
    "probability": "probability.tif",
    "mask": "mask.tif",
    "polygons": "landslides.gpkg",
    "report": "report.html",
}
FORMATS = {"geojson": "landslides.geojson", "shapefile": "landslides.shp", "csv": "landslides.csv"}
EARLIER = "before.tif"
_SHAPEFILE = tuple(f"landslides.{end}" for end in "shp shx dbf prj cpg qix sbn sbx".split())
_WHOLES = (
    *((name,) for name in (*FILES.values(), FORMATS["geojson"], FORMATS["csv"], EARLIER, SUMMARY)),
    _SHAPEFILE,
)
"""Every file of a result, with those together that are of no use apart."""

_INDEXES = (".qix", ".sbn", ".sbx")
"""A GIS may add them to a Shapefile without editing it."""

_JOURNALS = ("-wal", "-shm", "-journal")
"""SQLite's companions of a GeoPackage that is open. They may hold its latest edits."""

_SIDECARS = (".aux.xml", ".ovr")
"""Statistics and overviews that a GIS made of a raster, and would show in place of a new one's."""

log = logging.getLogger(__name__)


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
                shutil.rmtree(self.stage, ignore_errors=True)
                self.stage.mkdir(parents=True)
                yield self
            finally:
                shutil.rmtree(self.stage, ignore_errors=True)

    def _unfinished(self) -> bool:
        return self._ledger.exists() or any(self._work.glob("blocks/**/*.block"))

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
        present = [name for whole in _WHOLES for name in whole if (self.folder / name).exists()]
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
        write_json(self.stage / SUMMARY, summary)
        if self.folder.exists():
            self._swap(names, old, summary["files"])
        else:
            for stray in {path.name for path in self.stage.iterdir()} - {*names, SUMMARY}:
                (self.stage / stray).unlink()
            self.stage.rename(self.folder)
        self._ledger.unlink(missing_ok=True)
        shutil.rmtree(self._work / "blocks", ignore_errors=True)
        return summary

    def _swap(self, names: Collection[str], old: dict[str, str], new: dict[str, str]) -> None:
        ours = (read_json(self._ledger) or {}) | {h: n for n, h in (*old.items(), *new.items())}
        write_json(self._ledger, ours)
        if self._summary() is not None:
            (self.folder / SUMMARY).unlink()
        for whole in _WHOLES:
            paths = [self.folder / name for name in whole if (self.folder / name).exists()]
            in_the_way = whole[0] in (*names, SUMMARY, *ours.values())
            if paths and in_the_way and not self._inputs & {path.resolve() for path in paths}:
                _remove_or_set_aside(paths, ours)
        for name in (*names, SUMMARY):
            (self.stage / name).replace(self.folder / name)

    def _summary(self) -> Summary | None:
        return read_summary(self.folder)


def read_summary(folder: Path) -> Summary | None:
    """None unless the folder holds a finished result."""
    summary = read_json(folder / SUMMARY) if folder.is_dir() else None
    whole = summary and {"settings", "files", "count"} <= set(summary)
    return cast(Summary, summary) if whole else None


def summary_beside(file: Path) -> Summary | None:
    """The summary of the result that a file is part of."""
    summary = read_summary(file.parent)
    return summary if summary and file.name in summary["files"] else None


def _remove_or_set_aside(paths: list[Path], ours: Collection[str]) -> None:
    def beside(ends: Collection[str]) -> list[Path]:
        return [file for path in paths for end in ends if (file := Path(f"{path}{end}")).exists()]

    journals, sidecars = beside(_JOURNALS), beside(_SIDECARS)
    if not journals and all(path.suffix in _INDEXES or sha256(path) in ours for path in paths):
        for path in (*paths, *sidecars):
            path.unlink()
        return
    files = [*paths, *journals, *sidecars]
    choices = (
        [file.with_name(file.name.replace(".", f".edited-{number}.", 1)) for file in files]
        for number in count(1)
    )
    aside = next(choice for choice in choices if not any(path.exists() for path in choice))
    for file, target in zip(files, aside, strict=True):
        file.rename(target)
    log.warning("%s was not as Landslip left it, so it is kept as %s.", paths[0], aside[0].name)


def _plain(value: Mapping[str, Any]) -> dict[str, Any]:
    """As it would read back from JSON."""
    return json.loads(json.dumps(value))
