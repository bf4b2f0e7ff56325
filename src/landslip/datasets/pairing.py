"""Matching files by name, never by sort order."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

from landslip.errors import DatasetError

_ROLES = re.compile(r"images?|img|masks?|labels?|annotations?|truth|pred(?:iction)?s?|gt")


def _without_roles(stem: str) -> str:
    """'Landslide001' and 'LandslideLabel001' alike; the separators between numbers stay."""
    return "_".join(re.findall(r"[^\W\d_]+|\d+", _ROLES.sub("", stem.casefold())))


def _numbers(stem: str) -> str:
    return "_".join(str(int(number)) for number in re.findall(r"\d+", stem))


def _one_pattern(names: Mapping[Path, str]) -> bool:
    return len({re.sub(r"\d+", "0", name) for name in names.values()}) == 1


def pair(left: Mapping[Path, str], right: Mapping[Path, str]) -> list[tuple[Path, Path]]:
    """Match two sets of files one to one by their names, as strictly as those allow."""
    keys: list[Callable[[str], str]] = [str, str.casefold, _without_roles]
    if _one_pattern(left) and _one_pattern(right):
        keys.append(_numbers)
    fewest: list[Path] | None = None
    for key in keys:
        sides: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        for side, names in enumerate((left, right)):
            for path, name in names.items():
                sides[key(name)][side].append(path)
        odd = [p for a, b in sides.values() if len(a) != 1 or len(b) != 1 for p in (*a, *b)]
        if not odd:
            return [(first, second) for (first,), (second,) in sides.values()]
        if fewest is None or len(odd) < len(fewest):
            fewest = odd
    assert fewest is not None
    more = f" and {len(fewest) - 5} more" if len(fewest) > 5 else ""
    raise DatasetError(
        f"These files have no single partner of the same name: "
        f"{', '.join(map(str, fewest[:5]))}{more}. Add the missing files, or move these away."
    )


def stems(paths: list[Path]) -> dict[Path, str]:
    return {path: path.stem for path in paths}
