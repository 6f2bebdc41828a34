"""MATLAB files of versions 5 to 7, whose values SciPy reads."""

import io
from collections.abc import Iterator
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabFunction, MatlabObject, MatlabOpaque
from scipy.sparse import issparse

from manicap.files.formats.matlab_tags import Entry, checked_file, entries
from manicap.files.formats.matlab_types import OBJECT, STRUCT_ARRAY, cell_array, dense
from manicap.files.guards import keep_last
from manicap.files.variable import Name, Variable


def scan(path: Path) -> Iterator[Variable]:
    for entry in entries(path):
        if entry.is_object:
            yield Variable((entry.name,), problem=OBJECT)
        elif entry.is_plain:
            yield Variable((entry.name,), entry.shape, partial(_load_plain, path, entry.name))
        else:
            yield from _walk(path, entry, (entry.name,), (), _parse(path, entry))


def _load_plain(path: Path, name: str) -> np.ndarray:
    return loadmat(str(path), variable_names=[name])[name]


@keep_last
def _parse(path: Path, entry: Entry) -> Any:
    return loadmat(io.BytesIO(checked_file(path, entry)), spmatrix=False)[entry.name]


def _walk(path: Path, entry: Entry, name: Name, keys: tuple[Any, ...], value: Any) -> Iterator[Variable]:
    load = partial(_load, path, entry, keys)
    if isinstance(value, MatlabOpaque | MatlabObject | MatlabFunction) or value is None:
        yield Variable(name, problem=OBJECT)
    elif value.dtype.names and value.size != 1:
        yield Variable(name, value.shape, problem=STRUCT_ARRAY)
    elif value.dtype.names:
        for field in value.dtype.names:
            yield from _walk(path, entry, (*name, field), (*keys, field), _step(value, field))
    elif value.dtype == object:
        contents = [list(_walk(path, entry, name, (*keys, at), item)) for at, item in enumerate(value.flat)]
        yield from cell_array(name, value.shape, contents, load)
    else:
        yield Variable.of(name, value.shape, value.dtype, load)


def _step(value: np.ndarray, key: str | int) -> Any:
    return value.flat[0][key] if isinstance(key, str) else value.flat[key]


def _load(path: Path, entry: Entry, keys: tuple[Any, ...]) -> Any:
    return _values(path, reduce(_step, keys, _parse(path, entry)))


def _values(path: Path, value: Any) -> Any:
    if issparse(value):
        return dense(path, value)
    return [_values(path, item) for item in value.flat] if value.dtype == object else value
