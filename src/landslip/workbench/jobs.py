"""Long work in the background, one piece at a time, which every tab can watch."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from landslip.errors import LandslipError
from landslip.imagery.raster import gdal_options
from landslip.workbench.messages import StaleError

log = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


@dataclass
class Job:
    number: int
    name: str
    state: str = "running"
    """Then done, failed or stopped."""
    stage: str = ""
    share: float | None = None
    error: str | None = None
    outcome: dict[str, Any] = field(default_factory=dict)
    preview: list[Any] | None = None
    """Outlines of a draft that is not stored yet."""
    stopping: bool = False

    def progress(self, stage: str, done: float, total: float) -> None:
        """A stage's end is never a place to stop: by the last one, the files are replaced."""
        if self.stopping and not 0 < total <= done:
            raise _Stopped
        self.stage, self.share = stage, done / total if total else None

    def described(self) -> dict[str, Any]:
        return vars(self) | {"preview": self.preview is not None}


class Jobs:
    def __init__(self) -> None:
        self.latest: Job | None = None
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()

    @property
    def busy(self) -> bool:
        return self.latest is not None and self.latest.state == "running"

    def start(self, name: str, work: Callable[[Job], None]) -> None:
        with self._starting:
            if self.busy:
                raise StaleError("Other work is still running. Wait for it, or stop it.")
            self.latest = job = Job(self.latest.number + 1 if self.latest else 1, name)
            self._thread = threading.Thread(target=_run, args=(job, work))
            self._thread.start()

    def stop(self) -> None:
        if self.latest:
            self.latest.stopping = True

    def close(self) -> None:
        self.stop()
        if self._thread:
            self._thread.join()


def _run(job: Job, work: Callable[[Job], None]) -> None:
    state = "failed"
    try:
        with gdal_options():
            work(job)
        state = "done"
    except _Stopped:
        state = "stopped"
    except LandslipError as error:
        job.error = str(error)
    except Exception:
        log.exception("The review's work failed.")
        job.error = "Landslip met a fault of its own. Your decisions are saved."
        raise
    finally:
        job.preview, job.state = None, state
