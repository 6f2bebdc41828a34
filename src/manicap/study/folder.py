"""A results folder: one writer at a time, whole files only, and nothing overwritten."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from manicap.disk import encoded
from manicap.errors import InputError

MANIFEST = "manicap.json"
TABLE = "results.csv"
REPORT = "report.html"
FINISHED_CELLS = "finished-cells"
_FILES = (MANIFEST, TABLE, REPORT)

logger = logging.getLogger("manicap")


def named(path: str | Path) -> Path:
    """The results folder that a user means, who may have named one of its files."""
    path = Path(path).expanduser()
    return path.parent if path.name in _FILES or (path.suffix == ".csv" and path.is_file()) else path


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


def differs(folder: Path, texts: Mapping[str, str]) -> bool:
    """Whether writing these files would change one that is there."""
    paths = {folder / name: text for name, text in texts.items()}
    return any(path.exists() and path.read_bytes() != encoded(text) for path, text in paths.items())


def set_aside(folder: Path, tables: Iterable[str]) -> None:
    """Move the results in a claimed folder, with the files of these further `tables`, to earlier/N."""
    earlier = next(path for n in count(1) if not (path := folder / "earlier" / str(n)).exists())
    earlier.mkdir(parents=True)
    # The manifest marks the others as ours, so it is the last to go.
    for name in [*tables, *reversed(_FILES)]:
        if (folder / name).exists():
            (folder / name).rename(earlier / name)
    logger.warning("%s held other results. They are now in %s.", folder, earlier)
