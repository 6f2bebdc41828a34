"""NumPy's .npy, and .npz, which is a zip of them."""

import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from manicap.files.guards import check_archive, check_claim, mapped
from manicap.files.request import Request
from manicap.files.variable import Name, Variable

_PICKLED = (
    "holds Python objects, and loading those could run code: save it as np.array(values, dtype=str) "
    "or dtype=float"
)


def scan(path: Path, request: Request) -> Iterator[Variable]:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            yield _variable((), file, path.stat().st_size, partial(_load_file, path))
        return
    with zipfile.ZipFile(path) as archive:
        check_archive(path, archive)
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                name = tuple(member.filename.removesuffix(".npy").split("/"))
                with archive.open(member) as stream:
                    yield _variable(
                        name, stream, member.file_size, partial(_load_member, path, member.filename)
                    )


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype, str]:
    old = npy.read_magic(file) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    return shape, dtype, "F" if fortran else "C"


def _variable(name: Name, file: IO[bytes], file_size: int, load: Any) -> Variable:
    shape, dtype, _ = _header(file)
    variable = Variable.of(name, shape, dtype, load)
    if dtype.hasobject:
        return replace(variable, problem=_PICKLED)
    check_claim(math.prod(shape) * max(dtype.itemsize, 1), file_size - file.tell())
    return variable


def _checked(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "U":  # NumPy would make Python strings of any bytes
        array.astype(array.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
    return array


def _load_file(path: Path, offset: int = 0) -> np.ndarray:
    with path.open("rb") as file:
        file.seek(offset)
        shape, dtype, order = _header(file)
        if dtype.hasobject:
            raise ValueError("it now holds Python objects")
        return _checked(mapped(path, file.tell(), shape, dtype, order))


def _load_member(path: Path, name: str) -> np.ndarray:
    with zipfile.ZipFile(path) as archive, archive.open(name) as file:
        member = archive.getinfo(name)
        if member.compress_type != zipfile.ZIP_STORED:
            return _checked(npy.read_array(file, allow_pickle=False))
    # The data follows a local header of 30 bytes, which ends in the lengths of two more fields.
    start = member.header_offset + 30
    start += sum(struct.unpack("<HH", mapped(path, start - 4, (4,), np.uint8).data))
    if zlib.crc32(mapped(path, start, (member.file_size,), np.uint8).data) != member.CRC:
        raise ValueError(f"the checksum of {name} is wrong")
    return _load_file(path, start)
