"""Writing files whole, and noticing when a file has changed."""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from manicap.errors import InputError


class Stamp(NamedTuple):
    """A file as it was at one moment."""

    path: Path
    size: int
    modified: int  # nanoseconds

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)

    def check(self) -> None:
        """Raise if the file has been saved again since. One that is gone cannot change under a reader."""
        with suppress(FileNotFoundError):
            if self.of(self.path) != self:
                raise InputError(
                    f"{self.path.name} was saved again while it was in use, so nothing more from it is "
                    "kept. Run the same again to measure the new file."
                )


def write_atomically(path: Path, content: str | bytes, *, durable: bool = False) -> None:
    """Write so that a kill, or if `durable` a power cut, leaves all of the file or what was there before."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(encoded(content) if isinstance(content, str) else content)
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:  # which names the partial file or, for a full disk, none
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # names taken from file names may not be valid Unicode
