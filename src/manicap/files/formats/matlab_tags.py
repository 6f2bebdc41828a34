"""The tags of a version 5 MAT-file, checked before SciPy sees them.

SciPy allocates whatever a tag claims, and an unknown data type crashes the interpreter. The layout is in
MathWorks' "MAT-File Format", chapter 1.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from manicap.files.guards import MAX_DEFLATION, check_claim

_FILE_HEADER = 128
_ENOUGH_FOR_HEADERS = 4096
_PIECE = 2**16
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_NUMBERS = range(6, 16)
_COMPLEX = 0x800


class Entry(NamedTuple):
    """A variable at the top of the file."""

    name: str
    shape: tuple[int, ...]
    offset: int
    is_plain: bool  # real numbers: its tags are all at its start, and have been checked
    is_object: bool


class _Element(NamedTuple):
    type: int
    size: int
    data: memoryview  # may be only the start


def entries(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        order, offset, end = _byte_order(file.read(_FILE_HEADER)), _FILE_HEADER, path.stat().st_size
        while offset < end:
            matrix, length = _matrix_at(file, offset, end, order, _ENOUGH_FOR_HEADERS)
            flags, second, third = islice(_elements(matrix, order), 3)
            kind, is_complex = _class(flags, order)
            if kind == _OPAQUE:
                yield Entry(bytes(second.data).decode("latin1"), (), offset, False, True)
            elif third.size:  # the one without a name holds the insides of objects
                if is_plain := kind in _NUMBERS and not is_complex:
                    _check(matrix, order)
                name = bytes(third.data).decode("latin1")
                yield Entry(name, _shape(second, order), offset, is_plain, kind in (_OBJECT, _FUNCTION))
            offset += length


def checked_file(path: Path, entry: Entry) -> bytes:
    """A MAT-file that holds just this variable, unpacked."""
    with path.open("rb") as file:
        header = file.read(_FILE_HEADER)
        order = _byte_order(header)
        matrix, _ = _matrix_at(file, entry.offset, path.stat().st_size, order)
    check_claim(matrix.size, len(matrix.data))
    _check(matrix, order)
    return b"".join([header, struct.pack(order + "II", _MATRIX, matrix.size), matrix.data])


def _byte_order(header: bytes) -> str:
    return "<" if header.endswith(b"IM") else ">"


def _matrix_at(file: IO[bytes], offset: int, end: int, order: str, most: int = 2**33) -> tuple[_Element, int]:
    """A variable, with its data or the first `most` bytes or so of it, and its length in the file."""
    file.seek(offset)
    kind, length = struct.unpack(order + "II", file.read(8))
    check_claim(length, end - offset - 8)
    if kind != _COMPRESSED:
        return _Element(kind, length, memoryview(file.read(min(length, most)))), length + 8
    stream, data = zlib.decompressobj(), bytearray()
    for start in range(0, length, _PIECE):
        data += stream.decompress(file.read(min(_PIECE, length - start)))
        kind, size = struct.unpack_from(order + "II", data)
        check_claim(size, length * MAX_DEFLATION)
        if len(data) > 8 + min(size, most):
            break
    return _Element(kind, size, memoryview(data)[8:]), length + 8


def _elements(matrix: _Element, order: str) -> Iterator[_Element]:
    at = 0
    while at < matrix.size:
        kind, size = struct.unpack_from(order + "II", matrix.data, at)
        start, following = at + 8, at + 8 + size + -size % 8
        if kind >> 16:  # up to four bytes share the tag
            kind, size, start, following = kind & 0xFFFF, kind >> 16, at + 4, at + 8
        check_claim(size, min(following, matrix.size) - start)
        yield _Element(kind, size, matrix.data[start : start + size])
        at = following


def _class(flags: _Element, order: str) -> tuple[int, bool]:
    word, _ = struct.unpack(order + "II", flags.data)
    return word & 0xFF, bool(word & _COMPLEX)


def _shape(dimensions: _Element, order: str) -> tuple[int, ...]:
    return struct.unpack(f"{order}{dimensions.size // 4}I", dimensions.data)


def _check(matrix: _Element, order: str) -> None:
    """Each kind of array is a few elements of data, then so many matrices."""
    if not matrix.size:
        return
    elements = list(_elements(matrix, order))
    kind, is_complex = _class(elements[0], order)
    size = 1 if kind in (_FUNCTION, _OPAQUE) else math.prod(_shape(elements[1], order))
    n_data = {_CELL: 3, _STRUCT: 5, _OBJECT: 6, _CHAR: 4, _FUNCTION: 3, _OPAQUE: 4}.get(kind)
    n_matrices = size if kind in (_CELL, _FUNCTION, _OPAQUE) else 0
    n_data = n_data or (6 if kind == _SPARSE else 4) + is_complex
    if kind in (_STRUCT, _OBJECT):
        (name_length,) = struct.unpack(order + "I", elements[n_data - 2].data)
        n_matrices = size * (elements[n_data - 1].size // name_length)
    if kind != _SPARSE:
        check_claim(size, matrix.size)
    data, inner = elements[:n_data], elements[n_data:]
    known = all(each.type in _DATA_TYPES for each in data) and all(each.type == _MATRIX for each in inner)
    if not known or (len(data), len(inner)) != (n_data, n_matrices):
        raise ValueError("a variable does not hold what its header says")
    for each in inner:
        _check(each, order)
