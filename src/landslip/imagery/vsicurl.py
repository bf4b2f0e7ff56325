"""GDAL's network file systems, whose failures pass and whose errors quote tokens."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

import rasterio
from rasterio import _err
from rasterio.errors import RasterioError

from landslip.errors import SceneError
from landslip.imagery import libgdal, web
from landslip.imagery.archives import gdal_name, on_disk
from landslip.imagery.urls import address_of, guard_logs, is_url, shown, without_tokens
from landslip.parallel import ordered_map

T = TypeVar("T")

_CACHE = {"CPL_VSIL_CURL_CACHE_SIZE": 64 << 20, "CPL_VSIL_CURL_CHUNK_SIZE": 2048}
"""Fixed at GDAL's first use of them. It doubles what it fetches ahead up to 128 chunks."""

GDAL_ERRORS = RasterioError, _err.CPLE_BaseError


def persistently(work: Callable[[], T], files: Sequence[Path]) -> T:
    """Read from remote files, anew after any failure, for as long as their server is there.

    `work` must not use again a dataset with which it has failed.
    """
    cause = ""
    for attempt in web.attempts():
        try:
            with _settings(attempt):
                return work()
        except GDAL_ERRORS as error:
            cause = without_tokens(str(error.__cause__ or error))
        # From here on, no error has GDAL's for its context.
        forget_cached()
        for file in filter(is_url, dict.fromkeys(map(on_disk, files))):
            web.require_ranges(file)
        if attempt and "not recognized as" in cause:
            raise SceneError(
                f"{shown(files[0])} cannot be opened as a raster. Give the address of the file "
                "itself, and not of a page about it."
            )
    raise web.UnreachableError(
        f"{shown(files[0])} cannot be read ({cause}). It is damaged, or its server keeps breaking "
        f"off. {web.RESUME} once that is mended."
    )


def strictly(work: Callable[[], T]) -> T:
    """Raise the errors that GDAL only reports. It takes a mask that it cannot fetch for none.

    `work` must not call `rasterio.open`, which takes this error handler away.
    """
    with _err.stack_errors():
        result = work()
        reported = list(_err._ERROR_STACK.get())
    if reported:
        raise reported[0]
    return result


def forget_cached() -> None:
    """GDAL remembers what it has fetched, failures and half answers too, until the process ends."""
    with rasterio.Env(**_CACHE):
        libgdal.clear_network_cache()
    _sidecars.cache_clear()


def prepare(path: Path) -> None:
    """For opening. GDAL would ask in turn for dozens of sidecars, and take a failure for a no."""
    if is_url(path) and on_disk(path) == path:
        sidecars, prefix = _sidecars(path, address_of(path)), gdal_name(path).partition("?")[0]
        listing = "TRUE" if sidecars else "EMPTY_DIR"
        libgdal.set_for_path(prefix, "GDAL_DISABLE_READDIR_ON_OPEN", listing)
        for url in sidecars:
            if not url.endswith((".msk", ".ovr")):  # text that is cut short is passed over
                strictly(partial(libgdal.prefetch_whole, f"/vsicurl/{url}"))
    strictly(partial(libgdal.prefetch, gdal_name(path)))


@cache
def _sidecars(path: Path, url: str) -> list[str]:
    """The URLs of those that GDAL can read: it looks for none where there is a query."""
    url, mark, query = url.partition("?")
    stem, end = url.removesuffix(path.suffix), path.suffix
    if not end:  # it is a service's address, and has no neighbours
        return []
    world = f"{end[:2]}{end[-1:]}w", f"{end}w", ".wld"
    names = [url + added for added in (".aux.xml", ".msk", ".ovr")]
    names += [stem + other for other in (*world, ".IMD", ".hdr")]
    with suppress(web.UnreachableError):
        there = ordered_map(web.exists, [name + mark + query for name in names], len(names))
        found = list(compress(names, there))
        if found and mark:
            beside = ", ".join(name.rpartition("/")[2] for name in found)
            _warn_once(
                f"{shown(path)} has {beside} beside it, which cannot be read with a "
                "token. If that holds its place, mask or nodata value, download both."
            )
        return [] if mark else found
    raise web.UnreachableError(
        f"{shown(path)} cannot be read: its server does not answer, or keeps failing. Check the "
        f"address and the connection. {web.RESUME}."
    )


def _settings(attempt: int) -> Any:
    """Entering them also sends this thread's GDAL errors to the log, and not to the terminal."""
    _guard_logs_once()
    return rasterio.Env(
        GDAL_DISABLE_READDIR_ON_OPEN=True,  # ask for each sidecar; an index may be huge or stale
        GDAL_HTTP_MAX_RETRY=3,
        GDAL_HTTP_RETRY_DELAY=web.PAUSES[0],
        GDAL_HTTP_CONNECTTIMEOUT=web.TIMEOUT,
        GDAL_HTTP_LOW_SPEED_TIME=web.TIMEOUT,
        GDAL_HTTP_LOW_SPEED_LIMIT=1,
        GDAL_HTTP_MULTIRANGE="SERIAL",  # only then are tiles cached for the other threads
        GDAL_INGESTED_BYTES_AT_OPEN=16_384,
        **_CACHE,
        GDAL_NUM_THREADS=1,  # a decoder's own threads would print the URL
        CPL_VSIL_CURL_USE_HEAD=attempt < 2,  # a URL may be signed for GET alone
        **({} if libgdal.library() else {"CPL_VSIL_CURL_NON_CACHED": "/vsi"}),
    )


_warn_once = cache(logging.getLogger(__name__).warning)
_guard_logs_once = cache(guard_logs)
