"""MATLAB files of versions 5 to 7, which SciPy parses, a variable at a time."""

import inspect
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

# From MathWorks' "MAT-File Format", chapter 1: the types of elements, and the classes of arrays.
_MATRIX, _COMPRESSED, _FLOAT_TYPES = 14, 15, (7, 9)
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _SPARSE, _DOUBLE, _SINGLE, _FUNCTION, _OPAQUE = 1, 2, 3, 5, 6, 7, 16, 17
_COMPLEX = 0x800
_N_DATA = {_CELL: 3, _STRUCT: 5, _OBJECT: 6, _SPARSE: 6, _FUNCTION: 3, _OPAQUE: 4}  # before any inner arrays
# From 1.15 on, SciPy wants to be told which of its sparse classes to use.
_SPARSE_ARRAYS = {"spmatrix": False} if "spmatrix" in inspect.signature(loadmat).parameters else {}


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
    kind, stored = next(_elements(content[offset:], order))
    whole = zlib.decompress(stored) if kind == _COMPRESSED else content[offset:][: 8 + len(stored)]
    arrays = list(_checked(next(_elements(memoryview(whole), order))[1], order))
    # MATLAB stores whole doubles as small integers. mat_dtype undoes that, but would drop imaginary parts.
    is_shrunk = any(flags & 0xFF in (_DOUBLE, _SINGLE) and kind not in _FLOAT_TYPES for flags, kind in arrays)
    restore = is_shrunk and not any(flags & _COMPLEX for flags, _ in arrays)
    return loadmat(io.BytesIO(header + whole), mat_dtype=restore, **_SPARSE_ARRAYS).popitem()[1]


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    while data:
        (kind, size), start = struct.unpack_from(order + "II", data), 8
        if kind >> 16:  # up to four bytes share the tag
            kind, size, start = kind & 0xFFFF, kind >> 16, 4
        check_claim(size, len(data) - 8 if start == 8 else 4)
        yield kind, data[start : start + size]
        data = data[-(-(start + size) // 8) * 8 :]


def _checked(matrix: memoryview, order: str) -> Iterator[tuple[int, int]]:
    """The flags and stored type of each array within. Raise on damage, which would crash SciPy."""
    if not (elements := list(_elements(matrix, order))):
        return
    flags, _ = struct.unpack(order + "II", elements[0][1])
    inner = [data for kind, data in elements if kind == _MATRIX]
    n_data = _N_DATA.get(flags & 0xFF, 4) + bool(flags & _COMPLEX)
    if [kind in _DATA_TYPES for kind, _ in elements] != [True] * n_data + [False] * len(inner):
        raise ValueError("a variable does not hold what its header says")
    if flags & 0xFF not in (_SPARSE, _OPAQUE):
        check_claim(math.prod(np.frombuffer(elements[1][1], order + "u4").tolist()), len(matrix))
    yield flags, elements[-1][0]
    for each in inner:
        yield from _checked(each, order)


def _expand(path: Path, item: Any) -> Any:
    if isinstance(item, MatlabOpaque | MatlabObject | MatlabFunction | None):
        return Variable((), problem=OBJECT)
    if item.dtype.names:
        item = structs({field: item[field] for field in item.dtype.names})
        return item.flat[0] if item.size == 1 else item
    return (
        item if item.dtype == object else Variable.of((), item.shape, item.dtype, lambda: dense(path, item))
    )
