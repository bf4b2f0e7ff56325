"""Decoded pixels, kept on disk so that memory does not grow with the data."""

import shutil
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SHARE_OF_DISK = 0.25
"""Of the space that is free at the start. What does not fit is decoded each time it is wanted."""


class Ticket(NamedTuple):
    offset: int
    shape: tuple[int, ...]


class PageCache:
    """A file without a name, which goes when the process does. Any thread may use it."""

    def __init__(self, folder: Path, sharers: int = 1) -> None:
        self._room = int(SHARE_OF_DISK * shutil.disk_usage(folder).free / sharers)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._size = 0
        self._turn = threading.Lock()

    def put(self, array: NDArray[np.uint8]) -> Ticket | None:
        """None if there is no more room."""
        content = array.tobytes()
        with self._turn:
            if self._size + len(content) > self._room:
                return None
            ticket = Ticket(self._file.seek(self._size), array.shape)
            self._size += self._file.write(content)
        return ticket

    def get(self, ticket: Ticket) -> NDArray[np.uint8]:
        array = np.empty(ticket.shape, np.uint8)
        with self._turn:
            self._file.seek(ticket.offset)
            self._file.readinto(array.data)
        return array

    def close(self) -> None:
        self._file.close()
