"""`review`: checking and correcting a result in a browser."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from landslip.api.docstrings import documented
from landslip.api.inputs import local
from landslip.files import StrPath
from landslip.options import ReviewOptions
from landslip.progress import Progress, silent

if TYPE_CHECKING:
    from landslip.inventory.summary import Summary


@documented
def review(
    result: StrPath,
    serving: Callable[[str], object] | None = None,
    *,
    port: int | None = None,
    no_browser: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Check and correct a result in a browser, and let the model learn from that.

    Each decision is stored at once. It serves until Ctrl-C or SIGTERM, and then brings mask,
    summary and report into line.

    Args:
        result: The folder that detect wrote.
        serving: Called with the link, once that answers. Default: print it.

    Returns:
        The result's new summary.
    """
    options = ReviewOptions.of(locals())
    from landslip.workbench.serving import review_result

    local(result=result)
    return review_result(Path(result), options, serving or partial(print, flush=True), progress)
