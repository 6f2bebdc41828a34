"""Writing files whole."""

import os
import uuid
from contextlib import suppress
from pathlib import Path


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
