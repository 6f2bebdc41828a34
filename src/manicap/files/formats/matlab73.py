"""MATLAB files of version 7.3: HDF5, with each array's axes reversed and its class in an attribute."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from manicap.files.formats.hdf5 import members, opened, problem_with, values
from manicap.files.formats.matlab_types import OBJECT, STRUCT_ARRAY, cell_array, dense
from manicap.files.variable import Name, Variable


def scan(path: Path) -> Iterator[Variable]:
    with opened(path) as file:
        seen: set[Any] = set()
        for key, item in members(file, seen):
            if not key.startswith("#"):  # #refs# and #subsystem# hold the insides of cells and objects
                yield from _walk(path, (key,), (key,), item, seen)


def _class(item: Any) -> str:
    kind = item.attrs.get("MATLAB_class", "")
    return kind.decode() if isinstance(kind, bytes) else kind


def _walk(path: Path, name: Name, keys: tuple[Any, ...], item: Any, seen: set[Any]) -> Iterator[Variable]:
    load = partial(_load, path, keys)
    if item is not None and "MATLAB_object_decode" in item.attrs:
        yield Variable(name, problem=OBJECT)
    elif isinstance(item, h5py.Group) and "MATLAB_sparse" in item.attrs:
        yield Variable(name, _sparse_shape(item), load)
    elif isinstance(item, h5py.Group):
        for key, member in members(item, seen):
            yield from _walk(path, (*name, key), (*keys, key), member, seen)
    elif problem := problem_with(item):
        yield Variable(name, problem=problem)
    elif item.attrs.get("MATLAB_empty"):
        yield Variable(name, (0,), load)
    elif _class(item) == "char":
        yield Variable(name, item.shape[-1:], load, is_text=True)
    elif _class(item) == "cell" and not isinstance(keys[-1], int):
        cells = enumerate(_cells(path, item))
        contents = [list(_walk(path, name, (*keys, at), cell, seen)) for at, cell in cells]
        yield from cell_array(name, item.shape[::-1], contents, load)
    elif h5py.check_ref_dtype(item.dtype):
        yield Variable(name, item.shape[::-1], problem=STRUCT_ARRAY)
    else:
        yield Variable.of(name, item.shape[::-1], item.dtype, load)


def _cells(path: Path, item: h5py.Dataset) -> Iterator[Any]:
    file = item.file
    return (file[reference] for reference in values(path, item).flat)


def _load(path: Path, keys: tuple[Any, ...]) -> Any:
    with opened(path) as file:
        item = file
        for key in keys:
            item = item[key] if isinstance(key, str) else file[values(path, item).flat[key]]
        return _values(path, item)


def _values(path: Path, item: Any) -> Any:
    if isinstance(item, h5py.Group):
        return dense(path, _sparse(path, item))
    if item.attrs.get("MATLAB_empty"):  # the dataset then holds the shape
        return np.empty(0)
    kind = _class(item)
    if kind == "cell":
        return [_values(path, cell) for cell in _cells(path, item)]
    array = values(path, item).T
    if kind == "char":
        codec = "utf-32-le" if array.itemsize == 4 else "utf-16-le"
        return np.array([row.tobytes().decode(codec) for row in array], object)
    return array


def _sparse_shape(group: h5py.Group) -> tuple[int, int]:
    return int(group.attrs["MATLAB_sparse"]), len(dict(members(group, set()))["jc"]) - 1


def _sparse(path: Path, group: h5py.Group) -> Any:
    from scipy.sparse import csc_array

    stored = {key: np.array(values(path, item)) for key, item in members(group, set())}
    return csc_array((stored.get("data", []), stored.get("ir", []), stored["jc"]), _sparse_shape(group))
