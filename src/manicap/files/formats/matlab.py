"""MATLAB's .mat: what its structs and cell arrays become. Versions 5 to 7 and 7.3 each have a module."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from manicap.errors import InputError
from manicap.files.guards import check_size
from manicap.files.request import Request
from manicap.files.variable import Name, Variable

OBJECT = (
    "is a MATLAB object, such as a string, categorical or table, which only MATLAB can read: "
    "convert it with cellstr or table2array"
)
_VERSIONS = {b"\0\1IM": "5", b"\1\0MI": "5", b"\0\2IM": "73", b"\2\0MI": "73"}


def scan(path: Path, request: Request) -> Iterator[Variable]:
    with path.open("rb") as file:
        version = _VERSIONS.get(file.read(128)[124:])
    if not version:
        raise InputError(
            f"{path.name} is damaged, cut short, or in Octave's or MATLAB 4's format. "
            "Save it again with save(name, '-v7')."
        )
    return importlib.import_module(__name__ + version).scan(path)


def walk(item: Any, name: Name, expand: Callable[[Any], Any], depth: int = 0) -> Iterator[Variable]:
    """The variables within `item`. A struct array, or a cell array of structs, has one for each field.

    `expand` gives a dict for a struct, an array for a cell or struct array, and otherwise a Variable.
    """
    item = item if isinstance(item, dict) else expand(item)
    if isinstance(item, Variable):
        yield replace(item, name=name)
    elif isinstance(item, dict):
        for field, value in item.items():
            yield from walk(value, (*name, field), expand, depth)
    elif item.size != max(item.shape) or depth > 1:
        yield Variable(name, item.shape, problem="is a cell or struct array, but no single row or column")
    else:
        fields: dict[Name, list[Variable]] = {}
        for element in item.flat:
            for each in walk(element, name, expand, depth + 1):
                fields.setdefault(each.name, []).append(each)
        yield from (_cell_array(field, item.shape, parts) for field, parts in fields.items())


def _cell_array(name: Name, shape: tuple[int, ...], parts: list[Variable]) -> Variable:
    """Labels if each cell holds one value, and otherwise a variable with parts."""
    whole = Variable(name, shape, lambda: [part.load() for part in parts])
    if problem := next((part.problem for part in parts if part.problem), ""):
        return replace(whole, problem=f"has a cell that {problem}")
    if len(parts) == whole.size and all(part.size <= 1 and not part.parts for part in parts):
        return replace(whole, is_text=True, note="one value in each cell")
    if len(parts) < whole.size or not all(part.size for part in parts):
        return replace(whole, problem="is a cell or struct array in which some elements are empty")
    named = (replace(part, name=(*name, str(number))) for number, part in enumerate(parts, 1))
    return replace(whole, parts=tuple(named), is_text=any(part.is_text for part in parts))


def structs(fields: dict[str, np.ndarray]) -> np.ndarray:
    """A struct array with a dict in each place, from an array for each field."""
    columns = [values.flat for values in fields.values()]
    elements = (dict(zip(fields, each, strict=True)) for each in zip(*columns, strict=True))
    return np.fromiter(elements, object).reshape(next(iter(fields.values())).shape)


def dense(path: Path, matrix: Any) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return matrix
    check_size(path, matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize)
    # toarray trusts the indices, and check_format skips them if the last column pointer is not positive.
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
        raise ValueError("the columns of a sparse matrix are out of order")
    matrix.check_format()
    return matrix.toarray()
