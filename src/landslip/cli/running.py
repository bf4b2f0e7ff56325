"""Calling an operation on behalf of a command: progress, messages, output and exit status."""

import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TextIO

from rich.console import Console
from rich.progress import (
    BarColumn,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.progress import Progress as Bars
from typer import Exit, echo

import landslip
from landslip.errors import LandslipError
from landslip.progress import Progress

SECONDS_BETWEEN_LINES = 30


def run(
    operation: Callable[..., Any],
    keywords: Mapping[str, Any],
    as_json: bool,
    as_text: Callable[[Any], str],
) -> None:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if operation is landslip.review:
        keywords = {**keywords, "serving": partial(_announce, sys.stdout, as_json)}
    try:
        with _messages(console), _progress(console) as progress:
            result = operation(**keywords, progress=progress)
    except LandslipError as error:
        finished = getattr(error, "result", None)  # the rest of a batch
        if as_json:
            echo(json.dumps((finished or {}) | {"error": str(error)}))
        elif finished:
            echo(as_text(finished))
        console.print(f"Error: {error}", style="red")
        raise Exit(2) from None
    if operation is landslip.train and os.environ.get("RANK", "0") != "0":
        return  # under torchrun, the first process speaks for all
    if operation is landslip.review and as_json:
        return  # its one object was the link
    echo(json.dumps(result, allow_nan=False) if as_json else as_text(result))


def _announce(stdout: TextIO, as_json: bool, url: str) -> None:
    """While progress is shown, `sys.stdout` leads to standard error."""
    text = f"The review is at {url}\nEvery decision is stored at once. End it with Ctrl-C."
    echo(json.dumps({"url": url}) if as_json else text, stdout)


@contextmanager
def _messages(console: Console) -> Iterator[None]:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            console.print(
                record.getMessage(), style="yellow" if record.levelno > logging.INFO else ""
            )

    logger, handler = logging.getLogger("landslip"), Handler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def _progress(console: Console) -> Iterator[Progress]:
    """A bar for each stage on a terminal, and now and then a line in a log."""
    last_line = time.monotonic()

    def line(stage: str, done: float, total: float) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > SECONDS_BETWEEN_LINES and total:
            last_line = time.monotonic()
            console.print(f"{stage}: {done / total:.0%}")

    if not console.is_terminal:
        yield line
        return

    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    tasks: dict[str, TaskID] = {}
    with Bars(*columns, TimeRemainingColumn(), console=console, transient=True) as bars:

        def bar(stage: str, done: float, total: float) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)
            if done >= total:
                bars.remove_task(tasks.pop(stage))

        yield bar
