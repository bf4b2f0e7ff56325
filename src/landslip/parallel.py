"""Threads for work that releases the GIL: decoding, inference, labelling."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Spread(Protocol):
    """An ordered `map` on threads or on a cluster. Work and items must be able to travel."""

    def __call__(self, work: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]: ...


def on_threads(workers: int) -> Spread:
    return partial(ordered_map, workers=workers)


def usable_cores() -> int:
    """The cores that this process may run on, which a batch scheduler may have narrowed."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(
    work: Callable[[T], R], items: Iterable[T], workers: int, stopping: Event | None = None
) -> Generator[R, None, None]:
    """Like `map`, on threads, with few enough results waiting that memory stays flat.

    `stopping` is set once no more results are wanted, for work that takes long to heed.
    """
    if workers == 1 or (isinstance(items, Sized) and len(items) <= 1):
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers)
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > workers + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        if stopping:
            stopping.set()
        pool.shutdown(cancel_futures=True)
