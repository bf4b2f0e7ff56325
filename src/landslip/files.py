"""Writing files whole or not at all, and reading the settings files that users write."""

import difflib
import hashlib
import json
import os
import shutil
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError

from landslip.errors import OptionError, OutputError

StrPath = str | os.PathLike[str]
StrPaths = StrPath | Sequence[StrPath]

LOCK = ".landslip.lock"


class Settings(BaseModel):
    """Checked, unchangeable settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=Settings)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary name that becomes `path` only if the block ends without an error."""
    partial = path.with_name(f".{path.stem}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing_to(folder: Path, named: Path | None = None) -> Iterator[None]:
    """Make a folder, and turn a full disk or a lack of rights into an error about it or `named`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise OutputError(
            f"{named or folder} cannot be written: {error.strerror or error}. "
            "Make room, or choose a folder that you may write to, and run the command again."
        ) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out of a folder. The lock ends with its process, even on a kill."""
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise OutputError(
            f"Another Landslip is at work in {folder}. Wait for it, or choose another folder."
        ) from error
    try:
        yield
    finally:
        try:
            (folder / LOCK).unlink(missing_ok=True)  # while it is ours, and not the next process's
        except OSError:
            # Windows deletes no open file. So neither will it delete the next process's.
            lock.release()
            with suppress(OSError):
                (folder / LOCK).unlink()
        else:
            lock.release()


@contextmanager
def working_in(work: Path, named: Path, keep: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """Make and lock a work folder for the output `named`. It goes at the end, unless `keep()`."""
    with writing_to(work, named):
        try:
            with locked(work):
                try:
                    yield
                finally:
                    if not keep():
                        _empty(work)
        finally:
            with suppress(OSError):  # it is kept, or another process has it
                work.rmdir()


def _empty(folder: Path) -> None:
    """Delete what can be deleted, but for the lock."""
    for path in set(folder.glob("*")) - {folder / LOCK}:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            with suppress(OSError):
                path.unlink()


def write_json(path: Path, value: object) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any] | None:
    """A record that Landslip wrote, or None if the file is missing or is something else."""
    try:
        value = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return value if isinstance(value, dict) else None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_of(*facts: object) -> str:
    """A short name for some values that JSON can hold."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise OptionError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise OptionError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise OptionError(f"{path} is not valid TOML: {error}.") from error


def parse_settings(
    kind: type[S], values: Mapping[str, Any], source: object, spelt: Callable[[str], str] = str
) -> S:
    """Check values against `kind`; the error names `source` and, for a typo, the nearest key."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                near = difflib.get_close_matches(str(fault["loc"][-1]), _keys(kind), 1, 0.5)
                hint = f" (did you mean {near[0]!r}?)" if near else ""
                faults.append(f"unknown key {key!r}{hint}")
            elif fault["type"] != "too_short" or error.error_count() == 1:  # else an echo of those
                reason = fault["msg"].removeprefix("Value error, ")
                faults.append(f"{spelt(key)}: {reason}" if key else reason)
        raise OptionError(f"{source}: {'; '.join(faults)}.") from error


def _keys(kind: type[Settings]) -> set[str]:
    """The keys of some settings and of the tables inside them."""
    schema = kind.model_json_schema()
    tables = [schema, *schema.get("$defs", {}).values()]
    return {key for table in tables for key in table.get("properties", ())}
