"""What a program may pass in place of a path."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any


@contextmanager
def as_paths(keywords: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """An operation's keywords, with `scenes` as a list of paths."""
    given = dict(keywords)
    if "scenes" in given:
        one = isinstance(given["scenes"], str | PathLike)
        given["scenes"] = list(map(Path, [given["scenes"]] if one else given["scenes"]))
    yield given
