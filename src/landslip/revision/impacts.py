"""Keeping a result's impact in line with its landslides."""

import logging
import shutil
from pathlib import Path
from typing import Any, cast

from landslip.errors import LandslipError
from landslip.files import sha256
from landslip.imagery.urls import is_temporary
from landslip.imagery.vector_paths import file_of
from landslip.inventory.contents import HISTORY, IMPACT
from landslip.inventory.result import Result
from landslip.options import ImpactOptions
from landslip.progress import Progress

log = logging.getLogger(__name__)


def add_impact(result: Result, options: ImpactOptions, progress: Progress) -> None:
    """Into a staged result. Its summary remembers the options."""
    from landslip.exposure.assessing import assess, protect_inputs

    protect_inputs(
        result.geopackage, options, (), [(result.home or result.folder) / n for n in IMPACT]
    )
    _drop(result)
    kept = {"assets": tuple(_kept(path, result) for path in options.assets)}
    options = options.model_copy(
        update=kept | {"zones": options.zones and _kept(options.zones, result)}
    )
    result.summary["impact"] = cast(
        Any, assess(result.geopackage, result.folder, options, (), progress)
    )
    whole = {
        "assets": tuple(map(Path.absolute, options.assets)),
        "zones": options.zones and options.zones.absolute(),
    }
    result.summary["impact_options"] = options.model_copy(update=whole).model_dump(mode="json")


def with_remembered(asked: ImpactOptions, result: Result) -> ImpactOptions:
    """What is not asked for anew stays as the result's last impact had it."""
    if not (stored := result.summary.get("impact_options")):
        return asked

    def found(name: str) -> str:
        file = file_of(Path(name))
        return name.replace(str(file), str(result.find(file)), 1)

    kept = stored | {
        "assets": list(map(found, stored["assets"])),
        "zones": stored["zones"] and found(stored["zones"]),
    }
    if asked.zones:
        kept["zone_name"] = None
    return ImpactOptions.of(kept | asked.model_dump(exclude_unset=True))


def renew_impact(result: Result, progress: Progress) -> None:
    """While its files cannot be read it is withdrawn, since stale figures would mislead."""
    if "impact_options" not in result.summary:
        return
    try:
        add_impact(result, with_remembered(ImpactOptions(), result), progress)
    except LandslipError as error:
        _drop(result)
        log.warning("The impact cannot be brought up to date, so it is withdrawn. %s", error)


def _kept(path: Path, result: Result) -> Path:
    """What was given in memory or by URL is copied, so that later updates have it."""
    if not is_temporary(file := file_of(path)):
        return path
    folder = (result.home or result.folder) / HISTORY / "inputs" / sha256(file)[:12]
    return Path(shutil.copytree(file.parent, folder, dirs_exist_ok=True), path.name)


def _drop(result: Result) -> None:
    result.summary.pop("impact", None)
    for name in IMPACT:
        result.summary["files"].pop(name, None)
        (result.folder / name).unlink(missing_ok=True)
