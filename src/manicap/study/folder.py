"""A results folder: one writer at a time, whole files only, and nothing overwritten."""

import logging
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from manicap.errors import InputError

MANIFEST = "manicap.json"
TABLE = "results.csv"
PER_MANIFOLD = "per_manifold.csv"
CURVES = "curves.csv"
REPORT = "report.html"
FINISHED_CELLS = "finished-cells"
# The manifest marks the others as ours, so it is the first to come and the last to go.
_FILES = (MANIFEST, TABLE, PER_MANIFOLD, CURVES, REPORT)

logger = logging.getLogger("manicap")


def named(path: str | Path) -> Path:
    """The results folder that a user means, who may have named one of its files."""
    path = Path(path).expanduser()
    return path.parent if path.name in _FILES else path


@contextmanager
def claimed(folder: str | Path) -> Iterator[Path]:
    """Make the folder and keep other runs out of it. The system drops the lock if this process dies."""
    folder = Path(folder).expanduser()
    if not (folder / MANIFEST).exists() and (taken := [name for name in _FILES if (folder / name).exists()]):
        raise InputError(
            f"{folder} holds {' and '.join(taken)}, but no {MANIFEST} to show that manicap wrote them. "
            "Choose another folder, or move them."
        )
    lock = FileLock(folder / ".manicap.lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot use {folder} as a folder to write in ({error.strerror}). Choose another (--out)."
        ) from error
    try:
        yield folder
    finally:
        lock.release()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file so that a kill leaves either all of it or what was there before."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(_encoded(content) if isinstance(content, str) else content)
        partial.replace(path)
    except OSError as error:  # which names the partial file or, for a full disk, none
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_results(folder: Path, texts: Mapping[str, str]) -> None:
    """Write these files in a claimed folder. Results that differ from them move to earlier/N first."""
    present = [name for name in _FILES if (folder / name).exists()]
    if any((folder / name).read_bytes() != _encoded(texts.get(name, "")) for name in set(present) - {REPORT}):
        earlier = next(path for n in count(1) if not (path := folder / "earlier" / str(n)).exists())
        earlier.mkdir(parents=True)
        for name in reversed(present):
            (folder / name).rename(earlier / name)
        logger.warning("%s held other results. They are now in %s.", folder, earlier)
    for name in _FILES:
        if name in texts:
            write_atomically(folder / name, texts[name])


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # names taken from file names may not be valid Unicode
