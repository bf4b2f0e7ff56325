"""Zip and tar files as folders: `product.zip/GRANULE/x.jp2` is a path like any other."""

import io
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path

from landslip.errors import SceneError
from landslip.imagery import web
from landslip.imagery.urls import address_of, is_url, is_virtual

_HANDLERS = {".zip": "vsizip", ".tar": "vsitar", ".tgz": "vsitar", ".tar.gz": "vsitar"}


def is_archive(path: Path) -> bool:
    named = path.name.lower().endswith(tuple(_HANDLERS))
    return named and (is_url(path) or os.path.isfile(path))  # noqa: PTH113


def on_disk(path: Path) -> Path:
    """The archive that holds a path, or else the path itself."""
    return next(filter(is_archive, path.parents), path)


def gdal_name(path: Path) -> str:
    """A URL's has its token, so it must go into no message."""
    archive = on_disk(path)
    if archive == path:
        if is_virtual(path):
            return "/vsicurl/" * is_url(path) + address_of(path)
        return str(path.absolute())
    handler = next(name for end, name in _HANDLERS.items() if archive.name.lower().endswith(end))
    return f"/{handler}/{{{gdal_name(archive)}}}/{path.relative_to(archive).as_posix()}"


def members(archive: Path) -> list[Path]:
    """Every file in an archive, without hidden ones and the debris of archivers."""
    if is_url(archive):
        return _members(archive, web.stat(archive))
    return _members(archive, archive.resolve(), archive.stat().st_mtime_ns)


@lru_cache(64)
def _members(archive: Path, *identity: object) -> list[Path]:
    """To list a .tar.gz is to decompress all of it."""
    with _opened(archive) as opened:
        if isinstance(opened, zipfile.ZipFile):
            names = [member.filename for member in opened.infolist() if not member.is_dir()]
        else:
            names = [member.name for member in opened if member.isfile()]
    paths = (Path(name.lstrip("/")) for name in names)
    return sorted(archive / p for p in paths if not any(s.startswith((".", "__")) for s in p.parts))


def files_in(folder: Path) -> list[Path]:
    """The files directly in a folder, which may be an archive or lie in one."""
    if is_archive(archive := on_disk(folder / "file")):
        return [path for path in members(archive) if path.parent == folder]
    return sorted(filter(os.path.isfile, folder.glob("[!.]*")))


def read_text(path: Path) -> str:
    """A product's metadata, whose keys and numbers are ASCII whatever the rest is."""
    archive = on_disk(path)
    if archive == path:
        return path.read_text("latin-1")
    name = path.relative_to(archive)
    with _opened(archive) as opened:
        if isinstance(opened, zipfile.ZipFile):
            return opened.read(name.as_posix()).decode("latin-1")
        file = opened.extractfile(next(member for member in opened if Path(member.name) == name))
        return file.read().decode("latin-1") if file else ""


@contextmanager
def _opened(archive: Path) -> Iterator[zipfile.ZipFile | tarfile.TarFile]:
    try:
        zipped = archive.suffix.lower() == ".zip"
        remote = io.BufferedReader(web.RangeFile(archive), 1 << 16) if is_url(archive) else None
        with (
            remote or nullcontext(),
            zipfile.ZipFile(remote or archive)
            if zipped
            else tarfile.open(archive, "r", remote) as opened,
        ):
            yield opened
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise SceneError(
            f"{archive} is damaged or cut short ({error}). Copy or download it again."
        ) from error
