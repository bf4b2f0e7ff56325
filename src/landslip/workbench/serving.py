"""Serving a result on this computer alone, until the person is done."""

import logging
import os
import secrets
import signal
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import uvicorn

from landslip.errors import OptionError, OutputError
from landslip.files import locked
from landslip.imagery.raster import gdal_settings
from landslip.inventory.contents import FILES
from landslip.inventory.layers import CHECKED, REJECTED
from landslip.inventory.result import result_folder
from landslip.inventory.summary import Summary
from landslip.options import Hardware, ReviewOptions
from landslip.progress import Progress
from landslip.revision.update import stored_summary
from landslip.workbench.bench import Bench
from landslip.workbench.guards import LOOPBACK, Guard
from landslip.workbench.jobs import Jobs
from landslip.workbench.routes import application

log = logging.getLogger(__name__)


def review_result(
    path: Path, options: ReviewOptions, serving: Callable[[str], object], progress: Progress
) -> Summary:
    folder = result_folder(path)
    with gdal_settings(), served(folder, options.port, progress) as url, _until_stopped() as stop:
        serving(url)
        if not options.no_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        while not stop.wait(0.5):  # on Windows, a wait with no end hears no Ctrl-C
            pass
    return stored_summary(folder)


@contextmanager
def served(folder: Path, port: int, progress: Progress) -> Iterator[str]:
    """Gives the link. At the end, the decisions are taken in."""
    if not (folder / FILES["polygons"]).exists():
        raise OptionError(
            f"{folder} has no {FILES['polygons']}, so there is nothing to review. "
            "Put it back, or map the scene again with all outputs."
        )
    with ExitStack() as stack:
        _claim(folder, stack)
        listener = stack.enter_context(_listener(port))
        bench = stack.enter_context(closing(Bench(folder, Hardware().threads)))
        with bench.file() as file:
            complete = file.has(REJECTED) and file.has(CHECKED)
        if not (complete and bench.outlines.settled):
            bench.take_in(progress)
        port, secret = listener.getsockname()[1], secrets.token_urlsafe(24)
        jobs = Jobs()
        with closing(jobs), _running(Guard(application(bench, jobs), port, secret), listener):
            yield f"http://{LOOPBACK}:{port}/{secret}/"
        if bench.has_edits():
            log.info("Bringing mask, summary and report into line with the decisions.")
            bench.take_in(progress)


def _claim(folder: Path, stack: ExitStack) -> None:
    try:
        stack.enter_context(locked(folder))
    except OutputError as error:
        raise OutputError(
            f"{folder} is under review already. Open that review's link, or end it first."
        ) from error
    except OSError as error:
        raise OutputError(
            f"{folder} cannot be written: {error.strerror}. Review a copy that you may write to."
        ) from error


def _listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OptionError(
            f"Port {port} cannot be used: {cause}. Give another as --port, or leave that out."
        ) from error
    # Else the body of each answer waits 40 ms for the browser to acknowledge its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _running(app: Guard, listener: socket.socket) -> Iterator[None]:
    """On a thread of its own, which leaves signals to us and a notebook's event loop alone."""
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=10,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            thread.join(0.005)
        yield
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def _until_stopped() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event. After that they act as usual."""
    stop = threading.Event()
    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread hears signals
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop
