"""Rows of features, on a card, in memory or on disk.

Files are read and written in pieces rather than mapped, since mapped pages count as resident memory.
"""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil

from manicap.errors import InputError
from manicap.tensors import Array, beside, to_host

_KEEP_FREE = 2**28  # bytes


def spill_folder(wanted: str | Path | None) -> Path:
    """The user's folder, or the first usual one that is on a real disk."""
    if wanted is not None:
        return Path(wanted).expanduser()
    mounts = {Path(part.mountpoint): part.fstype for part in psutil.disk_partitions(all=True)}
    for folder in (Path(tempfile.gettempdir()).resolve(), Path("/var/tmp").resolve(), Path.home()):
        kind = next((mounts[path] for path in (folder, *folder.parents) if path in mounts), None)
        if folder.is_dir() and kind not in ("tmpfs", "ramfs", "devtmpfs"):
            return folder
    raise InputError("The activations exceed memory=, and the temporary folders are in RAM. Pass spill_dir=.")


def check_space(folder: Path, n_bytes: int) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(folder).free
    except OSError as error:
        raise _unwritable(folder, error) from error
    if n_bytes > free - _KEEP_FREE:
        raise InputError(
            f"The activations need {n_bytes / 1e9:.1f} GB of disk, but {folder} has {free / 1e9:.1f} GB "
            "free. Choose fewer layers, reduce them to their mean, or give another spill_dir= or --out."
        )


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write activations to {folder} ({error.strerror}). Pass another spill_dir=.")


class SpillFile:
    """A file of rows, which stays open until it is closed or no table needs it. Threads may share one.

    Without a `name` it is temporary, and the system removes it even if the process is killed.
    """

    def __init__(self, folder: Path, name: str | None = None, mode: str = "w+b") -> None:
        self._folder = folder
        self._file: IO[Any]
        try:
            if name is None:
                self._file = tempfile.TemporaryFile(prefix="manicap-", dir=folder, buffering=0)  # noqa: SIM115
            else:
                self._file = (folder / name).open(mode, buffering=0)
        except OSError as error:
            raise _unwritable(folder, error) from error
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.close)

    def append(self, array: np.ndarray) -> int:
        """Write an array, and return where it starts."""
        data = np.ascontiguousarray(array).data.cast("B")
        with self._lock:
            start = self._file.seek(0, 2)
            try:
                while data:
                    data = data[self._file.write(data) :]
            except OSError as error:
                raise _unwritable(self._folder, error) from error
        return start

    def read_into(self, rows: np.ndarray, starts: Sequence[int]) -> None:
        with self._lock:
            for row, start in zip(rows, starts, strict=True):
                self._file.seek(start)
                if self._file.readinto(row) != row.nbytes:  # type: ignore[attr-defined]
                    raise OSError(f"A file in {self._folder} is shorter than what was written to it.")

    def sync(self) -> None:
        """Return once all that was written would survive a power cut."""
        os.fsync(self._file.fileno())


class MemoryTable:
    """Rows may arrive in any order, and may be shorter than the table is wide."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def write(self, rows: list[int], values: Array) -> None:
        self._array[rows, : values.shape[1]] = beside(values, self._array)

    def read(self, columns: slice) -> Array:
        return self._array[:, columns]


class DiskTable:
    """The same, in a file. `starts` says where each row begins."""

    def __init__(self, file: SpillFile, dtype: np.dtype, starts: Sequence[int] = ()) -> None:
        self._file = file
        self.dtype = dtype
        self._starts = dict(enumerate(starts))

    @property
    def starts(self) -> list[int]:
        return [self._starts[row] for row in range(len(self._starts))]

    def write(self, rows: list[int], values: Array) -> None:
        start = self._file.append(to_host(values).astype(self.dtype, copy=False))
        step = values.shape[1] * self.dtype.itemsize
        self._starts.update({row: start + index * step for index, row in enumerate(rows)})

    def read(self, columns: slice) -> np.ndarray:
        values = np.empty((len(self._starts), columns.stop - columns.start), self.dtype)
        skip = columns.start * self.dtype.itemsize
        self._file.read_into(values, [start + skip for start in self.starts])
        return values
