"""MATLAB files of versions 5 to 7, which SciPy parses, a variable at a time."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatlabFunction, MatlabObject, MatlabOpaque

from manicap.files.formats.matlab import OBJECT, dense, structs, walk
from manicap.files.guards import MAX_DEFLATION, check_claim, mapped
from manicap.files.variable import Variable

# From MathWorks' "MAT-File Format", chapter 1: types of elements, and the bit for complex arrays.
_MATRIX, _COMPRESSED, _COMPLEX = 14, 15, 0x800
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}


def scan(path: Path) -> Iterator[Variable]:
    header, order, content = _opened(path)
    offset = 0
    while offset < len(content):
        end = offset + 8 + len(next(_elements(content[offset:], order))[1])
        try:
            ((name, shape, kind),) = whosmat(io.BytesIO(header + content[offset:end][: 2**18]))
        except TypeError:  # SciPy cannot list an object, such as a string, but it loads one with its name
            name, kind = _parse(path, offset)[0][0].decode(), "object"
        if kind == "object":
            yield Variable((name,), problem=OBJECT)
        elif kind in ("cell", "struct", "char", "function"):
            yield from walk(_parse(path, offset), (name,), partial(_expand, path))
        elif not name.startswith("__"):  # that one holds the insides of objects
            check_claim(
                math.prod(shape) * (kind not in ("sparse", "logical")), MAX_DEFLATION * (end - offset)
            )
            yield Variable((name,), shape, partial(_load, path, offset))
        offset = end


def _load(path: Path, offset: int) -> np.ndarray:
    return dense(path, _parse(path, offset))


def _opened(path: Path) -> tuple[bytes, str, memoryview]:
    """The header, the byte order and the rest."""
    content = mapped(path, 0, (path.stat().st_size,), np.uint8).data
    return bytes(content[:128]), "<" if content[126:128] == b"IM" else ">", content[128:]


def _parse(path: Path, offset: int) -> Any:
    header, order, content = _opened(path)
    kind, matrix = next(_elements(content[offset:], order))
    if kind == _COMPRESSED:
        kind, matrix = next(_elements(memoryview(zlib.decompress(matrix)), order))
    # MATLAB stores whole doubles as small integers, and mat_dtype undoes that. It would drop imaginary parts.
    is_real = _check(matrix, order)
    file = io.BytesIO(b"".join([header, struct.pack(order + "II", kind, len(matrix)), matrix]))
    return loadmat(file, mat_dtype=is_real, spmatrix=False).popitem()[1]


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    while data:
        (kind, size), start = struct.unpack_from(order + "II", data), 8
        if kind >> 16:  # up to four bytes share the tag
            kind, size, start = kind & 0xFFFF, kind >> 16, 4
        check_claim(size, len(data) - 8 if start == 8 else 4)
        yield kind, data[start : start + size]
        data = data[-(-(start + size) // 8) * 8 :]


def _check(matrix: memoryview, order: str) -> bool:
    """Whether a variable is real. Raise if it is damaged, since SciPy crashes on an unexpected type."""
    if not (elements := list(_elements(matrix, order))):
        return True
    (flags, _), inner = (
        struct.unpack(order + "II", elements[0][1]),
        [data for kind, data in elements if kind == _MATRIX],
    )
    # By class, the elements of data that come before any inner variables.
    n_data = {1: 3, 2: 5, 3: 6, 5: 6, 16: 3, 17: 4}.get(flags & 0xFF, 4) + bool(flags & _COMPLEX)
    if [kind in _DATA_TYPES for kind, _ in elements] != [True] * n_data + [False] * len(inner):
        raise ValueError("a variable does not hold what its header says")
    if flags & 0xFF not in (5, 17):  # only sparse matrices and objects have more values than bytes
        check_claim(math.prod(np.frombuffer(elements[1][1], order + "u4").tolist()), len(matrix))
    return sum(not _check(each, order) for each in inner) == 0 and not flags & _COMPLEX


def _expand(path: Path, item: Any) -> Any:
    if isinstance(item, MatlabOpaque | MatlabObject | MatlabFunction | None):
        return Variable((), problem=OBJECT)
    if item.dtype.names:
        item = structs({field: item[field] for field in item.dtype.names})
        return item.flat[0] if item.size == 1 else item
    return (
        item if item.dtype == object else Variable.of((), item.shape, item.dtype, lambda: dense(path, item))
    )
