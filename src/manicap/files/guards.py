"""What stands between a damaged or oversized file and the program."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from manicap.errors import InputError, ManicapError

MAX_BYTES = 16 * 2**30  # of one array that has to be unpacked into memory
MAX_DEFLATION = 1032  # the best that zlib can do: https://zlib.net/zlib_tech.html


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Give any failure to read `path` as an InputError. On damaged bytes, parsers raise every kind."""
    try:
        yield
    except ManicapError:
        raise
    except MemoryError as error:
        raise InputError(f"There is not enough memory to read {path.name}.") from error
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"{path.name} is damaged, cut short or no {path.suffix} file ({cause}). Copy or save it again."
        ) from error


def check_size(path: Path, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{path.name} claims {n_bytes / 2**30:,.0f} GiB in one array, and the limit for unpacking is "
            f"{MAX_BYTES // 2**30} GiB. If that size is right, save it as .npy, which is mapped from disk."
        )


def check_claim(claimed: int, room: int) -> None:
    if not 0 <= claimed <= room:
        raise ValueError(f"a header claims {claimed:,} bytes where there is room for {max(room, 0):,}")


def check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    for member in archive.infolist():
        check_claim(member.compress_size, path.stat().st_size - member.header_offset)
        if member.compress_type == zipfile.ZIP_STORED:
            check_claim(member.file_size, member.compress_size)
        else:
            check_size(path, member.file_size)
            check_claim(member.file_size, member.compress_size * MAX_DEFLATION)


def mapped(path: Path, offset: int, shape: tuple[int, ...], dtype: Any, order: Any = "C") -> np.ndarray:
    """Values that lie in the file as they would in memory, read only as they are used."""
    check_claim(math.prod(shape) * np.dtype(dtype).itemsize, path.stat().st_size - offset)
    if not math.prod(shape):
        return np.empty(shape, dtype)
    return np.memmap(path, dtype, "r", offset, shape, order)
