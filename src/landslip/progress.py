"""How long operations report where they are."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[str, float, float], None]
"""Called with the name of a stage, the work done in it and the work it has in all."""


def silent(stage: str, done: float, total: float) -> None:
    """Report to no one."""


def tracked(items: Iterable[T], total: int, stage: str, progress: Progress) -> Iterator[T]:
    """Yield the items, counting each as done once the caller asks for the next."""
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)
