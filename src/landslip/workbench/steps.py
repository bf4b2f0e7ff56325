"""Undo and redo of single decisions."""

from itertools import count
from typing import Any, NamedTuple

from landslip.inventory.geopackage import Change, GeoPackage
from landslip.workbench.messages import StaleError

MOST_STEPS = 500

_numbers = count(1)


class Step(NamedTuple):
    number: int
    name: str
    changes: list[Change]
    left: list[Change]
    """The same rows as the step left them."""

    @classmethod
    def of(cls, name: str, file: GeoPackage) -> "Step":
        """All that the file has collected."""
        changes = list(file.changes or ())
        places = {(layer, fid) for layer, fid, _ in changes}
        left = [(layer, fid, _row(file, layer, fid)) for layer, fid in places]
        return cls(next(_numbers), name, changes, left)

    def revert(self, file: GeoPackage) -> "Step":
        """Returns the step that would revert this in turn."""
        for layer, fid, then in self.left:
            if _filled(_row(file, layer, fid)) != _filled(then):
                raise StaleError("That was changed elsewhere since, so it stays as it is.")
        file.revert(self.changes)
        return Step.of(self.name, file)


class Steps:
    def __init__(self) -> None:
        self.stacks: dict[str, list[Step]] = {"undo": [], "redo": []}

    def add(self, step: Step) -> None:
        self.stacks = {"undo": [*self.stacks["undo"][-MOST_STEPS:], step], "redo": []}

    def latest(self, way: str, number: int) -> Step:
        """A tab that lags must not undo what it has not seen."""
        if not (stack := self.stacks[way]) or stack[-1].number != number:
            raise StaleError(f"Something else was done meanwhile. Look, and {way} again.")
        return stack[-1]

    def move(self, way: str, opposite: Step | None) -> None:
        self.stacks[way].pop()
        if opposite:
            self.stacks["redo" if way == "undo" else "undo"].append(opposite)

    def described(self) -> dict[str, Any]:
        return {
            way: next(({"step": step.number, "name": step.name} for step in stack[-1:]), None)
            for way, stack in self.stacks.items()
        }


def _row(file: GeoPackage, layer: str, fid: int) -> dict[str, Any] | None:
    return file.row(layer, fid) if file.has(layer) else None


def _filled(row: dict[str, Any] | None) -> dict[str, Any]:
    """A column that was added since is no change."""
    return {name: value for name, value in (row or {}).items() if value is not None}
